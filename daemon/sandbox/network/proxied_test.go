package network

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/miekg/dns"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/mock"
)

const (
	served    = "served 0 bytes from " + hostAddress
	wasReset  = "connection reset"
	forbidden = "operation not permitted"
)

func fetch(url string) []string {
	return []string{"node", "-e", "fetch(process.argv[1]).then(r => r.text()).then(console.log, e => console.log(e.cause))", url}
}

func TestEveryClientGetsTheSameVerdicts(t *testing.T) {
	w := newWorld(t)
	b := w.newBox(t, Proxied)
	for _, client := range []func(host string) []string{
		func(host string) []string { return curl("http://" + host) },
		func(host string) []string { return fetch("http://" + host) },
		func(host string) []string {
			return []string{"tcp", host + ":80", "GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n"}
		},
	} {
		b.expect(served, client("OK.Test.")...)
		b.expectLog("ok.test:80", "allowed", "tunneled")
		b.expect("runeward rules allow marker.no.test:80 --yes", client("marker.no.test")...)
		b.expectLog("marker.no.test:80", "denied")
	}
	b.expect(served, curl("https://ok.test")...)
	b.expectLog("ok.test:443", "allowed", "tunneled")
	b.expect("curl: (", curl("https://no.test")...)
	b.expectLog("no.test:443", "denied")
	b.expect(wasReset, "tcp", "no.test:"+greetingPort, "")
	b.expectLog("no.test:25", "denied")
	b.expect(served, curl("https://"+publicAddress)...)
	b.expectLog(publicAddress+":443", "allowed", "tunneled")

	if w.heardOf("no.test") || !w.heardOf("ok.test") {
		t.Errorf("the resolver heard %q", w.Resolver.Heard(""))
	}
	b.expectRefusals()
}

func TestTunnelsCarryAnyProtocol(t *testing.T) {
	b := newWorld(t).newBox(t, Proxied)
	b.expect("220 hello [done]", "tcp", "ok.test:"+greetingPort, "")
	b.expectLog("ok.test:25", "allowed", "tunneled")
	b.expect("after half-close [done]", "tcp", "ok.test:"+echoPort, "after half-close")
	b.expect("67108864", curl("-o", "/dev/null", "-w", "%{size_download}", "http://ok.test/?mib=64")...)
	b.expect("served 3000000 bytes", "sh", "-c", "head -c 3000000 /dev/zero | curl -qsS -T - http://ok.test/chunked")
	b.expect(served, curl("--http2-prior-knowledge", "http://ok.test")...)
}

func TestAnotherHostsNameIsCut(t *testing.T) {
	b := newWorld(t).newBox(t, Proxied)
	b.expect("curl: (", curl("--connect-to", "no.test:443:ok.test:443", "https://no.test")...)
	b.expectLog("ok.test:443", "allowed", "cut")
	b.expect("curl: (", curl("--connect-to", "no.test:8443:ok.test:8443", "https://no.test:8443")...)
	b.expectLog("ok.test:8443", "allowed", "tunneled", "cut")
	b.expect(served, curl("https://ok.test:8443")...)
	b.expectLog("ok.test:8443", "allowed", "tunneled")
	b.expect("port 443 must carry TLS", curl("http://ok.test:443")...)
	b.expectLog("ok.test:443", "allowed", "cut")
	b.expect(`names "notok.test"`, curl("-H", "Host: notok.test", "http://ok.test")...)
	b.expectLog("ok.test:80", "allowed", "tunneled", "cut")
	b.expect("curl: (", curl("--http2-prior-knowledge", "-H", "Host: no.test", "http://ok.test")...)
	b.expectLog("ok.test:80", "allowed", "tunneled", "cut")
}

func TestResolvedAddressesAreChecked(t *testing.T) {
	w := newWorld(t)
	b := w.newBox(t, Proxied)
	try := func(host, outcome string) {
		t.Helper()
		want := map[bool]string{true: "hi [done]", false: "error"}[outcome == "tunneled"]
		b.expect(want, "tcp", host+":"+echoPort, "hi")
		b.expectLog(host+":"+echoPort, "allowed", outcome)
	}
	for _, host := range []string{"private.test", privateHost, "own.test", hostAddress, "loop.test", "embedded.test", "local.test"} {
		try(host, "private")
	}
	try("six.test", "tunneled")
	try("absent.test", "unresolved")
	if w.heardOf("corp.test") {
		t.Errorf("a search domain changed the judged name: %q", w.Resolver.Heard(""))
	}
	b.expect("could not make the connection to ok.test:81: connection refused", curl("http://ok.test:81")...)
	b.expectLog("ok.test:81", "allowed", "unreachable")

	b.grantPrivate()
	for _, host := range []string{"private.test", "own.test", "loop.test"} {
		try(host, "tunneled")
	}
	try("local.test", "private")
	try(linkLocalHost, "private")
}

func TestDeadAddressesAreSkippedPromptly(t *testing.T) {
	b := newWorld(t).newBox(t, Proxied)
	// Left alone, the silent address would fail after three seconds of ARP.
	for _, host := range []string{"dual.test", "slow.test"} {
		b.expect(served, curl("--max-time", "2.5", "http://"+host)...)
	}
}

func TestDNSGivesStandInsAndLooksNothingUp(t *testing.T) {
	w := newWorld(t)
	b := w.newBox(t, Proxied)
	for _, transport := range []string{"udp", "tcp"} {
		for _, server := range []string{ownAddressText, publicAddress} {
			for question, want := range map[dns.Question]string{
				{Name: "OK.test.", Qtype: dns.TypeA}:           "NOERROR 198.18.",
				{Name: "ok.test.", Qtype: dns.TypeAAAA}:        "NOERROR.",
				{Name: "ok.test.", Qtype: dns.TypeTXT}:         "NOERROR.",
				{Name: "localhost.", Qtype: dns.TypeA}:         "NOERROR 127.0.0.1.",
				{Name: "a.localhost.", Qtype: dns.TypeAAAA}:    "NOERROR ::1.",
				{Name: `a\007b.test.`, Qtype: dns.TypeAAAA}:    "NXDOMAIN.",
				{Name: `ok\.test.no.test.`, Qtype: dns.TypeMX}: "NXDOMAIN.",
			} {
				if got := b.ask(transport, server, question); !strings.HasPrefix(got, want) {
					t.Errorf("%v over %s to %s: got %q, want %q", question, transport, server, got, want)
				}
			}
		}
	}
	b.expectLog("")
	b.ask("udp", ownAddressText, dns.Question{Name: `a\027b.test.`, Qtype: dns.TypeA})
	b.expectLog("(malformed):53", "refused")
	b.expect(wasReset, "tcp", "198.18.200.200:"+greetingPort, "")
	b.expectLog("198.18.200.200:25", "refused")
	if w.heardOf(".") {
		t.Errorf("the resolver heard %q", w.Resolver.Heard(""))
	}
}

func (b *box) ask(transport, server string, question dns.Question) (answer string) {
	succeed(b.t, b.Do(func() (err error) {
		answer, err = mock.Ask(transport, server, question)
		return err
	}))
	return answer
}

func TestOnlyLoopbackAndTheProxyAreReachable(t *testing.T) {
	b := newWorld(t).newBox(t, Proxied)
	b.expect("self [done]", "serve", "127.0.0.1:80", "127.0.0.1:80")
	b.expect("self [done]", "serve", "[::1]:443", "[::1]:443")
	b.expect("self [done]", "serve", ":53", "localhost:53")
	b.expect("connection refused", "tcp", "127.0.0.1:"+echoPort, "the host's")
	for i, transport := range []string{"tcp", "udp"} {
		port := must(unix.Getsockname(int(b.Listeners[i].Fd()))).(*unix.SockaddrInet4).Port
		b.expect("connection refused", transport, fmt.Sprint("127.0.0.1:", port), "GET / HTTP/1.1\r\nHost: ok.test\r\n\r\n")
	}
	b.expectRefusals()

	b.expect(forbidden, "udp", publicAddress+":"+echoPort, "hi")
	b.expect(forbidden, "tcp", "["+publicIPv6+"]:"+echoPort, "hi")
	b.expectRefusals("11.0.0.2:7 refused, UDP from exe (fence) x1", "2a00::2:7 refused, IPv6 from exe (fence) x1")
	b.expectLog("")

	// A socket made here is not fenced, so this is nftables alone.
	succeed(t, b.Do(func() error {
		socket := must(net.ListenUDP("udp4", &net.UDPAddr{Port: 9}))
		defer socket.Close()
		for _, address := range []string{publicAddress, "127.0.0.1"} {
			must(socket.WriteToUDP([]byte(address), &net.UDPAddr{IP: net.ParseIP(address), Port: 9}))
		}
		first := make([]byte, 16)
		if first = first[:must(socket.Read(first))]; string(first) != "127.0.0.1" {
			t.Errorf("a datagram for %s was delivered", first)
		}
		return nil
	}))
}

func TestFenceHoldsWithoutTheRules(t *testing.T) {
	w := newWorld(t)
	b := w.newBox(t, Proxied)
	succeed(t, b.Do(func() error {
		succeed(t, netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "leak"}, PeerName: "leak", PeerNamespace: netlink.NsFd(w.Namespace.Fd())}))
		configure(t, "leak", "11.0.1.2", "11.0.1.1/24")
		return nil
	}))
	w.Do(t, func() {
		configure(t, "leak", hostAddress, "11.0.1.2/24")
		mock.EchoDatagrams(t, "11.0.1.2:"+echoPort)
	})
	flushRules(t, b.firewall)
	succeed(t, b.Do(func() error { return mock.Converse("tcp", "11.0.1.2:"+echoPort, "\n") })) // the leak is real

	b.expect("timeout", "syn", "11.0.1.2:"+echoPort)
	b.expect(forbidden, "udp", "11.0.1.2:"+echoPort, "hi")
	b.expectRefusals("11.0.1.2:7 refused, from exe (fence) x1", "11.0.1.2:7 refused, UDP from exe (fence) x1")

	// Nor can the cgroup's processes use the host's namespace.
	output, _ := b.command("tcp", "127.0.0.1:"+echoPort, "hi").CombinedOutput()
	if !strings.Contains(string(output), forbidden) {
		t.Errorf("in the host's namespace: %s", output)
	}
}

func flushRules(t *testing.T, rules *nftables.Conn) {
	rules.DelTable(ourTable())
	succeed(t, rules.Flush())
}

func TestFlushFindsAClientThatDidNotWait(t *testing.T) {
	b := newWorld(t).newBox(t, Proxied)
	for range 20 {
		b.expect("[done]", "touch", "no.test:80")
		b.expectLog("no.test:80", "denied")
	}
}

func TestLossIsCounted(t *testing.T) {
	w := newWorld(t)
	noisy, quiet := w.newBox(t, Proxied), w.newBox(t, Proxied)
	for range 2 {
		noisy.expect("[done]", "spray", publicAddress)
		quiet.expect(forbidden, "udp", publicAddress+":9", "hi")
		quiet.expectRefusals("11.0.0.2:9 refused, UDP from exe (fence) x1")
		seen := noisy.Refusals()
		if last := seen[len(seen)-1]; last.Host != UnrecordedHost || len(seen)-1 != 1024 || last.Count != 3000-1024 {
			t.Errorf("%d entries, ending in %+v", len(seen), last)
		}
	}
}

// dial connects from inside, to an address.
func (b *box) dial(address string) (conn net.Conn) {
	succeed(b.t, b.Do(func() (err error) {
		conn, err = net.Dial("tcp", address)
		return err
	}))
	b.t.Cleanup(func() { conn.Close() })
	succeed(b.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func TestTunnelsEndWithTheSessionAndListenersOutliveTheWorker(t *testing.T) {
	b := newWorld(t).newBox(t, Proxied)
	tunnel := b.dial(publicAddress + ":" + echoPort)
	succeed(t, b.session.Flush(), b.session.Close())
	if _, err := io.ReadAll(tunnel); err == nil || !strings.Contains(err.Error(), wasReset) {
		t.Errorf("after Close: %v", err)
	}

	b.startWorker()
	succeed(t, b.session.Flush(), b.worker.Process.Kill())
	<-b.session.Done()
	if b.session.Flush() == nil {
		t.Error("Flush succeeded with no worker")
	}
	b.startWorker()
	b.expect("hi [done]", "tcp", "ok.test:"+echoPort, "hi")
}

func TestConnectionsAreBounded(t *testing.T) {
	b := newWorld(t).newBox(t, Proxied)
	for range 1024 {
		b.dial(publicAddress + ":53")
	}
	b.expect(wasReset, "tcp", publicAddress+":"+greetingPort, "")
	b.expectLog(publicAddress+":25", "refused")
}

func TestNoneShutsLoopbackToo(t *testing.T) {
	b := newWorld(t).newBox(t, None)
	if b.Listeners != nil {
		t.Error("None has listeners")
	}
	b.expect(forbidden, "tcp", "127.0.0.1:80", "hi")
	b.expect("error", "tcp", "ok.test:80", "hi")
	b.expect("curl: (7)", curl("http://"+publicAddress)...)
	b.expectRefusals("11.0.0.2:80 refused, from curl (no-network) x1", "127.0.0.1:80 refused, from exe (no-network) x1")
}

func TestCloseSealsACgroupAndFenceReopensIt(t *testing.T) {
	w := newWorld(t)
	b := w.newBox(t, Proxied)
	first := b.Network
	b.Network = must(w.manager.Create(Proxied))
	succeed(t, first.Close(), first.Close())
	b.expect(forbidden, "serve", "127.0.0.1:80", "127.0.0.1:80")
	if err := b.Fence(t.TempDir()); !api.IsKind(err, api.KindIsolation) {
		t.Errorf("fencing a plain directory: %v", err)
	}
	succeed(t, b.Fence(b.cgroup))
	b.expect("self [done]", "serve", "127.0.0.1:80", "127.0.0.1:80")
	b.expectRefusals()
}

func TestTheHostsFileCounts(t *testing.T) {
	w := newWorld(t)
	cover(t, "/etc/hosts", publicAddress+" listed.test single\n")
	b := w.newBox(t, Proxied)
	for _, host := range []string{"listed.test", "single"} {
		standIn := b.ask("udp", ownAddressText, dns.Question{Name: host + ".", Qtype: dns.TypeA})
		b.expect("hi [done]", "tcp", strings.Trim(standIn, "NOER. ")+":"+echoPort, "hi")
		b.expectLog(host+":"+echoPort, "allowed", "tunneled")
	}
}
