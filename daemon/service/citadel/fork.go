package citadel

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/service/budget"
	"github.com/runeward/runeward/daemon/service/limit"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/files"
	"github.com/runeward/runeward/daemon/worker/hostview"
)

// forkOrder is all that either verb can ask of a fork.
type forkOrder struct {
	api.ForkCitadelRequest
	name string
	step *int
}

// Fork makes a task on another's base and terms, with its copy as it is, or was at a step.
func (s *Service) Fork(caller Caller, request api.ForkRequest) (api.ForkResult, error) {
	source, err := s.acquire(caller, request.Task)
	if err != nil {
		return api.ForkResult{}, err
	}
	c, left, err := s.fork(caller, source, forkOrder{api.ForkCitadelRequest{Env: request.Env}, request.Name, request.Step})
	if source.mu.Unlock(); err != nil {
		return api.ForkResult{}, err
	}
	task, err := c.present(caller)
	return api.ForkResult{Task: task, From: source.id, Left: left}, err
}

// ForkCitadel is Fork, under any Charter that grants no more than the source's.
func (s *Service) ForkCitadel(caller Caller, request api.ForkCitadelRequest) (api.Citadel, error) {
	caller, source, err := s.reach(caller, request.Task)
	if err == nil {
		request.Labels, err = checkLabels(request.Labels)
	}
	if err == nil {
		err = s.lockSettled(caller, source)
	}
	if err != nil {
		return api.Citadel{}, err
	}
	c, _, err := s.fork(caller, source, forkOrder{ForkCitadelRequest: request})
	if source.mu.Unlock(); err != nil {
		return api.Citadel{}, err
	}
	return s.launched(caller, c, request.Env)
}

// fork needs source.mu.
func (s *Service) fork(caller Caller, source *citadel, order forkOrder) (_ *citadel, left []api.Skipped, err error) {
	a, from := source.account, source.record()
	admission := api.NewRequest{Folder: from.Folder.Path, Name: order.name, Charter: cmp.Or(order.Charter, from.Charter), Env: order.Env}
	if err := s.admit(a, admission); err != nil {
		return nil, nil, err
	}
	remaining, err := source.remainingBudget(caller)
	if err != nil {
		return nil, nil, err
	}
	parent, err := source.asParent(caller, order.Env)
	if err != nil {
		return nil, nil, err
	}
	lineage, err := parent.admitFork(order.ForkCitadelRequest)
	if err != nil {
		return nil, nil, err
	}
	c, plan, release, err := parent.draftFork(admission, lineage)
	defer release()
	if err != nil {
		return nil, nil, err
	}
	event := c.creation(caller, from.Folder.Path, "fork_of", source.id)
	if order.step != nil {
		event.Meta["step"] = strconv.Itoa(*order.step)
	}
	err = source.revisit(caller, actionFork, files.CallFork, order.step, func(forked files.Revisited) error {
		left = forked.Left
		if err := s.makeHome(caller, c, plan); err != nil {
			return err
		}
		if err := errors.Join(s.setBudget(caller, a, budget.Scope{Kind: api.BudgetOfTask, Name: c.id}, false, remaining, nil), c.inheritLimits(source, order.ForkCitadelRequest)); err != nil {
			return err
		}
		calls, _ := store.Calls.Get(s.Store, a.uid, source.id)
		tally := source.tally()
		return s.enrol(c, admission, func(tx *bbolt.Tx, next *store.Task) error {
			next.Copy = forked.Copy
			return errors.Join(store.Calls.Put(tx, a.uid, c.id, calls), store.Tallies.Put(tx, a.uid, c.id, tally))
		}, event, lineage.events(c)...)
	})
	if err != nil {
		c.logFailure("forget a failed fork", errors.Join(a.ledger.Forget(c.id), s.transact(c.forgetLimits)))
		return nil, nil, err
	}
	source.noteUse(caller)
	return c, left, nil
}

// draftFork keeps the source's root, unless another Charter chooses anew. Call release as after [citadel.outfit].
func (p parent) draftFork(request api.NewRequest, lineage descent) (c *citadel, plan hostview.Plan, release func(), err error) {
	s, from := p.service, p.record()
	record, err := s.successor(p.caller, from, request, lineage.Origin)
	if err != nil {
		return nil, plan, func() {}, err
	}
	if c = s.newCitadel(p.account, record); lineage.Proof != api.ProofExact {
		plan, release, err = c.outfitAnew(p.caller, request)
		return c, plan, release, err
	}
	record.Trusted, record.Image, record.Root, record.RunAs, record.Persists = from.Trusted, from.Image, from.Root, from.RunAs, from.Persists
	record.Charter, c.idleAfter = from.Charter, idleTimeout(p.rules.Layers(), s.config.Load().IdleTimeout)
	_, err = s.policyFor(p.caller, c, p.plan, request.Env) // for its first event to name
	return c, p.plan, func() {}, err
}

// successor drafts the record of a task that starts with another's workspace.
func (s *Service) successor(caller Caller, from *store.Task, request api.NewRequest, origin store.Origin) (*store.Task, error) {
	origin.Actor = caller.actor()
	record := &store.Task{
		ID: s.unusedID(), Name: request.Name, User: caller.User, Created: time.Now(), Cohort: from.Cohort, Origin: origin,
		Folder: from.Folder, Workdir: from.Workdir, Charter: request.Charter, Marked: from.Marked, Policies: from.Policies,
	}
	if request.Charter == nil {
		return record, nil
	}
	layer, err := s.charters.Parse(*request.Charter)
	if err != nil {
		return nil, err
	}
	if record.Trusted = s.trusts(caller.Unix().UID, *request.Charter) && !origin.Untrusted; from.Folder.Path == "" {
		record.Workdir = layer.Charter.Host.Workdir
	}
	return record, nil
}

func (c *citadel) outfitAnew(caller Caller, request api.NewRequest) (plan hostview.Plan, release func(), err error) {
	view, plan, err := c.service.planNew(caller, c.account, request)
	if err != nil {
		return plan, func() {}, err
	}
	release, err = c.outfit(caller, view, plan, false)
	return plan, release, err
}

// remainingBudget is what is left of the budgets that the task shares with no other. It fails if one is spent.
func (c *citadel) remainingBudget(caller Caller) (setting api.BudgetSetting, err error) {
	layers, err := c.service.readLayers(caller, c.account, c.record())
	if err != nil {
		return setting, err
	}
	rules := policy.New(layers...)
	standing := c.spending(rules).Budget
	if standing == nil {
		return setting, nil
	}
	var costs []float64
	var tokens []int64
	for _, each := range standing.Budgets {
		if each.Scope != api.BudgetOfTask && each.Scope != api.BudgetOfCharter {
			continue
		}
		if each.Unreadable || each.Cost > 0 && each.SpentCost >= each.Cost || each.Tokens > 0 && each.SpentTokens >= each.Tokens {
			return setting, c.account.ledger.Check(c.payer(rules))
		}
		if each.Cost > 0 {
			costs = append(costs, each.Cost-each.SpentCost)
		}
		if each.Tokens > 0 {
			tokens = append(tokens, each.Tokens-each.SpentTokens)
		}
	}
	if len(costs) > 0 {
		setting.Amount = formatDollars(slices.Min(costs))
	}
	if len(tokens) > 0 {
		setting.Tokens = strconv.FormatInt(slices.Min(tokens), 10)
	}
	return setting, nil
}

// inheritLimits gives a new task those that were set for another alone, and those that its fork asks for.
func (c *citadel) inheritLimits(source *citadel, request api.ForkCitadelRequest) error {
	s, a := c.service, c.account
	from, to := limitScope{api.FromTask, source.id}, limitScope{api.FromTask, c.id}
	// This refuses damaged ones.
	if _, _, err := s.resolveLimits(a, []limitScope{from}, charter.Rationing{}); err != nil {
		return err
	}
	a.limits.mu.Lock()
	defer a.limits.mu.Unlock()
	settings := map[string]float64{}
	maps.Copy(settings, a.limits.settings[from.key()])
	for field, value := range map[limit.Field]float64{limit.CPU: float64(request.NanoCPUs) / nanosPerCPU, limit.Memory: float64(request.MemoryBytes)} {
		if value > 0 {
			settings[string(field)] = value
		}
	}
	if len(settings) == 0 {
		return nil
	}
	err := s.transact(func(tx *bbolt.Tx) error { return store.Limits.Put(tx, a.uid, to.key(), settings) })
	if err == nil {
		a.limits.settings[to.key()] = settings
	}
	return err
}
