// Package policy judges actions, connections and changes by Charters.
//
// Each layer is judged alone and the strictest verdict stands. An untrusted
// layer can only narrow the defaults. What cannot be judged is denied.
package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/runeward/runeward/daemon/charter"
)

// Verdict is what a policy decides.
type Verdict = charter.Verdict

// Verdicts.
const (
	Allow = charter.Allow
	Ask   = charter.Ask
	Deny  = charter.Deny
)

// Names of the rules that no Charter holds. A Charter's own are CHARTER:KEY,
// such as ci:policy[2] or ci:network.default.
const (
	RuleDefault          = "default"
	RuleRegistries       = "package-registries"
	RuleUnlisted         = "no-rule-lets-it-pass"
	RuleError            = "policy-error"
	RuleRememberedPrefix = "remembered-" // followed by the rule's id
	RuleAgentPrefix      = "agent-"      // followed by the agent's name
	RuleSecretPrefix     = "secret-"     // followed by the secret's name
)

// Reasons of a Charter's rules that give none.
const (
	ReasonDenied   = "denied by policy"
	ReasonApproval = "approval required"
)

// Decision is a verdict and its grounds.
type Decision struct {
	Verdict      Verdict
	Rule, Reason string
	// AllowPrivate lets the host be, or resolve to, a loopback or private address.
	AllowPrivate bool
	// Grantable says that a remembered rule would let the connection pass.
	Grantable bool
	// ReadOnly says that a request which is not a read asks, though the connection passes.
	ReadOnly bool
	// Endpoints are those of every layer for a connection's host and port.
	Endpoints []Bound
}

// Layer is one Charter that applies. A layer with no Charter is skipped.
type Layer struct {
	Charter *charter.Charter
	Trusted bool
	// Ceiling marks the administrator's Charter. Like an untrusted one it only narrows.
	Ceiling bool
	// Engine is for a Charter that [NeedsEngine]. Without it, the layer denies every action.
	Engine Engine

	rules    *ruleSet
	ancestor bool
}

// NewLayer compiles a Charter's rules, once for every policy that the layer joins.
func NewLayer(c *charter.Charter) Layer { return Layer{Charter: c, rules: newRuleSet(c)} }

func (l Layer) widens() bool { return l.Trusted && !l.Ceiling }

// Policy is immutable and safe for concurrent use.
type Policy struct {
	layers          []Layer
	ancestors       []Layer // these judge actions alone
	shell           []Layer // those of both that could refuse a command
	workdir         string
	deniesUnmatched bool
	namedBy         *charter.Charter // its default does not apply
}

// New combines layers. With none, the defaults apply.
func New(layers ...Layer) *Policy {
	p := &Policy{workdir: charter.DefaultWorkdir}
	for _, layer := range layers {
		if layer.Charter == nil {
			continue
		}
		if layer.rules == nil {
			layer.rules = newRuleSet(layer.Charter)
		}
		p.layers = append(p.layers, layer)
		if layer.rules.refusesShell || NeedsEngine(layer.Charter) {
			p.shell = append(p.shell, layer)
		}
	}
	return p
}

// Beneath returns the policy of a child, whose ancestors' action rules narrow its own.
func (p *Policy) Beneath(ancestors ...Layer) *Policy {
	if len(ancestors) == 0 {
		return p
	}
	for i := range ancestors {
		ancestors[i].Trusted, ancestors[i].ancestor = false, true
	}
	changed, above := *p, New(ancestors...)
	changed.ancestors, changed.shell = above.layers, slices.Concat(p.shell, above.shell)
	return &changed
}

// In returns the policy for a sandbox whose file tools work in workdir.
func (p *Policy) In(workdir string) *Policy {
	changed := *p
	changed.workdir = cmp.Or(workdir, p.workdir)
	return &changed
}

// Widening returns the Charters that may widen, and those that would if they were trusted.
func (p *Policy) Widening() (trusted, untrusted []*charter.Charter) {
	for _, layer := range p.layers {
		if layer.widens() {
			trusted = append(trusted, layer.Charter)
		} else if !layer.Ceiling {
			untrusted = append(untrusted, layer.Charter)
		}
	}
	return trusted, untrusted
}

// ApprovedByOther reports whether only an administrator who is not the owner may approve.
func (p *Policy) ApprovedByOther() bool { return slices.ContainsFunc(p.layers, Layer.wantsOther) }

func (l Layer) wantsOther() bool { return l.Charter != nil && l.Charter.Approval.By == charter.ByOther }

func allowedByDefault() Decision { return Decision{Verdict: Allow, Rule: RuleDefault} }

func ruled(verdict Verdict, rule string) Decision {
	decision := Decision{Verdict: verdict, Rule: rule}
	switch verdict {
	case Deny:
		decision.Reason = ReasonDenied
	case Ask:
		decision.Reason = ReasonApproval
	}
	return decision
}

// stricter returns the stricter decision; of equals, the first that a rule made.
func stricter(a, b Decision) Decision {
	if strictness(b) > strictness(a) {
		return b
	}
	return a
}

func strictness(d Decision) int {
	switch {
	case d.Verdict == Deny:
		return 3
	case d.Verdict == Ask:
		return 2
	case d.Rule != RuleDefault:
		return 1
	default:
		return 0
	}
}

func ruleName(c *charter.Charter, key string, args ...any) string {
	return cmp.Or(c.Name, "charter") + ":" + fmt.Sprintf(key, args...)
}
