package policy

import (
	"cmp"

	"github.com/runeward/runeward/daemon/charter"
)

// Explanation is a decision and how it came about.
type Explanation struct {
	Decision
	Matched *MatchedRule // nil if no rule decided
	// Trace lists the deciding Charter's rules up to the one that decided. If
	// none did, it lists every rule. A bundle's are not listed.
	Trace []Step
}

// MatchedRule is the rule that decided. A CEL rule's Match is its expression, and Rego's is its query.
type MatchedRule struct {
	Tool      string  `json:"tool"`
	Match     string  `json:"match"`
	MatchArgv string  `json:"match_argv"`
	Verdict   Verdict `json:"verdict"`
	Reason    string  `json:"reason"`
}

// Step is one rule that was tried.
type Step struct {
	Index     int     `json:"index"` // from 1
	Engine    string  `json:"engine"`
	Matched   bool    `json:"matched"`
	Tool      string  `json:"tool,omitempty"`
	Match     string  `json:"match,omitempty"`
	MatchArgv string  `json:"match_argv,omitempty"`
	Expr      string  `json:"expr,omitempty"`
	Query     string  `json:"query,omitempty"`
	Verdict   Verdict `json:"verdict,omitempty"`
}

// Explain gives the verdict that [Policy.Judge] gives, with the rules that led to it.
func (p *Policy) Explain(action Action) Explanation {
	found := p.judgeAction(p.layers, action)
	if found.Rule == RuleError && action.Tool == charter.ToolShell && !p.JudgesExecs() {
		found = finding{Decision: allowedByDefault()} // Judge does not read what no rule could refuse
	}
	explanation := Explanation{Decision: found.Decision, Trace: []Step{}}
	if found.charter == nil {
		for _, layer := range p.layers {
			explanation.Trace = append(explanation.Trace, stepsOf(layer.Charter)...)
		}
		return explanation
	}
	if steps := stepsOf(found.charter); found.index >= 0 && found.index < len(steps) {
		hit := &steps[found.index]
		hit.Matched, explanation.Trace = true, steps[:found.index+1]
		explanation.Matched = &MatchedRule{
			Tool: hit.Tool, Match: cmp.Or(hit.Match, hit.Expr, hit.Query), MatchArgv: hit.MatchArgv,
			Verdict: cmp.Or(hit.Verdict, found.Verdict), Reason: found.Reason,
		}
	}
	return explanation
}

func stepsOf(c *charter.Charter) (steps []Step) {
	switch {
	case c.Bundle.Ref != "":
	case c.Engine == charter.EngineRego:
		steps = []Step{{Index: 1, Engine: c.Engine, Query: c.Rego.Query}}
	case c.Engine == charter.EngineCEL:
		for i, rule := range c.CEL {
			steps = append(steps, Step{Index: i + 1, Engine: c.Engine, Expr: rule.Expr, Verdict: cmp.Or(rule.Verdict, Allow)})
		}
	default:
		for i, rule := range c.Policy {
			steps = append(steps, Step{
				Index: i + 1, Engine: charter.EngineBuiltin, Tool: rule.Tool, Match: rule.Match, MatchArgv: rule.MatchArgv, Verdict: rule.Verdict,
			})
		}
	}
	return steps
}
