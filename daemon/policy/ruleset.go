package policy

import (
	"cmp"
	"slices"

	"github.com/runeward/runeward/daemon/charter"
)

// maxMatchSteps bounds the product of the rules' size and the commands' size.
const maxMatchSteps = 1 << 28

// A ruleSet is one Charter's [[policy]], ready to match.
type ruleSet struct {
	rules        []rule
	index        ruleIndex
	refusesShell bool
}

type rule struct {
	tool            string
	action, program glob
	cost            int // steps for each byte judged, at worst
	outcome         Outcome
}

func newRuleSet(c *charter.Charter) *ruleSet {
	set := &ruleSet{refusesShell: c.PolicyDefault == Deny}
	for i, written := range c.Policy {
		r := rule{
			tool: written.Tool, action: newGlob(cmp.Or(written.Match, "*")), program: newGlob(cmp.Or(written.MatchArgv, "*")),
			cost: 1 + (len(written.Match)+len(written.MatchArgv))/wordBits,
		}
		r.outcome = Outcome{Verdict: written.Verdict, Reason: written.Reason, Index: i, CatchAll: r.action.matchesAll() && r.program.matchesAll()}
		set.rules = append(set.rules, r)
	}
	for _, r := range slices.Backward(set.rules) {
		if r.covers(charter.ToolShell) {
			set.refusesShell = r.outcome.Verdict != Allow || set.refusesShell && !r.outcome.CatchAll
		}
	}
	set.index = newRuleIndex(set.rules)
	return set
}

func (r *rule) covers(tool string) bool { return r.tool == tool || r.tool == charter.ToolAny }

// outcomes has the first matching rule for each form of each command.
func (s *ruleSet) outcomes(tool string, commands []command) ([]Outcome, error) {
	outcomes, steps := make([]Outcome, 0, len(commands)), 0
	for _, c := range commands {
		for form := range c.forms {
			found, size := Outcome{}, c.size()
			for i := range s.index.candidates(form, c.programs) {
				r := &s.rules[i]
				if !r.covers(tool) {
					continue
				}
				if steps += r.cost * size; steps > maxMatchSteps {
					return nil, errTooLarge
				}
				if r.action.matches(form) && (r.program.matchesAll() || slices.ContainsFunc(c.programs, r.program.matches)) {
					found = r.outcome
					break
				}
			}
			outcomes = append(outcomes, found)
		}
	}
	return outcomes, nil
}
