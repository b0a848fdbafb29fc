package subsume

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/hostname"
	"github.com/runeward/runeward/daemon/policy"
)

// unnamed is a label that no rule can spell, and so stands for all that none does.
const unnamed = "(any)"

// checkNetwork puts one destination of each kind that the rules can tell apart to the live judge.
func checkNetwork(parent, child Side) *Excess {
	ofParent, ofChild := parent.judge(), child.judge()
	for _, to := range destinations(parent, child) {
		known := []policy.Endpoint{to}
		for _, grants := range []policy.Grants{{}, {Registries: func() []policy.Endpoint { return known }}, {AgentHosts: known}} {
			if found := checkDestination(to, ofParent.JudgeHost(to.Host, to.Port, grants), ofChild.JudgeHost(to.Host, to.Port, grants)); found != nil {
				return found
			}
		}
	}
	strict := func(s Side) bool {
		return slices.Contains([]string{"strict", "l3"}, strings.ToLower(s.Network.Enforce))
	}
	credential := lacking(child.Credentials, parent.Credentials, equal)
	return cmp.Or(
		unmet("is not among the parent's", demand{fmt.Sprintf("credential[%d]", credential), credential < 0}),
		unmet(looser,
			demand{"network.enforce", strict(child) || !strict(parent)},
			demand{"network", freedom(ofChild.JudgeOpenNetwork().Verdict) <= freedom(ofParent.JudgeOpenNetwork().Verdict)}))
}

func (s Side) judge() *policy.Policy {
	return policy.New(policy.Layer{Charter: s.Charter, Trusted: true})
}

func destinations(sides ...Side) []policy.Endpoint {
	hosts := map[string]bool{unnamed: true, policy.Localhost: true}
	var all []policy.Endpoint
	for _, side := range sides {
		for _, rule := range side.Network.Rules {
			hosts[hostname.FoldLoopback(strings.Replace(rule.Hostname, "*", unnamed, 1))] = true
			ranges := []netip.Prefix{rule.Range}
			if address, err := netip.ParseAddr(rule.Hostname); err == nil {
				ranges = append(ranges, netip.PrefixFrom(address, address.BitLen()))
			}
			for _, address := range edges(ranges...) {
				hosts[address.String()] = true
			}
		}
		for i := range side.Endpoints {
			all = append(all, policy.Endpoint{Host: side.Endpoints[i].Host, Port: side.Endpoints[i].Port})
		}
	}
	delete(hosts, "")
	for _, address := range []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		hosts[address.String()] = true
	}
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		all = append(all, policy.Endpoint{Host: host}) // no endpoint has port 0
	}
	return all
}

// edges returns the first address of each range, and the first one past it.
func edges(ranges ...netip.Prefix) (addresses []netip.Addr) {
	for _, prefix := range ranges {
		if !prefix.IsValid() {
			continue
		}
		last := prefix.Addr().AsSlice()
		for bit := prefix.Bits(); bit < 8*len(last); bit++ {
			last[bit/8] |= 0x80 >> (bit % 8)
		}
		end, _ := netip.AddrFromSlice(last)
		if addresses = append(addresses, prefix.Addr()); end.Next().IsValid() {
			addresses = append(addresses, end.Next())
		}
	}
	return addresses
}

func checkDestination(to policy.Endpoint, parent, child policy.Decision) *Excess {
	key, name := "network.default", strings.Replace(to.Host, unnamed, "*", 1)
	if colon := strings.LastIndexByte(child.Rule, ':'); colon >= 0 {
		key = child.Rule[colon+1:]
	}
	if to.Port != 0 {
		name = fmt.Sprintf("%s port %d", name, to.Port)
	}
	switch {
	case child.Verdict == policy.Deny:
		return nil
	case freedom(child.Verdict) > freedom(parent.Verdict):
		return excess(key, "gives %s for %s, and the parent %s", child.Verdict, name, parent.Verdict)
	case child.AllowPrivate && !parent.AllowPrivate:
		return excess(key, "lets %s be a private address, and the parent does not", name)
	case parent.ReadOnly && !child.ReadOnly:
		return excess(key, "lets writes to %s pass, and the parent only reads", name)
	}
	return checkEndpoint(endpointOf(parent), endpointOf(child))
}

// endpointOf describes a plain tunnel where the Charter declares nothing.
func endpointOf(decision policy.Decision) *charter.Endpoint {
	if len(decision.Endpoints) > 0 {
		return decision.Endpoints[0].Endpoint
	}
	return &charter.Endpoint{Protocol: charter.ProtocolTCP, Mode: charter.ModeEnforce}
}

func checkEndpoint(parent, child *charter.Endpoint) *Excess {
	place := cmp.Or(child.Place, parent.Place)
	sameCalls := func(a, b charter.EndpointRule) bool {
		return a.Method == b.Method && a.Path == b.Path && a.Tool == b.Tool
	}
	found := cmp.Or(
		unmet(differs,
			demand{place + ".protocol", child.Protocol == parent.Protocol || !parent.Inspected()},
			demand{place + ".mode", child.Mode == parent.Mode},
			demand{place + ".credential", child.Credential == parent.Credential},
			demand{place + ".health_path", child.HealthPath == parent.HealthPath}),
		unmet(looser,
			demand{place + ".deny", lacking(parent.Deny, child.Deny, sameCalls) < 0},
			demand{place + ".binaries", len(parent.Binaries) == 0 || len(child.Binaries) > 0 && lacking(child.Binaries, parent.Binaries, equal) < 0},
			// A tunnel's budget counts connections, which an inspected endpoint does not.
			demand{place + ".max_calls", capped(parent.MaxCalls, child.MaxCalls) && (parent.MaxCalls == 0 || child.Protocol == parent.Protocol)},
			demand{place + ".allow", len(parent.Allow) == 0 || len(child.Allow) > 0 && len(child.Allow) <= len(parent.Allow)}))
	for i := 0; found == nil && i < len(child.Allow); i++ {
		rule := child.Allow[i]
		holds := parent.Protocol != charter.ProtocolMCP || gravity(rule) == gravity(charter.EndpointRule{})
		if len(parent.Allow) > 0 {
			holds = sameCalls(rule, parent.Allow[i]) && gravity(rule) >= gravity(parent.Allow[i]) && capped(parent.Allow[i].MaxCalls, rule.MaxCalls)
		}
		found = unmet(looser, demand{fmt.Sprintf("%s.allow[%d]", place, i), holds})
	}
	return found
}

// gravity ranks effects. One that is not given asks, as an irreversible one does.
func gravity(rule charter.EndpointRule) int {
	return slices.Index([]string{charter.EffectRead, charter.EffectWrite, charter.EffectIrreversible}, cmp.Or(rule.Effect, charter.EffectIrreversible))
}
