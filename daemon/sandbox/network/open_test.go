package network

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/containernetworking/plugins/pkg/ns"
	"github.com/google/nftables"
	"github.com/miekg/dns"
	"github.com/vishvananda/netlink"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/mock"
)

func TestOpenReachesPublicAddressesOnly(t *testing.T) {
	w := newWorld(t)
	b := w.newBox(t, Open)
	b.expect(served, curl("https://no.test")...)
	b.expect("hi [done]", "udp", "no.test:"+echoPort, "hi")
	b.expect("self [done]", "serve", ":80", b.cable.inner().String()+":80")
	b.expectRefusals("11.0.0.2:7 tunneled, UDP from exe (open-network) x1", "11.0.0.2:443 tunneled, from curl (open-network) x1")
	for question, want := range map[dns.Question]string{
		{Name: "ok.test.", Qtype: dns.TypeTXT}:    "NOERROR 11.0.0.2.",
		{Name: "dual.test.", Qtype: dns.TypeAAAA}: "NOERROR.",
		{Name: "absent.test.", Qtype: dns.TypeA}:  "NXDOMAIN.",
	} {
		if got := b.ask("tcp", ownAddressText, question); got != want {
			t.Errorf("%v: got %q, want %q", question, got, want)
		}
	}
	b.expectLog("")

	barred := []string{privateHost, linkLocalHost, hostAddress, b.cable.outer().String()}
	for _, address := range barred { // with no fence, the host's table refuses too
		if b.Do(func() error { return mock.Converse("tcp", address+":"+echoPort, "\n") }) == nil {
			t.Errorf("nftables let %s pass", address)
		}
	}
	flushRules(t, b.cable.rules)
	for _, address := range barred {
		succeed(t, b.Do(func() error { return mock.Converse("tcp", address+":"+echoPort, "\n") }))
		b.expect(forbidden, "tcp", address+":"+echoPort, "hi")
		b.expect(forbidden, "udp", address+":"+echoPort, "hi")
		b.expectRefusals(address+":7 private, from exe (fence) x1", address+":7 private, UDP from exe (fence) x1")
	}
	succeed(t, b.Close())
	w.manager.background.Wait()
	expectGateway(t, false)
}

func connects(from ns.NetNS, address string, wait time.Duration) bool {
	return from.Do(func(ns.NetNS) error {
		conn, err := net.DialTimeout("tcp", address, wait)
		if err == nil {
			conn.Close()
		}
		return err
	}) == nil
}

// briefly is how long a connection that should be dropped gets to succeed.
const briefly = 150 * time.Millisecond

func TestOpenLetsNothingInOrThrough(t *testing.T) {
	w := newWorld(t)
	lan := must(ns.TempNetNS())
	defer lan.Close()
	succeed(t, netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "lan"}, PeerName: "lan", PeerNamespace: netlink.NsFd(lan.Fd())}))
	defer func() { succeed(t, deleteLink("lan")) }()
	configure(t, "lan", publicAddress, "10.1.0.1/24")
	succeed(t, lan.Do(func(ns.NetNS) error {
		configure(t, "lan", "10.1.0.1", "10.1.0.2/24")
		serve(t, ":"+echoPort, mock.Echo)
		return nil
	}))

	b := w.newBox(t, Open)
	if forwards("lan") || forwards("all") {
		t.Error("more than the uplink forwards")
	}
	succeed(t, setSysctl(forwarding("lan"), "1")) // so that only our rule is in the way
	server := b.command("serve", ":80", "")
	background(t, server, func() error { return b.Do(server.Start) })
	inside := b.cable.inner().String() + ":80"
	if connects(w.Namespace, "10.1.0.2:"+echoPort, briefly) {
		t.Error("the host has become a router")
	}

	flushRules(t, b.cable.rules)
	flushRules(t, b.firewall)
	succeed(t, b.Do(func() error { serve(t, ":81", mock.Echo); return nil }))
	if !connects(w.Namespace, "10.1.0.2:"+echoPort, patience) || !connects(w.Namespace, b.cable.inner().String()+":81", patience) {
		t.Error("control: with no rules and no fence, both should connect")
	}
	if connects(w.Namespace, inside, briefly) || connects(w.manager.host, inside, briefly) {
		t.Error("the fence let a connection in")
	}
}

func expectGateway(t *testing.T, want bool) {
	t.Helper()
	var cables bool
	for _, link := range must(net.Interfaces()) {
		cables = cables || strings.HasPrefix(link.Name, cablePrefix)
	}
	if table := must(hasTable(new(nftables.Conn))); table != want || cables != want || forwards(uplink) != want {
		t.Errorf("table %v, cables %v, forwarding %v; want all %v", table, cables, forwards(uplink), want)
	}
}

func TestGatewayGoesWithItsLastUser(t *testing.T) {
	w := newWorld(t)
	w.newBox(t, Proxied)
	expectGateway(t, false)
	first, second := w.newBox(t, Open), w.newBox(t, Open)
	first.expect(forbidden, "tcp", second.cable.inner().String()+":80", "hi")
	succeed(t, first.Close())
	w.manager.background.Wait()
	expectGateway(t, true)
	second.expect("hi [done]", "tcp", "ok.test:"+echoPort, "hi")
	succeed(t, second.Close())
	w.manager.background.Wait()
	expectGateway(t, false)

	// Forwarding that was on before stays on.
	succeed(t, setSysctl(forwarding(uplink), "1"), w.newBox(t, Open).Close())
	if w.manager.background.Wait(); !forwards(uplink) {
		t.Error("the host's own forwarding was turned off")
	}
}

func TestStartClearsADeadDaemonButNotALiveOne(t *testing.T) {
	newWorld(t)
	daemon := role("daemon")
	name := background(t, daemon, daemon.Start)
	succeed(t, must(NewManager()).Close())
	expectGateway(t, true)

	// Holding its namespace, as a lingering process would, keeps the link there.
	fds := fmt.Sprintf("/proc/%d/fd/", daemon.Process.Pid)
	for _, entry := range must(os.ReadDir(fds)) {
		if target, _ := os.Readlink(fds + entry.Name()); strings.HasPrefix(target, "net:") {
			defer must(os.Open(fds + entry.Name())).Close()
		}
	}
	succeed(t, daemon.Process.Kill())
	_ = daemon.Wait()
	must(netlink.LinkByName(name))
	succeed(t, must(NewManager()).Close())
	expectGateway(t, false)
}

func TestProbeWarnsOfAFirewallThatDrops(t *testing.T) {
	statuses := func() (text string) {
		for _, check := range Probe() {
			if text += string(check.Status) + " "; check.Status != api.CheckOK {
				t.Log(check.Message, "; ", check.Fix)
			}
		}
		return text
	}
	if got := statuses(); got != "ok ok ok ok " {
		t.Errorf("got %s", got)
	}
	var rules nftables.Conn
	table := rules.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "filter"})
	rules.AddChain(&nftables.Chain{Table: table, Name: "FORWARD", Type: nftables.ChainTypeFilter,
		Hooknum: nftables.ChainHookForward, Priority: nftables.ChainPriorityFilter, Policy: new(nftables.ChainPolicyDrop)})
	succeed(t, rules.Flush())
	if got := statuses(); got != "ok ok ok warn " {
		t.Errorf("got %s", got)
	}
	rules.DelTable(table)
	succeed(t, rules.Flush())
}
