package hostname

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
)

// Reach says what it takes to connect to an address.
type Reach uint8

// Reaches, from the most open.
const (
	Public    Reach = iota
	Private         // loopback, private, reserved or this host's own: a rule must grant it
	Forbidden       // link-local, instance metadata, or no single host at all
)

var forbiddenRanges = lazyPrefixes(
	"0.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "255.255.255.255/32",
	"::/128", "fe80::/10", "ff00::/8",
	// Cloud metadata services outside the link-local range.
	"100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128",
)

var privateRanges = lazyPrefixes(
	"10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16",
	"192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",
	// All IPv6 but global unicast, then the reserved parts of that.
	"::/3", "4000::/2", "8000::/1", "2001::/23", "2001:db8::/32", "3fff::/20",
)

// Prefixes whose addresses carry an IPv4 address: in the last four bytes
// (compatible, translated, NAT64), or right after the prefix (6to4).
var (
	trailingIPv4 = lazyPrefixes("::/96", "::ffff:0:0:0/96", "64:ff9b::/96")
	leadingIPv4  = lazyPrefixes("2002::/16")
)

func lazyPrefixes(texts ...string) func() []netip.Prefix {
	return sync.OnceValue(func() []netip.Prefix {
		prefixes := make([]netip.Prefix, len(texts))
		for i, text := range texts {
			prefixes[i] = netip.MustParsePrefix(text)
		}
		return prefixes
	})
}

func within(prefixes []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(prefixes, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// ReachOf classifies address on a host that has the addresses own.
// An IPv6 address that carries an IPv4 address counts as that one.
func ReachOf(address netip.Addr, own []netip.Addr) Reach {
	address = address.WithZone("").Unmap()
	inner := carried(address)
	switch {
	case !address.IsValid() || within(forbiddenRanges(), inner):
		return Forbidden
	case within(privateRanges(), inner) || slices.Contains(own, inner) || slices.Contains(own, address):
		return Private
	}
	return Public
}

func carried(address netip.Addr) netip.Addr {
	bytes := address.As16()
	switch {
	case within(trailingIPv4(), address) && !address.IsLoopback():
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case within(leadingIPv4(), address):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return address
}

// NonPublicIPv4 lists the IPv4 ranges that are not [Public] on any host.
func NonPublicIPv4() []netip.Prefix {
	return slices.DeleteFunc(slices.Concat(forbiddenRanges(), privateRanges()),
		func(prefix netip.Prefix) bool { return !prefix.Addr().Is4() })
}

// OwnAddresses lists the addresses of the calling thread's network namespace.
func OwnAddresses() ([]netip.Addr, error) {
	assigned, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("list this host's addresses: %w", err)
	}
	var own []netip.Addr
	for _, entry := range assigned {
		if network, ok := entry.(*net.IPNet); ok {
			address, _ := netip.AddrFromSlice(network.IP)
			own = append(own, address.Unmap())
		}
	}
	return own, nil
}
