package policy

import (
	"cmp"
	"errors"
	"slices"

	"github.com/runeward/runeward/daemon/charter"
)

// Outcome is what one Charter's rules make of one action string.
type Outcome struct {
	Verdict Verdict // empty if no rule matches
	Reason  string
	Index   int // of the rule; Rego has only one
	// CatchAll marks a rule that takes whatever is left, and so counts as a default.
	CatchAll bool
}

func (o Outcome) explicit() bool { return o.Verdict != "" && !o.CatchAll }

// or returns the outcome for an action that has another spelling: that of the first rule to match either.
func (o Outcome) or(alias Outcome) Outcome {
	switch {
	case !alias.explicit():
		return o
	case o.Verdict == "" || alias.Index < o.Index:
		return alias
	case alias.Index == o.Index && (o.CatchAll || strictness(Decision{Verdict: alias.Verdict}) > strictness(Decision{Verdict: o.Verdict})):
		return alias
	default:
		return o
	}
}

// Engine evaluates a Charter's CEL, Rego or bundle, outside this process.
type Engine interface {
	// Evaluate returns an outcome for each action string.
	Evaluate(tool string, actions []string) ([]Outcome, error)
}

// NeedsEngine reports whether a Charter's actions are judged by an [Engine], and not by its [[policy]].
func NeedsEngine(c *charter.Charter) bool {
	return c.Bundle.Ref != "" || cmp.Or(c.Engine, charter.EngineBuiltin) != charter.EngineBuiltin
}

// A finding is a decision, and the rule of a Charter that made it, if one did.
type finding struct {
	Decision
	charter *charter.Charter
	index   int
}

func (p *Policy) judge(layers []Layer, tool string, commands []command) finding {
	worst := finding{Decision: allowedByDefault()}
	var settled []bool // by a layer that may widen
	if p.deniesUnmatched {
		settled = make([]bool, len(commands))
	}
	for _, layer := range layers {
		outcomes, err := layer.outcomes(tool, commands)
		if err != nil {
			return finding{Decision: cannotJudge(err)}
		}
		named := p.namedBy != nil && layer.widens() && layer.Charter.Digest == p.namedBy.Digest
		for i, c := range commands {
			if settled != nil && layer.widens() && (named || outcomes[i].Verdict != "" || layer.Charter.Has("policy_default")) {
				settled[i] = true
			}
			if found := layer.find(outcomes[i], c.incidental || named); strictness(found.Decision) > strictness(worst.Decision) {
				worst = found
			}
			if worst.Verdict == Deny {
				return worst
			}
		}
	}
	for i := range settled {
		if !settled[i] && !commands[i].incidental {
			return finding{Decision: Decision{Verdict: Deny, Rule: DefaultVariable, Reason: reasonUnmatched}}
		}
	}
	return worst
}

func (l Layer) find(outcome Outcome, incidental bool) finding {
	c := l.Charter
	switch {
	case incidental && !outcome.explicit(), outcome.Verdict == "" && c.PolicyDefault != Deny:
		return finding{Decision: allowedByDefault()}
	case outcome.Verdict == "":
		return finding{Decision: ruled(Deny, ruleName(c, "policy_default"))}
	}
	var name string
	switch {
	case c.Bundle.Ref != "":
		name = ruleName(c, "policy_bundle")
	case c.Engine == charter.EngineRego:
		name = ruleName(c, "rego")
	case c.Engine == charter.EngineCEL:
		name = ruleName(c, "cel[%d]", outcome.Index)
	default:
		name = ruleName(c, "policy[%d]", outcome.Index)
	}
	decision := ruled(outcome.Verdict, name)
	decision.Reason = cmp.Or(outcome.Reason, decision.Reason)
	return finding{decision, c, outcome.Index}
}

// outcomes has one for each command.
func (l Layer) outcomes(tool string, commands []command) (outcomes []Outcome, err error) {
	if NeedsEngine(l.Charter) {
		outcomes, err = l.evaluate(tool, commands)
	} else {
		outcomes, err = l.rules.outcomes(tool, commands)
	}
	if err != nil {
		return nil, err
	}
	next := 0
	for i, c := range commands {
		outcomes[i] = outcomes[next]
		if next++; c.alias != "" {
			outcomes[i] = outcomes[i].or(outcomes[next])
			next++
		}
	}
	return outcomes[:len(commands)], nil
}

func (l Layer) evaluate(tool string, commands []command) ([]Outcome, error) {
	if l.Engine == nil {
		return nil, errors.New("the Charter's policy engine is not loaded")
	}
	var actions []string
	for _, c := range commands {
		actions = slices.AppendSeq(actions, c.forms)
	}
	outcomes, err := l.Engine.Evaluate(tool, actions)
	unsound := func(o Outcome) bool { return !slices.Contains([]Verdict{"", Allow, Ask, Deny}, o.Verdict) }
	if err == nil && (len(outcomes) != len(actions) || slices.ContainsFunc(outcomes, unsound)) {
		err = errors.New("the policy engine's answer is malformed")
	}
	return outcomes, err
}

func cannotJudge(err error) Decision {
	return Decision{Verdict: Deny, Rule: RuleError, Reason: "the rules cannot judge this action: " + err.Error()}
}
