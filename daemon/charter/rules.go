package charter

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/hostname"
)

// A slip in a rule fails the load if it could let more pass. One that can only
// let less pass, such as a rule that allows and matches nothing, is left to Lint.

var tools = []string{
	ToolAny, ToolShell, ToolTerminal, "python", "node", "browser",
	"file.read", "file.write", "file.edit", "citadel", "schedule", "net",
}

func (d *document) checkRule(place string, rule *Rule) error {
	badVerdict := d.checkVerdict(place+".verdict", &rule.Verdict, Allow, Deny, Ask)
	if !slices.Contains(tools, rule.Tool) {
		if rule.Verdict != Allow {
			return badChoice(d, place+".tool", rule.Tool, tools)
		}
		d.remark(api.SeverityError, place+".tool", fmt.Sprintf("is %.80q, which matches no call", rule.Tool), suggestChoice(rule.Tool, tools))
	}
	if max(len(rule.Match), len(rule.MatchArgv)) > MaxGlobBytes {
		return d.invalid(place, "has a pattern of more than %d bytes", MaxGlobBytes).WithFix("shorten it with *")
	}
	// Text pasted from a web page looks right but would match no command.
	if strings.ContainsRune(rule.Match+rule.MatchArgv, '\u00a0') {
		return d.invalid(place, "has a no-break space in its pattern").WithFix("retype its spaces, or write ?? to match one")
	}
	return badVerdict
}

func (d *document) checkNetwork(network *Network) (err error) {
	if d.has("network.default") {
		err = d.checkVerdict("network.default", &network.Default, Allow, Deny)
	}
	return cmp.Or(err, checkEach("network.rule", network.Rules, d.checkNetworkRule))
}

func (d *document) checkNetworkRule(place string, rule *NetworkRule) error {
	if written := rule.Verdict; d.checkVerdict(place+".verdict", &rule.Verdict, Allow, Deny, Ask) != nil {
		if rule.Verdict = Deny; written != "" {
			d.remark(api.SeverityError, place+".verdict", fmt.Sprintf("cannot be %.80q, so the rule denies", written),
				suggestChoice(written, []Verdict{Allow, Deny, Ask}))
		}
	}
	rule.Hostname, rule.CIDR = strings.TrimSpace(rule.Hostname), strings.TrimSpace(rule.CIDR)
	if rule.Hostname == "" && rule.CIDR == "" {
		return d.invalid(place, "names no destination").WithFix("give it a hostname or a cidr")
	}
	if rule.CIDR != "" {
		prefix, err := netip.ParsePrefix(rule.CIDR)
		// Destinations are judged as plain IPv4, so a mapped range would never match.
		if err != nil || prefix.Addr().Is4In6() {
			return d.invalid(place+".cidr", "%.80q is not an address range", rule.CIDR).
				WithFix("write it as 192.0.2.0/24, 192.0.2.7/32 or 2001:db8::/32")
		}
		rule.Range = prefix.Masked()
	}
	return d.checkHostname(place+".hostname", rule)
}

func (d *document) checkHostname(place string, rule *NetworkRule) error {
	const fix = "write one name per rule, such as example.com or *.example.com, with no scheme or port"
	pattern, ok := normalPattern(rule.Hostname)
	switch {
	case rule.Hostname == "":
	case ok:
		rule.Hostname = pattern
	case rule.Verdict == Allow && len(rule.Hostname) <= MaxGlobBytes && strings.ContainsAny(rule.Hostname, ", "):
		// No name holds either character.
		d.remark(api.SeverityError, place, "holds a comma or a space, so it matches no host", fix)
	default:
		return d.invalid(place, "%.80q is not a host name", rule.Hostname).WithFix(fix)
	}
	return nil
}

func normalPattern(pattern string) (string, bool) {
	domain, wild := strings.CutPrefix(pattern, "*.")
	name, err := hostname.Normalize(domain)
	if err != nil || !wild {
		return name, err == nil
	}
	_, notAddress := netip.ParseAddr(name)
	return "*." + name, notAddress != nil
}
