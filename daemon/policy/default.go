package policy

import (
	"strings"

	"github.com/runeward/runeward/client/api"
)

// DefaultVariable holds the verdict on actions that no trusted Charter has a rule or a policy_default for.
const DefaultVariable = "RUNEWARD_POLICY_DEFAULT"

const reasonUnmatched = "no trusted Charter allows it, and " + DefaultVariable + " is deny"

// ParseDefault returns the strictest of the values that [DefaultVariable] has in several environments.
func ParseDefault(values ...string) (Verdict, error) {
	strictest := Allow
	for _, value := range values {
		switch Verdict(strings.ToLower(strings.TrimSpace(value))) {
		case "", Allow:
		case Deny:
			strictest = Deny
		default:
			return Deny, api.Errorf(api.KindRequest, "%s is %.40q", DefaultVariable, value).WithFix("set it to allow or deny, or unset it")
		}
	}
	return strictest, nil
}

// WithDefault returns the policy under a value of [DefaultVariable].
func (p *Policy) WithDefault(verdict Verdict) *Policy {
	changed := *p
	if verdict == Deny {
		changed.deniesUnmatched, changed.shell = true, p.layers
	}
	return &changed
}
