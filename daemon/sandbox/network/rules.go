package network

import (
	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/hostname"
)

// installInnerRules sets up the sandbox's own namespace.
func installInnerRules(conn *nftables.Conn, mode Mode, tcpPort, udpPort uint16) error {
	conn.AddTable(ourTable())
	divert := addChain(conn, "divert", nftables.ChainTypeNAT, nftables.ChainHookOutput, nftables.ChainPriorityNATDest)
	input := addChain(conn, "input", nftables.ChainTypeFilter, nftables.ChainHookInput, nftables.ChainPriorityFilter)
	for number, port := range map[byte]uint16{unix.IPPROTO_TCP: tcpPort, unix.IPPROTO_UDP: udpPort} {
		divert(toPort(number, dnsPort), toAddress(ownAddress()), redirect(port))
		input(toPort(number, port), toAddress(loopbackAddress()), tracked(expr.CtKeySTATUS, isNot, statusDestinationNAT), reject())
	}
	if mode == Open {
		input(loopback(expr.MetaKeyIIF, isNot), established(isNot), drop())
		return conn.Flush()
	}
	divert(destinationType(is, unix.RTN_LOCAL), accept())
	divert(ipv4(is), toPort(unix.IPPROTO_UDP, dnsPort), redirect(udpPort))
	divert(ipv4(is), protocol(unix.IPPROTO_TCP), redirect(tcpPort))
	// The rest is dropped as it comes back in on loopback. Dropped on the way out
	// it would miss the fence, which fails the send and names the program.
	input(established(isNot), destinationType(isNot, unix.RTN_LOCAL), drop())
	output := addChain(conn, "output", nftables.ChainTypeFilter, nftables.ChainHookPostrouting, nftables.ChainPriorityFilter)
	output(loopback(expr.MetaKeyOIF, isNot), drop())
	return conn.Flush()
}

// borrowedSet names the host's links that forward only for our sake. Being in
// the kernel, it tells the next daemon what to undo after a crash.
func borrowedSet() *nftables.Set {
	return &nftables.Set{Table: ourTable(), Name: "borrowed", KeyType: nftables.TypeIFIndex}
}

// queueHostRules queues the table that all open networks on a host share.
func queueHostRules(conn *nftables.Conn) error {
	conn.AddTable(ourTable())
	borrowed := borrowedSet()
	if err := conn.AddSet(borrowed, nil); err != nil {
		return err
	}
	// A name without its final NUL matches as a prefix.
	fromSandbox := compare(meta(expr.MetaKeyIIFNAME), is, []byte(cablePrefix))
	toSandbox := compare(meta(expr.MetaKeyOIFNAME), is, []byte(cablePrefix))

	// Before any DNAT, and true of addresses that the host gains later.
	arrive := addChain(conn, "arrive", nftables.ChainTypeFilter, nftables.ChainHookPrerouting, nftables.ChainPriorityRaw)
	arrive(fromSandbox, ipv4(isNot), drop())
	arrive(fromSandbox, destinationType(isNot, unix.RTN_UNICAST), reject())

	// After DNAT, which can turn a public address into a private one, or the host's.
	input := addChain(conn, "input", nftables.ChainTypeFilter, nftables.ChainHookInput, nftables.ChainPriorityFilter)
	input(fromSandbox, reject())
	forward := addChain(conn, "forward", nftables.ChainTypeFilter, nftables.ChainHookForward, nftables.ChainPriorityFilter)
	forward(established(is), accept())
	for _, prefix := range hostname.NonPublicIPv4() {
		forward(fromSandbox, addressIn(destination, prefix), reject())
	}
	forward(toSandbox, drop())
	forward(clause{meta(expr.MetaKeyIIF), &expr.Lookup{SourceRegister: 1, SetName: borrowed.Name, SetID: borrowed.ID}}, drop())

	leave := addChain(conn, "leave", nftables.ChainTypeNAT, nftables.ChainHookPostrouting, nftables.ChainPriorityNATSource)
	leave(fromSandbox, addressIn(source, cableRange()), clause{&expr.Masq{}})
	return nil
}
