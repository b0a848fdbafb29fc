package policy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/hostname"
)

const (
	httpPort  = 80
	httpsPort = 443
)

// publicRegistries pass on the HTTPS port. Those of npm, Go, apt and conda come from [Grants].
var publicRegistries = []string{
	"crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org",
	"api.nuget.org", "globalcdn.nuget.org",
	"pypi.org", "files.pythonhosted.org",
	"rubygems.org",
	"repo.maven.apache.org", "repo1.maven.org",
}

// gitHosts take pushes where they serve fetches, so leave to connect covers only reads.
var gitHosts = []string{
	"github.com", "gist.github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "gitea.com", "dev.azure.com",
}

// IsGitHost reports whether a host is a public git service.
func IsGitHost(host string) bool { return slices.Contains(gitHosts, host) }

// Localhost stands for the host's loopback.
const Localhost = hostname.Localhost

// ReasonUnlisted is why a host that no rule names asks.
const ReasonUnlisted = "no rule lets it pass"

// Endpoint is a normalised host and a port.
type Endpoint struct {
	Host string
	Port uint16
}

// Grants is what the user allows outside any Charter.
type Grants struct {
	// Registries lists those of the user's own tools. It may be slow, or nil.
	Registries func() []Endpoint
	// ImageRegistries, unless nil, lists those of the image's tools, which pass in their place.
	ImageRegistries func() []Endpoint
	// Remembered holds the rules that apply to the task's folder.
	Remembered []api.Rule
	// SecretHosts gives, for a host, the name of a stored secret that is bound to it.
	SecretHosts map[string]string
	// Agent is at work, if it is named, and needs AgentHosts.
	Agent      string
	AgentHosts []Endpoint
}

// JudgeHost judges a connection to a normalised host name or address.
func (p *Policy) JudgeHost(host string, port uint16, grants Grants) Decision {
	byOther, grants := p.ApprovedByOther(), p.heeded(grants)
	decision, untrusted := p.judgeByCharters(host, port)
	switch {
	case decision.Verdict == Deny:
	case decision.Verdict == Ask:
		// Any layer can ask, so an approval must not grant more than no question would.
		granted := grants.judge(host, port)
		decision.ReadOnly = granted.ReadOnly || takesPushes(host, port)
		decision.AllowPrivate = decision.AllowPrivate || granted.AllowPrivate
	case decision.Rule != RuleDefault:
		// A Charter that allows a company mirror by name must not make it unreachable.
		decision.AllowPrivate = decision.AllowPrivate || grants.judge(host, port).AllowPrivate
	default:
		decision = grants.judge(host, port)
		decision.ReadOnly = decision.ReadOnly || takesPushes(host, port)
		decision.Grantable = decision.Grantable && !byOther
		if decision.Verdict == Ask && untrusted != nil {
			decision.Reason = fmt.Sprintf("%s allows it, but that counts only after `runeward trust`", untrusted.Path)
		}
	}
	for _, layer := range p.layers {
		if endpoint := endpointFor(layer.Charter, host, port); endpoint != nil {
			decision.Endpoints = append(decision.Endpoints, Bound{endpoint, layer.Charter, layer.widens()})
		}
	}
	return decision
}

func (p *Policy) heeded(grants Grants) Grants {
	if p.ApprovedByOther() {
		grants.Remembered, grants.SecretHosts = nil, nil // the owner's own leave
	}
	return grants
}

// GrantsOnlyReads reports whether the user's own leave for a host stops at reads, whatever a Charter allows.
func (p *Policy) GrantsOnlyReads(host string, port uint16, grants Grants) bool {
	return p.heeded(grants).judge(host, port).ReadOnly
}

func takesPushes(host string, port uint16) bool {
	return (port == httpPort || port == httpsPort) && IsGitHost(host)
}

// judgeByCharters also returns a Charter that would allow the connection if it were trusted.
func (p *Policy) judgeByCharters(host string, port uint16) (decision Decision, untrusted *charter.Charter) {
	decision, private := allowedByDefault(), false
	for _, layer := range p.layers {
		own, decided := judgeByCharter(layer.Charter, host, port)
		switch {
		case !decided, own.Verdict == Allow && layer.Ceiling:
		case own.Verdict == Allow && !layer.Trusted:
			untrusted = layer.Charter
		default:
			decision, private = stricter(decision, own), private || own.AllowPrivate && layer.widens()
		}
	}
	decision.AllowPrivate = private && decision.Verdict != Deny
	return decision, untrusted
}

// judgeByCharter reports false if the Charter leaves the host to the defaults.
func judgeByCharter(c *charter.Charter, host string, port uint16) (Decision, bool) {
	decision := ruled(c.Network.Default, ruleName(c, "network.default"))
	i := slices.IndexFunc(c.Network.Rules, covering(host))
	if i >= 0 {
		decision = ruled(c.Network.Rules[i].Verdict, ruleName(c, "network.rule[%d]", i))
		_, notAddress := netip.ParseAddr(host)
		decision.AllowPrivate = decision.Verdict == Allow && notAddress == nil
	}
	if endpoint := endpointFor(c, host, port); endpoint != nil {
		if i < 0 || decision.Verdict == Allow {
			decision = ruled(Allow, ruleName(c, "%s", endpoint.Place))
		}
		decision.AllowPrivate = true
		return decision, true
	}
	// A rule names no port, so it would open every service of the host.
	return decision, decision.Verdict != "" && (host != Localhost || decision.Verdict != Allow)
}

func covering(host string) func(charter.NetworkRule) bool {
	address, _ := netip.ParseAddr(host)
	addresses := []netip.Addr{address.Unmap().WithZone("")}
	if host == Localhost {
		addresses = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	return func(rule charter.NetworkRule) bool {
		return slices.ContainsFunc(addresses, rule.Range.Contains) || hostMatches(hostname.FoldLoopback(rule.Hostname), host)
	}
}

func hostMatches(pattern, host string) bool {
	if domain, wild := strings.CutPrefix(pattern, "*"); wild {
		return strings.HasSuffix(host, domain)
	}
	return pattern != "" && pattern == host
}

func endpointFor(c *charter.Charter, host string, port uint16) *charter.Endpoint {
	for i := range c.Endpoints {
		if endpoint := &c.Endpoints[i]; endpoint.Host == host && endpoint.Port == port {
			return endpoint
		}
	}
	return nil
}

// judge applies the defaults. Registries come before agents and secrets, so
// that a stored token does not let a sandbox publish.
func (g Grants) judge(host string, port uint16) Decision {
	isAgents := slices.Contains(g.AgentHosts, Endpoint{host, port})
	if rule := g.remembered(host, port); rule != nil && (!rule.ReadOnly || !isAgents) {
		return Decision{Verdict: Allow, Rule: RuleRememberedPrefix + rule.ID, AllowPrivate: true, ReadOnly: rule.ReadOnly}
	}
	secret, hasSecret := g.SecretHosts[host]
	lists := func(registries func() []Endpoint) bool {
		return registries != nil && slices.Contains(registries(), Endpoint{host, port})
	}
	switch {
	case isAgents:
		return Decision{Verdict: Allow, Rule: RuleAgentPrefix + g.Agent, AllowPrivate: true}
	case host == Localhost:
	case port == httpsPort && slices.Contains(publicRegistries, host):
		return Decision{Verdict: Allow, Rule: RuleRegistries, AllowPrivate: hasSecret, ReadOnly: true}
	case lists(g.ImageRegistries):
		// An image opens no private address merely by naming it.
		return Decision{Verdict: Allow, Rule: RuleRegistries, AllowPrivate: port == httpsPort && hasSecret || lists(g.Registries), ReadOnly: true}
	case g.ImageRegistries == nil && lists(g.Registries):
		return Decision{Verdict: Allow, Rule: RuleRegistries, AllowPrivate: true, ReadOnly: true}
	case port == httpsPort && hasSecret:
		return Decision{Verdict: Allow, Rule: RuleSecretPrefix + secret, AllowPrivate: true}
	}
	isUsersMirror := g.ImageRegistries != nil && host != Localhost && lists(g.Registries)
	return Decision{Verdict: Ask, Rule: RuleUnlisted, Reason: ReasonUnlisted, Grantable: true, AllowPrivate: isUsersMirror}
}

// remembered returns the rule that grants most, if any.
func (g Grants) remembered(host string, port uint16) (widest *api.Rule) {
	for i := range g.Remembered {
		if rule := &g.Remembered[i]; rule.Host == host && rule.Port == port && (widest == nil || widest.ReadOnly && !rule.ReadOnly) {
			widest = rule
		}
	}
	return widest
}

// LocalPorts lists, in order, the granted ports of the host's loopback that no Charter denies.
func (p *Policy) LocalPorts(grants Grants) (ports []uint16) {
	for _, rule := range grants.Remembered {
		if rule.Host == Localhost && !p.ApprovedByOther() {
			ports = append(ports, rule.Port)
		}
	}
	for _, endpoint := range grants.AgentHosts {
		if endpoint.Host == Localhost {
			ports = append(ports, endpoint.Port)
		}
	}
	trusted, _ := p.Widening()
	for _, c := range trusted {
		for i := range c.Endpoints {
			if c.Endpoints[i].Host == Localhost {
				ports = append(ports, c.Endpoints[i].Port)
			}
		}
	}
	slices.Sort(ports)
	return slices.DeleteFunc(slices.Compact(ports), func(port uint16) bool { return p.JudgeHost(Localhost, port, grants).Verdict == Deny })
}

// JudgeOpenNetwork judges running a command whose connections nobody judges.
// Any Charter that would refuse one of them, or a request on one, forbids it.
func (p *Policy) JudgeOpenNetwork() Decision {
	for _, layer := range p.layers {
		if key := restriction(layer); key != "" {
			reason := layer.Charter.Path + " restricts the network, so no command may bypass the proxy"
			return Decision{Verdict: Deny, Rule: ruleName(layer.Charter, "%s", key), Reason: reason}
		}
	}
	return allowedByDefault()
}

// restriction names a key that only the proxy enforces, if the layer has one.
func restriction(layer Layer) string {
	c := layer.Charter
	if c.Network.Default == Deny {
		return "network.default"
	}
	if i := slices.IndexFunc(c.Network.Rules, func(r charter.NetworkRule) bool { return r.Verdict != Allow }); i >= 0 {
		return fmt.Sprintf("network.rule[%d]", i)
	}
	for i := range c.Endpoints {
		e := &c.Endpoints[i]
		if len(e.Allow)+len(e.Deny)+len(e.Binaries)+e.MaxCalls > 0 || e.RPC() || e.Protocol == charter.ProtocolWebSocket {
			return e.Place
		}
	}
	if layer.wantsOther() {
		return "approval.by"
	}
	return ""
}
