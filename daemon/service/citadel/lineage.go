package citadel

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/policy/subsume"
	"github.com/runeward/runeward/daemon/sandbox/cgroup"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/engine"
	"github.com/runeward/runeward/daemon/worker/hostview"
)

const (
	toolCitadel    = "citadel"
	actionFork     = "fork"
	actionDelegate = "delegate"

	nanosPerCPU = 1e9
	// maxAncestors bounds the Charters that each action of a child is judged by.
	maxAncestors = 32
)

// descent is what a new task has from its request and its parent.
type descent struct {
	store.Origin
	parent   *parent // nil if it has none
	policies map[string]engine.Pulled
	copyFrom string
}

// events tell of a child in its parent's record, and in its own.
func (d descent) events(child *citadel) []chronicle.Entry {
	p := d.parent
	if p == nil {
		return nil
	}
	meta := []string{"parent", p.id, "child", child.id, "child_charter", charterName(child.record().Charter), "charter_proof", d.Proof}
	return []chronicle.Entry{p.event(p.caller, toolCitadel, p.action, meta...), child.event(p.caller, toolCitadel, p.action, meta...)}
}

// parent is a task of which a child is asked.
type parent struct {
	*citadel
	caller Caller
	action string
	env    []string
	plan   hostview.Plan
	rules  governance
}

func (c *citadel) asParent(caller Caller, env []string) (p parent, err error) {
	s := c.service
	p = parent{citadel: c, caller: caller, action: actionFork, env: env}
	if err := s.ask(caller, c.account, hostview.CallPlan, c.inImage(s.viewRequest(c.account, c.record().Folder.Path, env, api.Holes{})), &p.plan); err != nil {
		return p, err
	}
	p.rules, err = s.policyFor(caller, c, p.plan, env)
	return p, err
}

// refuse records why there is no child.
func (p parent) refuse(rule string, why *api.Error) error {
	event := p.event(p.caller, toolCitadel, p.action, "rule", rule, "reason", why.Cause)
	event.Verdict = string(policy.Deny)
	p.logFailure("record a refusal", p.service.Chronicle.Record(event))
	return why
}

func (p parent) exceeded(found *subsume.Excess) error {
	return p.refuse("subsumption", api.Errorf(api.KindPermission, "the child is not subsumed by the Charter of %s: %v", p.id, found).
		WithFix("use a Charter that grants no more"))
}

// delegate admits the child of a launch.
func (s *Service) delegate(caller Caller, request api.LaunchRequest) (descent, error) {
	_, c, err := s.reach(caller, api.TaskRef{Name: request.Parent})
	if err != nil {
		return descent{}, err
	}
	if c.account.uid != caller.UID {
		return descent{}, api.Errorf(api.KindPermission, "the parent %s is another tenant's", c.id).WithFix("name one of your own")
	}
	p, err := c.asParent(caller, request.Env)
	if p.action = actionDelegate; err != nil {
		return descent{}, err
	}
	if request.CopyFrom != "" {
		return descent{}, p.exceeded(&subsume.Excess{Dimension: "host", Key: "copy_from", Detail: "is new"})
	}
	from, found, err := p.descend(&request.Charter, p.plan.TaskCharters)
	if found != nil {
		err = p.exceeded(found)
	}
	return from, err
}

func (p parent) admitFork(request api.ForkCitadelRequest) (descent, error) {
	if request.NanoCPUs < 0 || request.MemoryBytes < 0 {
		return descent{}, api.Errorf(api.KindRequest, "nano_cpus and memory_bytes cannot be negative")
	}
	target := cmp.Or(request.Charter, p.record().Charter)
	if decision := p.rules.JudgeFork(charterName(target)); decision.Verdict != policy.Allow {
		return descent{}, p.refuse(decision.Rule, refusal(decision).WithFix("a [[policy]] rule must allow tool citadel, action fork"))
	}
	from, found, err := p.descend(target, nil) // the folder's Charters stay with a fork
	if err != nil {
		return from, err
	}
	isAdmin := p.caller.Acting.Admin || p.caller.asker().IsAdmin()
	if over := p.overRations(request); !isAdmin && cmp.Or(found, over) != nil {
		return from, p.exceeded(cmp.Or(found, over))
	}
	if found != nil {
		from.Proof, from.Ancestors, from.Untrusted = api.ProofOverride, nil, false
	}
	from.Labels, from.Forked = request.Labels, true
	if wanted := (cgroup.Limits{CPUs: float64(request.NanoCPUs) / nanosPerCPU, Memory: request.MemoryBytes}); wanted != (cgroup.Limits{}) {
		err = p.service.Sandboxes.CheckLimits(wanted)
	}
	return from, err
}

func (p parent) overRations(request api.ForkCitadelRequest) *subsume.Excess {
	over := &subsume.Excess{Dimension: "rationing", Detail: "is higher than the parent's"}
	switch own := p.rules.Rationing(); {
	case own.CPUs > 0 && float64(request.NanoCPUs)/nanosPerCPU > own.CPUs:
		over.Key = "nano_cpus"
	case own.Memory > 0 && request.MemoryBytes > own.Memory:
		over.Key = "memory_bytes"
	default:
		return nil
	}
	return over
}

// descend compares a child's Charter with the parent's own, and with others that the child leaves behind.
func (p parent) descend(child *api.CharterFile, left []api.CharterFile) (descent, *subsume.Excess, error) {
	s, record := p.service, p.record()
	own, above := record.Charter, record.Origin
	from := descent{parent: &p, policies: record.Policies, Origin: store.Origin{
		Parent: p.id, ParentRun: p.runID(), Proof: api.ProofExact, Ancestors: slices.Clone(above.Ancestors), Untrusted: above.Untrusted,
		Lineage: append(slices.Clone(above.Lineage), charterName(own)),
	}}
	var bounds []store.Ancestor
	if own != nil {
		bounds = []store.Ancestor{{Charter: *own, Trusted: !above.Untrusted && (record.Trusted || s.trusts(p.account.patron(), *own))}}
	}
	for _, file := range left {
		bounds = append(bounds, store.Ancestor{Charter: file, Trusted: s.trusts(p.account.patron(), file)})
	}
	if len(bounds) > 0 && !slices.ContainsFunc(bounds, func(bound store.Ancestor) bool { return bound.Trusted }) {
		// Whoever trusts the parent's very file later trusts it for both.
		from.Untrusted = above.Untrusted || own == nil || child.Path != own.Path || !child.InProject || !sameCharter(own, child)
	}
	if len(left) == 0 && sameCharter(own, child) {
		return from, nil, nil
	}
	from.Proof = api.ProofSubsumed
	for _, bound := range bounds {
		if !slices.ContainsFunc(from.Ancestors, func(known store.Ancestor) bool { return sameCharter(&known.Charter, &bound.Charter) }) {
			from.Ancestors = append(from.Ancestors, bound)
		}
	}
	if len(from.Ancestors) > maxAncestors {
		return from, &subsume.Excess{Dimension: "policy", Key: "charter_lineage", Detail: "is too long"}, nil
	}
	if len(bounds) == 0 {
		bounds = []store.Ancestor{{Charter: api.CharterFile{Name: "defaults", Path: "defaults.toml"}}}
	}
	found, err := p.compare(bounds, *child)
	return from, found, err
}

func sameCharter(x, y *api.CharterFile) bool {
	return x == y || x != nil && y != nil && x.Name == y.Name && bytes.Equal(x.Content, y.Content)
}

func (p parent) compare(bounds []store.Ancestor, file api.CharterFile) (*subsume.Excess, error) {
	unmatched, err := unmatchedVerdict(p.env)
	if err != nil {
		return nil, err
	}
	layers, err := p.service.parseAncestors(bounds)
	if err != nil {
		return nil, err
	}
	child, err := p.service.charters.Parse(file)
	if err != nil {
		return nil, err
	}
	below := subsume.Side{Charter: child.Charter, Workdir: child.Charter.Host.Workdir, Unmatched: unmatched}
	if p.action == actionFork && p.record().Folder.Path != "" {
		below.Workdir = p.record().Workdir
	}
	for _, layer := range layers {
		if found := subsume.Check(subsume.Side{Charter: layer.Charter, Workdir: p.record().Workdir, Unmatched: unmatched}, below); found != nil {
			return found, nil
		}
	}
	return nil, nil
}

func (s *Service) parseAncestors(ancestors []store.Ancestor) (layers []policy.Layer, err error) {
	for _, ancestor := range ancestors {
		layer, err := s.charters.Parse(ancestor.Charter)
		if err != nil {
			return nil, err
		}
		layer.Trusted = ancestor.Trusted
		layers = append(layers, layer)
	}
	return layers, nil
}
