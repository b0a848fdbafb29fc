package citadel

import (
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
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/files"
	"github.com/runeward/runeward/daemon/worker/hostview"
)

// Fork makes a task on another's base and terms, with its copy as it is, or was at a step.
func (s *Service) Fork(caller Caller, request api.ForkRequest) (api.ForkResult, error) {
	source, err := s.acquire(caller, request.Task)
	if err != nil {
		return api.ForkResult{}, err
	}
	c, left, err := s.fork(caller, source, request)
	if source.mu.Unlock(); err != nil {
		return api.ForkResult{}, err
	}
	task, err := c.present(caller)
	return api.ForkResult{Task: task, From: source.id, Left: left}, err
}

// fork needs source.mu.
func (s *Service) fork(caller Caller, source *citadel, request api.ForkRequest) (_ *citadel, left []api.Skipped, err error) {
	a, from := source.account, source.record()
	admission := api.NewRequest{Folder: from.Folder.Path, Name: request.Name, Charter: from.Charter}
	if err := s.admit(a, admission); err != nil {
		return nil, nil, err
	}
	remaining, err := source.remainingBudget(caller)
	if err != nil {
		return nil, nil, err
	}
	var plan hostview.Plan
	if err := s.ask(caller, a, hostview.CallPlan, source.inImage(s.viewRequest(a, from.Folder.Path, request.Env, api.Holes{})), &plan); err != nil {
		return nil, nil, err
	}
	c := s.newCitadel(a, &store.Task{
		ID: s.unusedID(), Name: request.Name, User: caller.User, Created: time.Now(), Cohort: from.Cohort,
		Folder: from.Folder, Workdir: from.Workdir, Charter: from.Charter, Trusted: from.Trusted, Marked: from.Marked,
		Policies: from.Policies, Image: from.Image, Root: from.Root, RunAs: from.RunAs,
	})
	if _, err := s.policyFor(caller, c, plan, request.Env); err != nil { // for its first event to name
		return nil, nil, err
	}
	event := c.creation(caller, from.Folder.Path, "fork_of", source.id)
	if request.Step != nil {
		event.Meta["step"] = strconv.Itoa(*request.Step)
	}
	err = source.revisit(caller, "fork", files.CallFork, request.Step, func(forked files.Revisited) error {
		left = forked.Left
		if err := s.makeHome(caller, c, plan); err != nil {
			return err
		}
		if err := errors.Join(s.setBudget(caller, a, budget.Scope{Kind: api.BudgetOfTask, Name: c.id}, false, remaining, nil), c.inheritLimits(source)); err != nil {
			return err
		}
		calls, _ := store.Calls.Get(s.Store, a.uid, source.id)
		tally := source.tally()
		return s.enrol(c, admission, func(tx *bbolt.Tx, next *store.Task) error {
			next.Copy = forked.Copy
			return errors.Join(store.Calls.Put(tx, a.uid, c.id, calls), store.Tallies.Put(tx, a.uid, c.id, tally))
		}, event)
	})
	if err != nil {
		c.logFailure("forget a failed fork", errors.Join(a.ledger.Forget(c.id), s.transact(c.forgetLimits)))
	}
	return c, left, err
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

// inheritLimits gives a new task those that were set for another alone.
func (c *citadel) inheritLimits(source *citadel) error {
	s, a := c.service, c.account
	from, to := limitScope{api.FromTask, source.id}, limitScope{api.FromTask, c.id}
	// This refuses damaged ones.
	if _, _, err := s.resolveLimits(a, []limitScope{from}, charter.Rationing{}); err != nil {
		return err
	}
	a.limits.mu.Lock()
	defer a.limits.mu.Unlock()
	settings := maps.Clone(a.limits.settings[from.key()])
	if len(settings) == 0 {
		return nil
	}
	err := s.transact(func(tx *bbolt.Tx) error { return store.Limits.Put(tx, a.uid, to.key(), settings) })
	if err == nil {
		a.limits.settings[to.key()] = settings
	}
	return err
}
