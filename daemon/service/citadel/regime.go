package citadel

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/worker/engine"
)

// regime is what the Chronicle knows of a task's Charters.
type regime struct {
	*chronicle.Regime
	stamp     string   // equal for equal layers
	overruled []string // the paths of those that ask in vain for no redaction
}

// defaults is the policy of a task that has no Charter at all.
var defaults = sync.OnceValue(func() evidence.Policy {
	empty, err := charter.Parse(api.CharterFile{Name: evidence.RoleDefaults, Path: evidence.RoleDefaults + ".toml"})
	if err != nil {
		panic(err)
	}
	described := describeCharter(empty, evidence.RoleDefaults)
	described.Source = ""
	return described
})

// A namedProgram is a Rego file or an archive, whose text is not in the Charter that names it.
type namedProgram struct {
	name, source string
	engine.Program
}

func namedBy(c *charter.Charter, program engine.Program) []namedProgram {
	if source := cmp.Or(c.Bundle.Ref, c.Rego.File); source != "" && (c.Bundle.Ref != "" || c.Engine == charter.EngineRego) {
		return []namedProgram{{c.Name, source, program}}
	}
	return nil
}

func (p namedProgram) describe() evidence.Policy {
	text := p.Module
	if len(p.Rules) > 0 {
		rules, _ := toml.Marshal(map[string]any{"cel": p.Rules}) // text alone cannot fail
		text = string(rules)
	}
	return describeText(p.name, evidence.RoleProgram, p.source, text)
}

// comeUnder notes the layers that the task's next events are under. It is cheap unless they have changed.
func (c *citadel) comeUnder(layers []policy.Layer, programs []namedProgram) *regime {
	var stamp []byte
	for _, layer := range layers {
		stamp = fmt.Appendf(stamp, "%q %s %t\n", layer.Charter.Path, layer.Charter.Digest, layer.Trusted)
	}
	for _, program := range programs {
		stamp = fmt.Appendln(stamp, program)
	}
	if current := c.regime.Load(); current != nil && current.stamp == string(stamp) {
		return current
	}
	next := newRegime(layers, c.record().Charter != nil)
	next.stamp = string(stamp)
	for _, program := range programs {
		next.Policies = append(next.Policies, program.describe())
	}
	c.regime.Store(next)
	return next
}

func newRegime(layers []policy.Layer, hasOwn bool) *regime {
	r := &regime{Regime: &chronicle.Regime{}}
	var ceiling []evidence.Policy
	for _, layer := range layers {
		switch {
		case layer.Ceiling:
			ceiling = append(ceiling, describeCharter(layer.Charter, evidence.RoleCeiling))
		case hasOwn && len(r.Policies) == 0:
			r.Policies = append(r.Policies, describeCharter(layer.Charter, evidence.RoleOwn))
		default:
			r.Policies = append(r.Policies, describeCharter(layer.Charter, evidence.RoleFolder))
		}
		r.Patterns = append(r.Patterns, layer.Charter.Chronicle.ScrubPatterns...)
		if !layer.Charter.Chronicle.Redact && !layer.Ceiling {
			r.overruled = append(r.overruled, layer.Charter.Path)
			r.Verbatim = r.Verbatim || layer.Trusted
		}
	}
	if len(r.Policies) == 0 {
		r.Policies = []evidence.Policy{defaults()}
	}
	r.Policies = append(r.Policies, ceiling...)
	r.Verbatim = r.Verbatim && !slices.ContainsFunc(layers, func(layer policy.Layer) bool { return layer.Charter.Chronicle.Redact })
	if r.Verbatim {
		r.overruled = nil
	}
	return r
}

func describeCharter(c *charter.Charter, role string) evidence.Policy {
	described := describeText(c.Name, role, c.Path, c.Resolved())
	described.Image = chronicle.Escape(c.Host.Image)
	for _, finding := range charter.Lint(c) {
		described.Findings = append(described.Findings,
			api.Finding{Severity: finding.Severity, Field: chronicle.Escape(finding.Field), Message: chronicle.Escape(finding.Message)})
	}
	return described
}

func describeText(name, role, source, text string) evidence.Policy {
	described := evidence.Policy{Name: chronicle.Escape(name), Role: role, Source: chronicle.Escape(source), Resolved: chronicle.Escape(text)}
	described.SHA256 = described.Digest()
	return described
}

// name makes an event say which policies it is under.
func (r *regime) name(event *chronicle.Entry) {
	event.Regime = r.Regime
	addMeta(event, r.Meta()...)
}

func (r *regime) announce(caller Caller) {
	if len(r.overruled) > 0 {
		caller.notice("the record is still redacted: chronicle.redact = false in %s counts only after `runeward trust`, and if every Charter of the task has it",
			strings.Join(r.overruled, ", "))
	}
}

// forTranscript masks text that is stored beside the Chronicle.
func (t *terms) forTranscript(text string) string {
	return t.regime.Mask(t.provisions.redact(text), nil)
}
