package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/hostname"
)

const (
	turnTimeout = 5 * time.Second
	turnPause   = 2 * time.Millisecond
)

// gateway is the host's side of open networks: one nftables table, and
// forwarding on the links that replies arrive on. All daemons on a host share
// it, and it lasts as long as any cable.
//
// A link is in the table's borrowed set, which lets only replies through, from
// before we turn its forwarding on until after we turn it off. The host's global
// switch is never touched.
type gateway struct {
	mu sync.Mutex
	// borrowed repeats our part of the set, which a firewall reload may wipe,
	// for as long as we have cables.
	borrowed []int
	cables   int
}

// inTurn runs change while no other goroutine or daemon changes the gateway.
func (g *gateway) inTurn(change func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for deadline := time.Now().Add(turnTimeout); ; time.Sleep(turnPause) {
		turn, err := claimName("gateway")
		if err == nil {
			defer turn.Close()
			return change()
		}
		if !errors.Is(err, unix.EADDRINUSE) || time.Now().After(deadline) {
			return err
		}
	}
}

func (g *gateway) plug(c *cable, namespace *os.File) (err error) {
	g.mu.Lock()
	g.cables++
	g.mu.Unlock()
	if c.rules, err = nftables.New(nftables.AsLasting()); err != nil {
		return err
	}
	return g.inTurn(func() error {
		exists, err := hasTable(c.rules)
		if err == nil && !exists {
			err = queueHostRules(c.rules)
		}
		if err != nil {
			return err
		}
		if err := g.borrowUplinks(c.rules); err != nil {
			return err
		}
		return c.lay(namespace)
	})
}

func (g *gateway) borrowUplinks(rules *nftables.Conn) error {
	links, err := uplinks()
	if err != nil {
		return fmt.Errorf("find the host's uplinks: %w", err)
	}
	links = slices.DeleteFunc(links, func(link net.Interface) bool { return forwards(link.Name) })
	for _, link := range links {
		g.borrowed = append(g.borrowed, link.Index)
	}
	for _, index := range g.borrowed {
		if err := rules.SetAddElements(borrowedSet(), []nftables.SetElement{{Key: word(uint32(index))}}); err != nil {
			return err
		}
	}
	if err := rules.Flush(); err != nil {
		return fmt.Errorf("install NAT rules: %w", err)
	}
	for _, link := range links {
		if err := setSysctl(forwarding(link.Name), "1"); err != nil {
			return err
		}
	}
	return nil
}

func (g *gateway) unplug(c *cable) error {
	if c.rules != nil {
		defer c.rules.CloseLasting() //nolint:errcheck // nothing is pending
	}
	err := errors.Join(deleteLink(c.name()), c.claim.Close(), g.sweep())
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cables--; g.cables == 0 {
		g.borrowed = nil
	}
	return err
}

// sweep removes what dead daemons left, and the gateway itself if no cable needs it.
func (g *gateway) sweep() error {
	rules, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return err
	}
	defer rules.CloseLasting() //nolint:errcheck // nothing is pending
	return g.inTurn(func() error {
		exists, err := hasTable(rules)
		if err != nil {
			return err
		}
		borrowed := slices.Clone(g.borrowed)
		if exists {
			elements, err := rules.GetSetElements(borrowedSet())
			if err != nil {
				return fmt.Errorf("list borrowed links: %w", err)
			}
			for _, element := range elements {
				borrowed = append(borrowed, int(binary.NativeEndian.Uint32(element.Key)))
			}
			rules.DelTable(ourTable())
		}
		if inUse, err := deleteOrphans(); err != nil || inUse {
			return err
		}
		if err := returnUplinks(borrowed); err != nil {
			return err
		}
		g.borrowed = nil
		return rules.Flush()
	})
}

func returnUplinks(borrowed []int) error {
	// If the administrator has made the host a router meanwhile, it stays one.
	if len(borrowed) == 0 || forwards("all") {
		return nil
	}
	links, err := net.Interfaces()
	for _, link := range links {
		if slices.Contains(borrowed, link.Index) {
			err = errors.Join(err, setSysctl(forwarding(link.Name), "0"))
		}
	}
	return err
}

func hasTable(rules *nftables.Conn) (bool, error) {
	tables, err := rules.ListTablesOfFamily(ourTable().Family)
	if err != nil {
		return false, fmt.Errorf("list nftables tables: %w", err)
	}
	return slices.ContainsFunc(tables, func(table *nftables.Table) bool { return table.Name == ourTable().Name }), nil
}

func forwarding(link string) string { return "ipv4/conf/" + link + "/forwarding" }

func forwards(link string) bool {
	value, _ := os.ReadFile(sysctlRoot + forwarding(link))
	return strings.TrimSpace(string(value)) == "1"
}

// uplinks lists the links on which any routing table reaches a public address.
func uplinks() ([]net.Interface, error) {
	nonPublic, leadOut := hostname.NonPublicIPv4(), map[int]bool{}
	everyTable := &netlink.Route{Table: unix.RT_TABLE_UNSPEC, Type: unix.RTN_UNICAST}
	err := netlink.RouteListFilteredIter(netlink.FAMILY_V4, everyTable, netlink.RT_FILTER_TABLE|netlink.RT_FILTER_TYPE, func(route netlink.Route) bool {
		target, _ := netip.ParsePrefix(route.Dst.String())
		covers := func(prefix netip.Prefix) bool {
			return prefix.Bits() <= target.Bits() && prefix.Contains(target.Addr())
		}
		if !slices.ContainsFunc(nonPublic, covers) {
			leadOut[route.LinkIndex] = true
			for _, hop := range route.MultiPath {
				leadOut[hop.LinkIndex] = true
			}
		}
		return true
	})
	// Routes that changed during the listing are no worse than those that change after it.
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, err
	}
	links, err := net.Interfaces()
	return slices.DeleteFunc(links, func(link net.Interface) bool { return !leadOut[link.Index] || link.Index == loopbackIndex }), err
}
