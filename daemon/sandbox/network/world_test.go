package network

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/containernetworking/plugins/pkg/ns"
	"github.com/miekg/dns"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// The mock Internet is a namespace behind the test's own, joined to nothing else.
const (
	uplink        = "uplink"
	hostAddress   = "11.0.0.1"
	publicAddress = "11.0.0.2"
	publicIPv6    = "2a00::2"
	silentAddress = "11.0.0.99" // nobody answers
	privateHost   = "10.9.0.2"
	linkLocalHost = "169.254.7.7"

	echoPort     = "7"
	greetingPort = "25"
)

var zone = map[string][]string{
	"ok.test.":       {publicAddress},
	"no.test.":       {publicAddress},
	"dual.test.":     {publicIPv6, publicAddress},
	"six.test.":      {publicIPv6},
	"slow.test.":     {silentAddress, publicAddress},
	"private.test.":  {privateHost},
	"local.test.":    {linkLocalHost},
	"own.test.":      {hostAddress},
	"loop.test.":     {"127.0.0.1"},
	"embedded.test.": {"64:ff9b::" + privateHost},
}

type world struct {
	internet ns.NetNS
	manager  *Manager

	mu    sync.Mutex
	heard []string // by the resolver
}

func newWorld(t testing.TB) *world {
	t.Helper()
	w := &world{internet: must(ns.TempNetNS())}
	t.Cleanup(func() { w.internet.Close() })
	succeed(t, netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: uplink}, PeerName: "wan", PeerNamespace: netlink.NsFd(w.internet.Fd())}))
	t.Cleanup(func() { succeed(t, deleteLink(uplink)) })
	configure(t, uplink, publicAddress, hostAddress+"/24", "2a00::1/64")
	w.outside(t, func() {
		succeed(t, netlink.LinkSetUp(must(netlink.LinkByIndex(loopbackIndex))))
		configure(t, "wan", hostAddress, publicAddress+"/24", publicIPv6+"/64", privateHost+"/32", linkLocalHost+"/32")
		serve(t, ":"+echoPort, echo)
		serve(t, ":"+greetingPort, func(conn net.Conn) { _, _ = io.WriteString(conn, "220 hello") })
		serveWeb(t, ":80", (*httptest.Server).Start)
		serveWeb(t, ":443", (*httptest.Server).StartTLS)
		serveWeb(t, ":8443", (*httptest.Server).StartTLS)
		echoDatagrams(t, publicAddress+":"+echoPort)
	})
	serve(t, ":"+echoPort, echo) // a service of the host's
	w.startResolver(t)
	w.manager = must(NewManager())
	t.Cleanup(func() { succeed(t, w.manager.Close()) })
	return w
}

func (w *world) outside(t testing.TB, f func()) {
	succeed(t, w.internet.Do(func(ns.NetNS) error { f(); return nil }))
}

func configure(t testing.TB, name, gateway string, addresses ...string) {
	link := must(netlink.LinkByName(name))
	for _, text := range addresses {
		address := must(netlink.ParseAddr(text))
		address.Flags = unix.IFA_F_NODAD
		succeed(t, netlink.AddrAdd(link, address))
	}
	succeed(t, netlink.LinkSetUp(link), netlink.RouteReplace(&netlink.Route{Gw: net.ParseIP(gateway)}))
}

// echo answers only after the client's half-close.
func echo(conn net.Conn) {
	text, _ := io.ReadAll(conn)
	_, _ = conn.Write(text)
}

func serveEach(listener net.Listener, handle func(net.Conn)) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}

func serve(t testing.TB, address string, handle func(net.Conn)) {
	listener := must(net.Listen("tcp", address))
	t.Cleanup(func() { listener.Close() })
	go serveEach(listener, handle)
}

func echoDatagrams(t testing.TB, address string) {
	socket := must(net.ListenPacket("udp4", address))
	t.Cleanup(func() { socket.Close() })
	go func() {
		buffer := make([]byte, 512)
		for n, peer, err := socket.ReadFrom(buffer); err == nil; n, peer, err = socket.ReadFrom(buffer) {
			_, _ = socket.WriteTo(buffer[:n], peer)
		}
	}()
}

// serveWeb listens on IPv4 alone.
func serveWeb(t testing.TB, address string, start func(*httptest.Server)) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if mebibytes, err := strconv.Atoi(r.URL.Query().Get("mib")); err == nil {
			w.Header().Set("Content-Length", strconv.Itoa(mebibytes<<20))
			block := make([]byte, 1<<20)
			for range mebibytes {
				_, _ = w.Write(block)
			}
			return
		}
		size, _ := io.Copy(io.Discard, r.Body)
		peer, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprintf(w, "served %d bytes from %s", size, peer)
	})
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &httptest.Server{
		Listener: must(net.Listen("tcp4", address)),
		Config:   &http.Server{Handler: handler, Protocols: protocols, ErrorLog: log.New(io.Discard, "", 0)},
	}
	start(server)
	t.Cleanup(server.Close)
}

// startResolver puts the host's resolver on loopback, as systemd-resolved is.
func (w *world) startResolver(t testing.TB) {
	socket := must(net.ListenPacket("udp4", "127.0.0.53:53"))
	t.Cleanup(func() { socket.Close() })
	go dns.ActivateAndServe(nil, socket, dns.HandlerFunc(w.resolve)) //nolint:errcheck // ends with the socket
	cover(t, "/etc/resolv.conf", "nameserver 127.0.0.53\nsearch corp.test\n")
}

func cover(t testing.TB, path, text string) {
	succeed(t, unix.Mount(writeFile(t, text), path, "", unix.MS_BIND, ""))
	t.Cleanup(func() { succeed(t, unix.Unmount(path, unix.MNT_DETACH)) })
}

func (w *world) resolve(client dns.ResponseWriter, query *dns.Msg) {
	question, reply := query.Question[0], new(dns.Msg).SetReply(query)
	w.mu.Lock()
	w.heard = append(w.heard, question.Name)
	w.mu.Unlock()
	if reply.RecursionAvailable = true; zone[question.Name] == nil {
		reply.Rcode = dns.RcodeNameError
	}
	for _, address := range zone[question.Name] {
		kind := map[bool]string{true: "A", false: "AAAA"}[netip.MustParseAddr(address).Is4()]
		if question.Qtype == dns.TypeTXT {
			kind = "TXT"
		}
		if dns.TypeToString[question.Qtype] == kind {
			reply.Answer = append(reply.Answer, must(dns.NewRR(question.Name+" "+kind+" "+address)))
		}
	}
	_ = client.WriteMsg(reply)
}

func (w *world) heardOf(part string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Contains(strings.Join(w.heard, " "), part)
}

func writeFile(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	succeed(t, os.WriteFile(path, []byte(text), 0o644), os.Chmod(path, 0o644))
	return path
}
