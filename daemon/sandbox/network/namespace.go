package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	// ownAddressText is the sandbox's address and its name server's. With only
	// 127.0.0.1, resolvers would conclude that the host has no IPv4.
	ownAddressText = "198.18.0.1"

	loopbackIndex = 1
	dnsPort       = 53
)

func ownAddress() netip.Addr { return netip.MustParseAddr(ownAddressText) }

func loopbackAddress() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// build moves the calling thread into a new namespace and furnishes it.
func (n *Network) build() (err error) {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("make a network namespace: %w", err)
	}
	if n.Namespace, err = os.Open("/proc/thread-self/ns/net"); err != nil || n.mode == None {
		return err
	}
	if err := raiseLoopback(n.mode == Proxied); err != nil {
		return fmt.Errorf("set up loopback: %w", err)
	}
	// Commands have no capabilities, and the ports are their own.
	if err := errors.Join(setSysctl("ipv4/ip_unprivileged_port_start", "0"), setSysctl("ipv4/ping_group_range", "0 2147483647")); err != nil {
		return err
	}
	tcpPort, err := n.listen(unix.SOCK_STREAM)
	if err != nil {
		return fmt.Errorf("make the proxy's listener: %w", err)
	}
	udpPort, err := n.listen(unix.SOCK_DGRAM)
	if err != nil {
		return fmt.Errorf("make the proxy's DNS socket: %w", err)
	}
	if n.firewall, err = nftables.New(nftables.AsLasting()); err == nil {
		err = installInnerRules(n.firewall, n.mode, tcpPort, udpPort)
	}
	if err != nil {
		return fmt.Errorf("install nftables rules: %w", err)
	}
	return nil
}

func raiseLoopback(asDefaultRoute bool) error {
	routing, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer routing.Close()
	loopback := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopbackIndex, Name: "lo"}}
	err = errors.Join(routing.LinkSetUp(loopback), routing.AddrAdd(loopback, linkAddress(ownAddress(), 32)))
	if err != nil || !asDefaultRoute {
		return err
	}
	// Without a route, connect would fail before nftables could redirect it.
	return routing.RouteAdd(&netlink.Route{LinkIndex: loopbackIndex, Src: ownAddress().AsSlice(), Dst: ipNet(netip.IPv4Unspecified(), 0)})
}

func ipNet(address netip.Addr, bits int) *net.IPNet {
	return &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(bits, address.BitLen())}
}

func linkAddress(address netip.Addr, bits int) *netlink.Addr {
	return &netlink.Addr{IPNet: ipNet(address, bits)}
}

// listen adds a socket on an ephemeral port, which leaves the usual ones to the
// sandbox's servers. It is in blocking mode to stay out of the daemon's poller.
func (n *Network) listen(kind int) (port uint16, err error) {
	fd, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	n.Listeners = append(n.Listeners, os.NewFile(uintptr(fd), "proxy socket"))
	if err = unix.Bind(fd, &unix.SockaddrInet4{Addr: loopbackAddress().As4()}); err == nil && kind == unix.SOCK_STREAM {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		return 0, err
	}
	bound, err := unix.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return uint16(bound.(*unix.SockaddrInet4).Port), nil
}

// sysctlRoot shows the settings of the calling thread's namespace.
const sysctlRoot = "/proc/sys/net/"

func setSysctl(name, value string) error { return os.WriteFile(sysctlRoot+name, []byte(value), 0) }
