package policy

import (
	"cmp"
	"slices"

	"github.com/runeward/runeward/daemon/charter"
)

// maxMatchSteps bounds the product of the rules' size and the commands' size.
const maxMatchSteps = 1 << 28

// A ruleSet is one Charter's rules for one tool.
type ruleSet struct {
	rules     []rule
	otherwise Decision // by the default, or by a rule that matches everything
	cost      int      // steps for each byte judged, at worst
}

type rule struct {
	action, program glob
	decision        Decision
}

func newRuleSet(c *charter.Charter, tool string) ruleSet {
	set := ruleSet{otherwise: allowedByDefault()}
	if c.PolicyDefault == Deny {
		set.otherwise = ruled(Deny, ruleName(c, "policy_default"))
	}
	for i, written := range c.Policy {
		if written.Tool != tool && written.Tool != charter.ToolAny {
			continue
		}
		decision := ruled(written.Verdict, ruleName(c, "policy[%d]", i))
		decision.Reason = cmp.Or(written.Reason, decision.Reason)
		r := rule{newGlob(cmp.Or(written.Match, "*")), newGlob(cmp.Or(written.MatchArgv, "*")), decision}
		if r.action.matchesAll() && r.program.matchesAll() {
			set.otherwise = decision
			break
		}
		set.rules = append(set.rules, r)
		set.cost += 1 + (len(written.Match)+len(written.MatchArgv))/wordBits
	}
	return set
}

func (s ruleSet) canRefuse() bool {
	return s.otherwise.Verdict != Allow ||
		slices.ContainsFunc(s.rules, func(r rule) bool { return r.decision.Verdict != Allow })
}

func (s ruleSet) judge(c command) Decision {
	for _, r := range s.rules {
		if slices.ContainsFunc(c.programs, r.program.matches) && r.action.matches(c.action) {
			return r.decision
		}
	}
	if c.incidental {
		return allowedByDefault()
	}
	return s.otherwise
}

// JudgeCommand judges argv, and every command that it visibly starts, as the tool "shell".
func (p *Policy) JudgeCommand(argv []string) Decision {
	if len(p.shell) == 0 {
		return allowedByDefault()
	}
	commands, err := commandsOf(argv)
	if err != nil {
		return cannotJudge(err)
	}
	return judgeAll(p.shell, commands)
}

// JudgeTerminal judges opening an interactive shell. It never asks.
func (p *Policy) JudgeTerminal() Decision {
	decision := judgeAll(p.terminal, []command{{action: "attach", programs: []string{"attach"}}})
	if decision.Verdict == Ask {
		decision.Verdict = Deny
	}
	return decision
}

func judgeAll(sets []ruleSet, commands []command) Decision {
	decision, steps := allowedByDefault(), 0
	for _, set := range sets {
		for _, c := range commands {
			if steps += set.cost * c.size(); steps > maxMatchSteps {
				return cannotJudge(errTooLarge)
			}
			if decision = stricter(decision, set.judge(c)); decision.Verdict == Deny {
				return decision
			}
		}
	}
	return decision
}

func cannotJudge(err error) Decision {
	return Decision{Verdict: Deny, Rule: RuleError, Reason: "the shell rules cannot judge this command: " + err.Error()}
}
