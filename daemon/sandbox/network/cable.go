package network

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/hostname"
)

const (
	cablePrefix = "vethrw" // network managers leave veth* alone
	innerName   = "eth0"
	cableBits   = 30
	maxCables   = 1024
)

// cableRange holds maxCables subnets, clear of the proxy's stand-ins.
func cableRange() netip.Prefix { return netip.MustParsePrefix("198.19.64.0/20") }

// cable is the veth pair of an open network. Its slot gives it a name and addresses.
type cable struct {
	slot  int
	claim *os.File       // shows other daemons that the slot's owner is alive
	rules *nftables.Conn // on the host; kept open for the same reason as Network.firewall
}

func (c *cable) name() string { return cablePrefix + strconv.Itoa(c.slot) }

func (c *cable) outer() netip.Addr {
	address := cableRange().Addr().As4()
	offset := c.slot << (32 - cableBits)
	address[2], address[3] = address[2]+byte(offset>>8), byte(offset)+1
	return netip.AddrFrom4(address)
}

func (c *cable) inner() netip.Addr { return c.outer().Next() }

// claimName takes a name for as long as the file stays open, or fails with
// EADDRINUSE. Abstract socket names suit this: like links and tables they belong
// to one network namespace, and they come free when their holder dies.
func claimName(name string) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: "@runeward/" + name}); err != nil {
		return nil, errors.Join(fmt.Errorf("claim @runeward/%s: %w", name, err), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), name), nil
}

// claimCable finds a free slot, and clears it of a dead daemon's link.
func claimCable() (*cable, error) {
	for slot := range maxCables {
		c := &cable{slot: slot}
		var err error
		if c.claim, err = claimName(c.name()); errors.Is(err, unix.EADDRINUSE) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := deleteLink(c.name()); err != nil {
			return nil, errors.Join(err, c.claim.Close())
		}
		return c, nil
	}
	return nil, fmt.Errorf("%d open networks are in use", maxCables)
}

func deleteLink(name string) error {
	link, err := netlink.LinkByName(name)
	if err == nil {
		err = netlink.LinkDel(link)
	}
	// A link vanishes by itself with the namespace of its peer.
	if _, absent := errors.AsType[netlink.LinkNotFoundError](err); err == nil || absent || errors.Is(err, unix.ENODEV) {
		return nil
	}
	return fmt.Errorf("delete link %s: %w", name, err)
}

// deleteOrphans deletes the cables of dead daemons, and reports whether any other is left.
func deleteOrphans() (inUse bool, err error) {
	links, err := net.Interfaces()
	if err != nil {
		return false, err
	}
	for _, link := range links {
		slot, ours := strings.CutPrefix(link.Name, cablePrefix)
		if _, err := strconv.Atoi(slot); !ours || err != nil {
			continue
		}
		claim, err := claimName(link.Name)
		if errors.Is(err, unix.EADDRINUSE) {
			inUse = true
			continue
		} else if err != nil {
			return false, err
		}
		if err := errors.Join(deleteLink(link.Name), claim.Close()); err != nil {
			return false, err
		}
	}
	return inUse, nil
}

// connect gives an open network its way out.
func (n *Network) connect() (err error) {
	own, err := hostname.OwnAddresses()
	if err != nil {
		return err
	}
	barred := hostname.NonPublicIPv4()
	for _, address := range own {
		if address.Is4() && hostname.ReachOf(address, nil) == hostname.Public {
			barred = append(barred, netip.PrefixFrom(address, 32))
		}
	}
	if err := n.manager.programs.Bar(barred); err != nil {
		return err
	}
	if n.cable, err = claimCable(); err != nil {
		return err
	}
	if err := n.manager.gateway.plug(n.cable, n.Namespace); err != nil {
		return err
	}
	return n.Do(func() error {
		if err := raiseLink(innerName, n.cable.inner()); err != nil {
			return err
		}
		return netlink.RouteAdd(&netlink.Route{Gw: n.cable.outer().AsSlice()})
	})
}

// lay makes the pair, with its inner end in namespace, and raises the outer end.
func (c *cable) lay(namespace *os.File) error {
	attributes := netlink.NewLinkAttrs()
	attributes.Name = c.name()
	// udev would replace a random address, after the sandbox may have learnt it.
	attributes.HardwareAddr = append(net.HardwareAddr{0x02, 0}, c.outer().AsSlice()...)
	pair := netlink.NewVeth(attributes)
	pair.PeerName, pair.PeerNamespace = innerName, netlink.NsFd(namespace.Fd())
	if err := netlink.LinkAdd(pair); err != nil {
		return fmt.Errorf("make a veth pair: %w", err)
	}
	if err := setSysctl("ipv6/conf/"+c.name()+"/disable_ipv6", "1"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(setSysctl(forwarding(c.name()), "1"), raiseLink(c.name(), c.outer()))
}

func raiseLink(name string, address netip.Addr) error {
	link, err := netlink.LinkByName(name)
	if err == nil {
		err = errors.Join(netlink.AddrAdd(link, linkAddress(address, cableBits)), netlink.LinkSetUp(link))
	}
	if err != nil {
		return fmt.Errorf("set up link %s: %w", name, err)
	}
	return nil
}
