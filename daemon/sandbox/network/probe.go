package network

import (
	"fmt"

	"github.com/containernetworking/plugins/pkg/ns"
	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/ebpf"
)

const fenceFix = "run the daemon as root on Linux 6.1 or later, built with CONFIG_BPF_SYSCALL and CONFIG_CGROUP_BPF, with cgroup v2 mounted"

// Probe tries each kernel feature in a namespace that it throws away. What only
// --open-network needs is a warning.
func Probe() []api.Check {
	return []api.Check{
		check("nftables", "redirects a sandbox's connections to the proxy", probeRedirect(), api.CheckFail,
			"run the daemon as root on a kernel with network namespaces and the modules nf_tables, nft_chain_nat, nft_redir, nft_ct, nft_fib_inet and nft_reject_inet"),
		check("ebpf", "fences a sandbox's sockets", probeFence(), api.CheckFail, fenceFix),
		check("veth", "veth and NAT are there for --open-network", probeCable(), api.CheckWarn,
			"for --open-network, load the modules veth and nft_masq"),
		check("forwarding", "no nftables chain drops forwarded packets by default", probeForwardPolicy(), api.CheckWarn,
			"for --open-network, let the host's firewall forward from the links "+cablePrefix+"* and pass the replies"),
	}
}

func check(name, working string, err error, otherwise api.CheckStatus, fix string) api.Check {
	if err != nil {
		return api.Check{Name: name, Status: otherwise, Message: err.Error(), Fix: fix}
	}
	return api.Check{Name: name, Status: api.CheckOK, Message: working}
}

// onSpareThread runs f on a thread that then returns to the host's namespace.
func onSpareThread(f func() error) error {
	return ns.WithNetNSPath("/proc/thread-self/ns/net", func(ns.NetNS) error { return f() })
}

func probeRedirect() error {
	n := &Network{manager: &Manager{}}
	defer n.manager.background.Wait()
	defer n.Close()
	return onSpareThread(n.build)
}

func probeFence() error {
	programs, err := ebpf.Load()
	if err != nil {
		return err
	}
	return programs.Close()
}

func probeCable() error {
	return onSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("make a network namespace: %w", err)
		}
		if err := netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: cablePrefix}, PeerName: innerName}); err != nil {
			return fmt.Errorf("make a veth pair: %w", err)
		}
		var rules nftables.Conn
		if err := queueHostRules(&rules); err != nil {
			return err
		}
		return rules.Flush()
	})
}

// probeForwardPolicy finds what Docker and ufw set up. Our table cannot overrule it.
func probeForwardPolicy() error {
	chains, err := new(nftables.Conn).ListChains()
	if err != nil {
		return err
	}
	for _, chain := range chains {
		family := chain.Table.Family
		if (family == nftables.TableFamilyIPv4 || family == nftables.TableFamilyINet) &&
			chain.Hooknum != nil && *chain.Hooknum == *nftables.ChainHookForward &&
			chain.Policy != nil && *chain.Policy == nftables.ChainPolicyDrop {
			return fmt.Errorf("chain %s of table %s drops forwarded packets by default", chain.Name, chain.Table.Name)
		}
	}
	return nil
}
