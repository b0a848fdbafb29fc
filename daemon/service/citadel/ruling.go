package citadel

import (
	"cmp"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/hostview"
)

// changeRules is what judges one task's changes at one moment.
type changeRules struct {
	policy     *policy.Changes
	remembered policy.Remembered
	// unreadable says why there is no policy: the folder is gone, or a Charter is broken.
	unreadable error
}

// changeRules needs c.mu. Rules that cannot be read deny every change rather
// than fail, so that the task's work can still be seen.
func (s *Service) changeRules(caller Caller, c *citadel) (*changeRules, error) {
	rules, err := s.Rules(caller, struct{}{})
	if err != nil {
		return nil, err
	}
	record := c.record()
	r := &changeRules{remembered: policy.NewRemembered(record.Folder.Path, rules)}
	r.policy, r.unreadable = s.changePolicy(caller, c.account, record)
	return r, caller.Context.Err()
}

func (r *changeRules) approvedByOther() bool {
	return r.unreadable == nil && r.policy.ApprovedByOther()
}

func (s *Service) changePolicy(caller Caller, a *account, record *store.Task) (*policy.Changes, error) {
	layers, err := s.readLayers(caller, a, record)
	if err != nil {
		return nil, err
	}
	chosen, err := s.Store.Setting(a.uid, store.SettingPolicy)
	if err != nil {
		return nil, err
	}
	builtin, err := charter.Builtin(cmp.Or(chosen, charter.Balanced))
	if err != nil {
		return nil, err
	}
	return policy.NewChanges(builtin, layers...), nil
}

func (s *Service) readLayers(caller Caller, a *account, record *store.Task) ([]policy.Layer, error) {
	var ofFolder []api.CharterFile
	if folder := record.Folder.Path; folder != "" {
		if err := s.ask(caller, a, hostview.CallCharters, folder, &ofFolder); err != nil {
			return nil, err
		}
	}
	return s.layers(caller, a, record, ofFolder)
}

// needsKinds reports whether [api.Fact.KindTracked] matters.
func (r *changeRules) needsKinds() bool { return r.unreadable == nil && r.policy.NeedsKinds() }

// judge has judgements only for what does not pass on its own.
func (r *changeRules) judge(facts api.Facts) api.Ruling {
	switch {
	case len(facts.List) == 0:
		return api.Ruling{Verdict: api.Allow, Judgements: []api.Judgement{}}
	case r.unreadable == nil:
		return r.policy.Judge(facts, r.remembered)
	}
	failure := api.AsError(r.unreadable)
	if failure.Fix == "" {
		return policy.Undecided(failure.Cause)
	}
	return policy.Undecided(failure.Cause + "; " + failure.Fix)
}

// remember stores, for the task's folder, rules that let the like of these
// approved facts pass, as far as what held them can be remembered.
func (s *Service) remember(caller Caller, c *citadel, r *changeRules, facts api.Facts) ([]api.Rule, error) {
	known, err := s.Rules(caller, struct{}{})
	if err = cmp.Or(r.unreadable, err); err != nil {
		return nil, err
	}
	folder := c.record().Folder.Path
	rules := r.policy.ToRemember(facts, policy.NewRemembered(folder, known))
	if room := max(maxRules-len(known), 0); len(rules) > room {
		caller.notice("%d rules were not remembered, as you can have only %d; use a wildcard in a Charter", len(rules)-room, maxRules)
		rules = rules[:room]
	}
	if len(rules) == 0 {
		return nil, nil
	}
	for i, rule := range rules {
		rule.Folder = folder
		rules[i] = named(rule)
	}
	if err := s.saveRules(caller.UID, caller, rules...); err != nil {
		return nil, err
	}
	return rules, nil
}
