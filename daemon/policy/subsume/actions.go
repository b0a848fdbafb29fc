package subsume

import (
	"cmp"
	"slices"
	"strings"

	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
)

// A ruleList is a Charter's word on one tool.
type ruleList struct {
	rules     []placedRule
	otherwise placedRule // the default, or a rule that matches everything
}

type placedRule struct {
	charter.Rule
	index int // in [[policy]], or -1 for the default
}

func checkActions(parent, child Side) *Excess {
	if policy.NeedsEngine(parent.Charter) && sameEngine(parent, child) {
		return cmp.Or(
			unmet(looser, demand{"policy_default", freedom(child.byDefault()) <= freedom(parent.byDefault())}),
			// A rule on a path's absolute form would miss it elsewhere.
			unmet(differs, demand{"host.workdir", child.Workdir == parent.Workdir}))
	}
	work := &effort{}
	for _, tool := range toolsOf(parent, child) {
		ofParent, ofChild := parent.rulesFor(tool, slices.MinFunc), child.rulesFor(tool, slices.MaxFunc)
		if ofParent.sameAs(ofChild) && parent.Workdir == child.Workdir {
			continue
		}
		found := newComparison(tool, ofParent, ofChild, work).run(parent.Workdir, child.Workdir)
		if found != nil && (policy.NeedsEngine(parent.Charter) || policy.NeedsEngine(child.Charter)) {
			return excess("policy_engine", "cannot be compared: CEL, inline Rego or a bundle pinned by digest must be the same in both")
		}
		if found != nil {
			return found
		}
	}
	return nil
}

func sameEngine(parent, child Side) bool {
	switch {
	case parent.Bundle.Ref != "" || child.Bundle.Ref != "":
		return child.Bundle == parent.Bundle && strings.Contains(parent.Bundle.Ref, "@sha256:")
	case parent.Engine != child.Engine:
		return false
	case parent.Engine == charter.EngineCEL:
		return slices.Equal(parent.CEL, child.CEL)
	default:
		return parent.Rego == child.Rego && parent.Rego.File == ""
	}
}

func (s Side) byDefault() charter.Verdict {
	if s.Has("policy_default") {
		return s.PolicyDefault
	}
	return cmp.Or(s.Unmatched, charter.Allow)
}

// toolsOf lists those that are judged in a way of their own or that a rule names, and one for all the rest.
func toolsOf(sides ...Side) []string {
	tools := []string{charter.ToolShell, "file.read", "file.write", "python"}
	for _, side := range sides {
		for _, rule := range side.Policy {
			if !slices.Contains(tools, rule.Tool) && rule.Tool != charter.ToolAny {
				tools = append(tools, rule.Tool)
			}
		}
	}
	return append(tools, unnamed)
}

// rulesFor stands one verdict in for an engine: the one that extreme picks of all that it might give.
func (s Side) rulesFor(tool string, extreme func([]charter.Verdict, func(a, b charter.Verdict) int) charter.Verdict) ruleList {
	list := ruleList{otherwise: placedRule{charter.Rule{Verdict: s.byDefault()}, -1}}
	if policy.NeedsEngine(s.Charter) {
		list.otherwise.Verdict = extreme(s.possibleVerdicts(), func(a, b charter.Verdict) int { return freedom(a) - freedom(b) })
		return list
	}
	matchesAll := func(glob string) bool { return strings.Trim(glob, "*") == "" }
	for i, rule := range s.Policy {
		if rule.Tool != tool && rule.Tool != charter.ToolAny {
			continue
		}
		if matchesAll(rule.MatchArgv) {
			if rule.MatchArgv = ""; matchesAll(rule.Match) {
				list.otherwise = placedRule{rule, i}
				break
			}
		}
		list.rules = append(list.rules, placedRule{rule, i})
	}
	return list
}

func (s Side) possibleVerdicts() []charter.Verdict {
	verdicts := []charter.Verdict{charter.Deny, s.byDefault()} // an error denies
	if s.Engine != charter.EngineCEL || s.Bundle.Ref != "" {
		return append(verdicts, charter.Allow)
	}
	for _, rule := range s.CEL {
		verdicts = append(verdicts, rule.Verdict)
	}
	return verdicts
}

func (l ruleList) sameAs(other ruleList) bool {
	return l.otherwise.Verdict == other.otherwise.Verdict && slices.EqualFunc(l.rules, other.rules, func(a, b placedRule) bool {
		return a.Match == b.Match && a.MatchArgv == b.MatchArgv && a.Verdict == b.Verdict
	})
}

func (l ruleList) always(verdict charter.Verdict) bool {
	return l.otherwise.Verdict == verdict && !slices.ContainsFunc(l.rules, func(rule placedRule) bool { return rule.Verdict != verdict })
}
