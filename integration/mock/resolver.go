package mock

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/miekg/dns"
)

// ResolverAddress is on the caller's loopback, where systemd-resolved would be.
const ResolverAddress = "127.0.0.53"

// Resolver answers for the names added to it, and remembers every question.
// A name's TXT records repeat its addresses.
type Resolver struct {
	socket net.PacketConn

	mu    sync.Mutex
	zone  map[string][]string
	heard []string
}

func startResolver() (*Resolver, error) {
	socket, err := net.ListenPacket("udp4", ResolverAddress+":53")
	if err != nil {
		return nil, err
	}
	r := &Resolver{socket: socket, zone: map[string][]string{}}
	go dns.ActivateAndServe(nil, socket, r) //nolint:errcheck // ends with the socket
	return r, nil
}

// Add gives a name more addresses.
func (r *Resolver) Add(name string, addresses ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.zone[dns.CanonicalName(name)] = append(r.zone[dns.CanonicalName(name)], addresses...)
}

// Heard lists the names asked for that contain part.
func (r *Resolver) Heard(part string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.heard), func(name string) bool { return !strings.Contains(name, part) })
}

// ServeDNS implements [dns.Handler].
func (r *Resolver) ServeDNS(client dns.ResponseWriter, query *dns.Msg) {
	question, reply := query.Question[0], new(dns.Msg).SetReply(query)
	name := dns.CanonicalName(question.Name)
	r.mu.Lock()
	r.heard = append(r.heard, name)
	addresses := r.zone[name]
	r.mu.Unlock()
	if reply.RecursionAvailable = true; addresses == nil {
		reply.Rcode = dns.RcodeNameError
	}
	header := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET}
	for _, text := range addresses {
		switch address := netip.MustParseAddr(text); {
		case question.Qtype == dns.TypeA && address.Is4():
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: address.AsSlice()})
		case question.Qtype == dns.TypeAAAA && address.Is6():
			reply.Answer = append(reply.Answer, &dns.AAAA{Hdr: header, AAAA: address.AsSlice()})
		case question.Qtype == dns.TypeTXT:
			reply.Answer = append(reply.Answer, &dns.TXT{Hdr: header, Txt: []string{text}})
		}
	}
	_ = client.WriteMsg(reply)
}

// Ask is a client of any resolver. It returns the answer's status and values, and a full stop.
func Ask(transport, server string, question dns.Question) (string, error) {
	client := dns.Client{Net: transport, Timeout: Patience}
	reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(question.Name, question.Qtype), server+":53")
	if err != nil {
		return "", err
	}
	text := dns.RcodeToString[reply.Rcode]
	for _, record := range reply.Answer {
		text += " " + dns.Field(record, 1)
	}
	return text + ".", nil
}
