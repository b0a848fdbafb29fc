package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/hostname"
)

const (
	answerTTL     = 60 // seconds
	maxDatagram   = 1232
	maxQueries    = 64 // being answered at once, per sandbox
	lookupTimeout = 10 * time.Second
)

func (s *sandbox) serveDatagrams(socket net.PacketConn) {
	var answering errgroup.Group
	answering.SetLimit(maxQueries)
	defer func() { _ = answering.Wait() }()
	buffer := make([]byte, maxDatagram)
	for {
		size, client, err := socket.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		query := new(dns.Msg)
		if err != nil || query.Unpack(buffer[:size]) != nil || query.Response {
			continue
		}
		answering.Go(func() error {
			reply, limit := s.answer(query), dns.MinMsgSize
			if options := query.IsEdns0(); options != nil {
				limit = min(int(options.UDPSize()), maxDatagram)
			}
			reply.Truncate(limit)
			if packed, err := reply.Pack(); err == nil {
				_, _ = socket.WriteTo(packed, client)
			}
			return nil
		})
	}
}

func (s *sandbox) serveStream(client net.Conn) {
	stream := dns.Conn{Conn: client}
	for {
		_ = client.SetDeadline(time.Now().Add(handshakeTimeout))
		query, err := stream.ReadMsg()
		if err != nil || stream.WriteMsg(s.answer(query)) != nil {
			return
		}
	}
}

func (s *sandbox) answer(query *dns.Msg) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	if query.IsEdns0() != nil {
		reply.SetEdns0(maxDatagram, false)
	}
	switch {
	case len(query.Question) != 1:
		reply.Rcode = dns.RcodeFormatError
	case query.Opcode != dns.OpcodeQuery || query.Question[0].Qclass != dns.ClassINET:
		reply.Rcode = dns.RcodeNotImplemented
	default:
		reply.Answer, reply.Rcode = s.records(query.Question[0])
	}
	return reply
}

func (s *sandbox) records(question dns.Question) (records []dns.RR, rcode int) {
	name, err := hostname.Normalize(question.Name)
	switch {
	case err != nil || net.ParseIP(name) != nil:
		if err != nil && question.Qtype == dns.TypeA {
			s.witness(MalformedHost, dnsPort, api.Refused, err.Error())
		}
		return nil, dns.RcodeNameError
	case name == "localhost" || strings.HasSuffix(name, ".localhost"):
		return addressRecords(question, net.IPv4(127, 0, 0, 1), net.IPv6loopback), dns.RcodeSuccess
	case question.Qtype == dns.TypeAAAA: // IPv6 leads nowhere, in any mode
		return nil, dns.RcodeSuccess
	case s.realDNS:
		return realRecords(s.ctx, name, question)
	case question.Qtype != dns.TypeA:
		return nil, dns.RcodeSuccess
	}
	address, ok := s.standIns.address(name)
	if !ok {
		s.witness(name, dnsPort, api.Refused, fmt.Sprintf("more than %d names were looked up", maxNames))
		return nil, dns.RcodeServerFailure
	}
	return addressRecords(question, address.AsSlice()), dns.RcodeSuccess
}

// addressRecords answers with those of addresses that are of the type asked for.
func addressRecords(question dns.Question, addresses ...net.IP) (records []dns.RR) {
	header := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET, Ttl: answerTTL}
	for _, address := range addresses {
		if is4 := address.To4() != nil; is4 && question.Qtype == dns.TypeA {
			records = append(records, &dns.A{Hdr: header, A: address})
		} else if !is4 && question.Qtype == dns.TypeAAAA {
			records = append(records, &dns.AAAA{Hdr: header, AAAA: address})
		}
	}
	return records
}

// realRecords asks on behalf of a sandbox whose network is open, which cannot
// itself reach a resolver on a loopback or private address.
func realRecords(ctx context.Context, name string, question dns.Question) ([]dns.RR, int) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if question.Qtype != dns.TypeA {
		return askResolvers(ctx, question)
	}
	// As the host's programs do it, hosts file included.
	addresses, err := resolve(ctx, "ip4", name)
	if isNotFound(err) {
		return nil, dns.RcodeNameError
	} else if err != nil {
		return nil, dns.RcodeServerFailure
	}
	var records []dns.RR
	for _, address := range addresses {
		records = append(records, addressRecords(question, address.AsSlice())...)
	}
	return records, dns.RcodeSuccess
}

func askResolvers(ctx context.Context, question dns.Question) ([]dns.RR, int) {
	config, err := dns.ClientConfigFromFile("/etc/resolv.conf")
	if err != nil {
		return nil, dns.RcodeServerFailure
	}
	query := new(dns.Msg).SetQuestion(question.Name, question.Qtype)
	for _, server := range config.Servers {
		for _, transport := range []string{"udp", "tcp"} {
			reply, _, err := (&dns.Client{Net: transport}).ExchangeContext(ctx, query, net.JoinHostPort(server, config.Port))
			if err != nil {
				break
			}
			if !reply.Truncated {
				return reply.Answer, reply.Rcode
			}
		}
	}
	return nil, dns.RcodeServerFailure
}
