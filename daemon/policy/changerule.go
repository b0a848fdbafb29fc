package policy

import (
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
)

// effect is a fact with what rules ask of it worked out once.
type effect struct {
	*api.Fact
	names []string // of the folded path
	// lost marks a deletion that is no part of a move.
	lost bool
}

// describe makes e stand for fact, reusing its memory.
func (e *effect) describe(fact *api.Fact) {
	*e = effect{Fact: fact, names: slices.AppendSeq(e.names[:0], strings.SplitSeq(fold(fact.Path), "/"))}
}

func isFile(fact *api.Fact) bool { return strings.HasPrefix(string(fact.Kind), "fs.") }

// nested also covers a .git that arrives as plain files, as a crafted commit can hold.
func (e *effect) nested() bool { return e.Nested || isFile(e.Fact) && slices.Contains(e.names, ".git") }

func (e *effect) gains(gain charter.Gain) bool {
	if gain == charter.GainExecute {
		return e.GainsExecute && e.Entry == api.File
	}
	return e.GainsWorldWrite && e.Entry != api.Symlink
}

// changeRule is a Charter's rule, ready to match.
type changeRule struct {
	*charter.ChangeRule
	label         string // its name in reports
	yields        bool   // to a remembered rule
	paths, except *pathSet
	refs          []glob
	familiar      map[string]bool
}

func newChangeRule(layer Layer, written *charter.ChangeRule) *changeRule {
	// Whether a name covers what lies beneath it is settled so that less passes.
	holds := written.Verdict != Allow
	rule := &changeRule{
		ChangeRule: written, label: written.Name, yields: written.Rememberable && layer.widens(),
		paths: newPathSet(written.Paths, holds), except: newPathSet(written.Except, !holds),
		familiar: map[string]bool{},
	}
	if layer.Charter.Path != "" {
		rule.label = ruleName(layer.Charter, "%s", written.Name)
	}
	for _, ref := range written.Refs {
		rule.refs = append(rule.refs, newGlob(ref))
	}
	for _, kind := range written.Familiar {
		rule.familiar[strings.ToLower(kind)] = true
	}
	return rule
}

// weight is about how often matching reads a path.
func (r *changeRule) weight() int {
	return 1 + r.paths.weight() + r.except.weight() + len(r.refs) + len(r.Changes) + len(r.Gains)
}

// isCalled accepts the name with or without its Charter's.
func (r *changeRule) isCalled(name string) bool { return name == r.label || name == r.Name }

// matches tests all but the conditions on the whole set of changes.
func (r *changeRule) matches(e *effect) bool {
	switch {
	case r.DeletionsOver != nil && !e.lost,
		r.Kinds != nil && !slices.Contains(r.Kinds, e.Kind),
		r.Changes != nil && !slices.Contains(r.Changes, e.Change),
		r.Entry != "" && r.Entry != e.Entry,
		r.Gains != nil && !slices.ContainsFunc(r.Gains, e.gains),
		r.Nested != nil && *r.Nested != e.nested(),
		r.Harmless != nil && (e.Kind != api.FactConfig || *r.Harmless != e.Harmless),
		r.FastForward != nil && (e.Kind != api.FactRef || e.Change != api.Modified || *r.FastForward != e.FastForward),
		r.refs != nil && (e.Kind != api.FactRef || !slices.ContainsFunc(r.refs, func(g glob) bool { return g.matches(e.Ref) })),
		r.Familiar != nil && (!isFile(e.Fact) || e.KindTracked || r.familiar[api.FileKind(e.Path)]):
		return false
	}
	return r.coversPath(e.names)
}

func (r *changeRule) coversPath(names []string) bool {
	return (r.paths == nil || r.paths.matches(names)) && (r.except == nil || !r.except.matches(names))
}
