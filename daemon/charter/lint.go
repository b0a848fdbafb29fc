package charter

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/hostname"
)

// Lint returns what validate says about a Charter without reading any other file, in the order of its lines.
// A message continues the name of its field.
func Lint(c *Charter) []api.Finding {
	l := &linter{c, document{lines: c.document().lines, remarks: slices.Clone(c.document().remarks)}}
	l.host()
	l.capabilities()
	l.engines()
	l.rules()
	l.network()
	l.binaries()
	l.inertKeys()
	slices.SortStableFunc(l.notes.remarks, func(a, b api.Finding) int { return cmp.Compare(a.Line, b.Line) })
	return l.notes.remarks
}

type linter struct {
	*Charter
	notes document
}

func (l *linter) fail(place, message, fix string) {
	l.notes.remark(api.SeverityError, place, message, fix)
}

func (l *linter) warn(place, message, fix string) {
	l.notes.remark(api.SeverityWarn, place, message, fix)
}

func (l *linter) host() {
	if l.Host.Image == "" {
		l.warn("host.image", "names no image, so the sandbox sees this host's programs",
			fmt.Sprintf("name an image, or write image = %q to say that the host's view is meant", stockImages[0]))
	}
	if len(l.Host.Command) > 0 && strings.TrimSpace(l.Host.Command[0]) == "" {
		l.fail("host.command[0]", "is empty", "name a program, or remove the key")
	}
	if l.Network.strict() && !l.Host.ReadOnly {
		l.warn("host.read_only", "is not set, so the root stays writable beside strict egress", "set host.read_only = true")
	}
}

func (l *linter) capabilities() {
	known := []string{"python", "node", "browser"}
	for i, capability := range l.Capabilities {
		if place := elementOf("capabilities", i); !slices.Contains(known, capability) {
			l.fail(place, fmt.Sprintf("names the unknown capability %.80q", capability), suggestChoice(capability, known))
		} else if slices.Contains(l.Capabilities[:i], capability) {
			l.warn(place, "is a duplicate of an earlier capability", "remove it")
		}
	}
}

func (l *linter) engines() {
	for _, section := range []struct {
		place, engine string
		filled        bool
	}{{"policy", EngineBuiltin, len(l.Policy) > 0}, {"cel", EngineCEL, len(l.CEL) > 0}, {"rego", EngineRego, l.Rego.Module+l.Rego.File != ""}} {
		switch used := l.uses(section.engine); {
		case used && !section.filled:
			l.warn(section.place, "has no rules, so every action gets the default verdict", "add a rule, or start from `runeward policy scaffold`")
		case !used && section.filled && l.Bundle.Ref != "":
			l.warn(section.place, "is ignored, because policy_bundle decides", "remove one of the two")
		case !used && section.filled:
			l.warn(section.place, "is ignored, because policy_engine is "+l.Engine, fmt.Sprintf("set policy_engine = %q, or remove it", section.engine))
		}
	}
	if l.Bundle.Ref == "" && l.Has("policy_bundle") {
		l.warn("policy_bundle", "is ignored, because it has no ref", "set ref, or remove the section")
	} else if l.Bundle.SkipVerify {
		l.warn("policy_bundle.insecure_skip_verify", "lets the registry choose the policy", "remove it, and set verify_key")
	}
}

// rules reports a rule only if a single earlier one takes all that it matches.
func (l *linter) rules() {
	covers := func(wide, narrow string) bool { return wide == narrow || strings.Trim(wide, "*") == "" }
	for i, rule := range l.Policy {
		earlier := slices.IndexFunc(l.Policy[:i], func(first Rule) bool {
			// A glob over the program needs a program, which an action may lack.
			return (first.Tool == rule.Tool || first.Tool == ToolAny) && covers(first.Match, rule.Match) &&
				(first.MatchArgv == "" || first.MatchArgv == rule.MatchArgv)
		})
		if earlier < 0 {
			continue
		}
		report, first := l.warn, l.Policy[earlier]
		if covers(first.Match, "*") && first.MatchArgv == "" {
			report = l.fail
		}
		report(elementOf("policy", i), fmt.Sprintf("is unreachable: policy[%d] matches all that it does", earlier), "move it above that rule, or remove it")
	}
}

func (l *linter) network() {
	rules := l.Network.Rules
	for i, rule := range rules {
		if earlier := slices.IndexFunc(rules[:i], rule.within); earlier >= 0 {
			l.warn(elementOf("network.rule", i), fmt.Sprintf("is shadowed: network.rule[%d] matches all that it does", earlier),
				"move it above that rule, or remove it")
		}
	}
	opens := slices.ContainsFunc(rules, func(rule NetworkRule) bool { return rule.Verdict != Deny })
	if l.Network.Default == Deny && !opens && len(l.Endpoints) == 0 {
		l.warn("network.default", "is deny and no rule allows a host, so nothing can be reached", "add a rule for each host that is needed")
	}
}

func (r NetworkRule) within(wide NetworkRule) bool {
	address, _ := netip.ParseAddr(r.Hostname)
	domain, wild := strings.CutPrefix(wide.Hostname, "*.")
	name := hostname.FoldLoopback(r.Hostname)
	named := name == "" || name == hostname.FoldLoopback(wide.Hostname) || wild && strings.HasSuffix(name, "."+domain) || wide.Range.Contains(address)
	ranged := r.CIDR == "" || wide.Range.Contains(r.Range.Addr()) && wide.Range.Bits() <= r.Range.Bits()
	return named && ranged
}

func (l *linter) binaries() {
	const interpreters = "sh bash dash ash ksh zsh fish busybox env python pypy node nodejs deno bun ruby perl php lua java"
	for _, endpoint := range l.Endpoints {
		place := endpoint.Place + ".binaries"
		if len(endpoint.Binaries) > 0 && !l.Network.strict() {
			l.fail(place, "needs strict egress", `set network.default = "deny" and network.enforce = "strict"`)
		}
		for i, binary := range endpoint.Binaries {
			if slices.Contains(strings.Fields(interpreters), strings.TrimRight(path.Base(binary), "0123456789.")) {
				l.warn(elementOf(place, i), "is an interpreter, so any script that it runs may connect", "name a program that does one job")
			}
		}
	}
}

func (l *linter) inertKeys() {
	for _, key := range []struct {
		place string
		set   bool
		why   string
	}{
		{"packages", len(l.Packages) > 0, "nothing is installed at run time"},
		{"prompt", l.Prompt != Prompt{}, "it is only printed"},
		{"host.name", l.Host.Name != "", "it is only a label"},
		{"host.command", len(l.Host.Command) > 0 && l.Host.OnlySleeps(), "a sandbox needs no process to keep it alive"},
		{"host.seccomp", l.Host.Seccomp == Unconfined, "the sandbox's own filter always applies"},
		{"host.apparmor", l.Host.AppArmor == Unconfined, "a Charter can only add confinement"},
		{"chronicle.sink", l.Chronicle.Sink != "", "sinks are settings of the daemon"},
		{"schedule", l.Schedule.SelfService, "this version has no schedules"},
		{"cohort", l.Cohort.Replicas > 1 || len(l.Cohort.TaskBoard) > 0, "this version has no cohorts"},
		{"ide", l.IDE.Enabled, "this version serves no editor"},
		{"network.enforce", l.Network.Enforce != "" && !l.Network.namesStrict(), "enforcement is always strict"},
	} {
		if key.set {
			l.warn(key.place, "has no effect: "+key.why, "remove it")
		}
	}
}
