package charter

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/runeward/runeward/daemon/hostname"
)

var tools = []string{
	ToolAny, ToolShell, ToolTerminal, "python", "node", "browser",
	"file.read", "file.write", "file.edit", "citadel", "schedule", "net",
}

// checkValues refuses bad values and puts the others in their normal form.
func (d *document) checkValues(c *Charter) error {
	err := cmp.Or(d.checkVerdict("policy_default", &c.PolicyDefault, Allow, Deny), d.checkHost(c))
	if err == nil && d.has("network.default") {
		err = d.checkVerdict("network.default", &c.Network.Default, Allow, Deny)
	}
	for i := 0; err == nil && i < len(c.Network.Rules); i++ {
		err = d.checkNetworkRule(fmt.Sprintf("network.rule[%d]", i), &c.Network.Rules[i])
	}
	for i := 0; err == nil && i < len(c.Policy); i++ {
		err = d.checkRule(fmt.Sprintf("policy[%d]", i), &c.Policy[i])
	}
	for i := 0; err == nil && i < len(c.Changes); i++ {
		err = d.checkChangeRule(fmt.Sprintf("change[%d]", i), &c.Changes[i])
	}
	return cmp.Or(err, checkChoice(d, "approval.by", &c.Approval.By, ByOwner, ByOther), d.checkSecrets(c), d.checkEndpoints(c),
		d.checkEngines(c), d.checkSandbox(c), d.checkFeatures(c))
}

func (d *document) checkVerdict(place string, verdict *Verdict, choices ...Verdict) error {
	return checkChoice(d, place, verdict, choices...)
}

// checkChoice accepts a choice in any case.
func checkChoice[Word ~string](d *document, place string, word *Word, choices ...Word) error {
	written := *word
	if *word = Word(strings.ToLower(string(written))); slices.Contains(choices, *word) {
		return nil
	}
	return d.badChoice(place, string(written), fmt.Sprintf("%q", choices))
}

func (d *document) badChoice(place, value, choices string) error {
	if !d.has(place) {
		return d.invalid(place, "is missing").WithFix("set it to one of %s", choices)
	}
	return d.invalid(place, "cannot be %.80q", value).WithFix("use one of %s", choices)
}

func (d *document) checkPath(place, value string) error {
	const maxPathBytes = 1024
	if len(value) > maxPathBytes || strings.ContainsFunc(value, unicode.IsControl) {
		return d.invalid(place, "is not a usable path").WithFix("use at most %d bytes and no control characters", maxPathBytes)
	}
	return nil
}

func (d *document) checkRule(place string, rule *Rule) error {
	// A rule for a misspelt tool would refuse nothing.
	if !slices.Contains(tools, rule.Tool) {
		return d.badChoice(place+".tool", rule.Tool, fmt.Sprintf("%q", tools))
	}
	if max(len(rule.Match), len(rule.MatchArgv)) > MaxGlobBytes {
		return d.invalid(place, "has a pattern of more than %d bytes", MaxGlobBytes).WithFix("shorten it with *")
	}
	// Text pasted from a web page looks right but would match no command.
	if strings.ContainsRune(rule.Match+rule.MatchArgv, '\u00a0') {
		return d.invalid(place, "has a no-break space in its pattern").WithFix("retype its spaces, or write ?? to match one")
	}
	return d.checkVerdict(place+".verdict", &rule.Verdict, Allow, Deny, Ask)
}

func (d *document) checkNetworkRule(place string, rule *NetworkRule) error {
	if rule.Hostname == "" && rule.CIDR == "" {
		return d.invalid(place, "names no destination").WithFix("give it a hostname or a cidr")
	}
	if rule.Hostname != "" {
		pattern, ok := normalPattern(rule.Hostname)
		if !ok {
			return d.invalid(place+".hostname", "%.80q is not a host name", rule.Hostname).
				WithFix("write one name per rule, such as example.com or *.example.com, with no scheme or port")
		}
		rule.Hostname = pattern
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
	if !d.has(place + ".verdict") {
		rule.Verdict = Deny
	}
	return d.checkVerdict(place+".verdict", &rule.Verdict, Allow, Deny, Ask)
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

// checkEach stops at the first table of a list that check refuses.
func checkEach[Table any](list string, tables []Table, check func(place string, table *Table) error) error {
	for i := range tables {
		if err := check(elementOf(list, i), &tables[i]); err != nil {
			return err
		}
	}
	return nil
}

func elementOf(list string, index int) string { return list + "[" + strconv.Itoa(index) + "]" }

// checkChoiceOr is checkChoice for a key that has a default, which is the first choice.
func checkChoiceOr[Word ~string](d *document, place string, word *Word, choices ...Word) error {
	*word = cmp.Or(*word, choices[0])
	return checkChoice(d, place, word, choices...)
}
