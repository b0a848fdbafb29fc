package citadel

import (
	"strings"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/service/budget"
)

// Prices returns the table by which the caller's spending is counted.
func (s *Service) Prices(caller Caller, request api.PricesRequest) (api.Prices, error) {
	a, err := s.account(caller.UID)
	if err != nil {
		return api.Prices{}, err
	}
	return s.pricesOf(caller, a, request.Env)()
}

// Budget stores any setting that the request has, and returns the budgets in force.
func (s *Service) Budget(caller Caller, request api.BudgetRequest) (api.Budgets, error) {
	a, err := s.account(caller.UID)
	if err != nil {
		return api.Budgets{}, err
	}
	if caller.IsTenant() && request.BudgetSetting != (api.BudgetSetting{}) {
		return api.Budgets{}, api.Errorf(api.KindPermission, "a tenant's budget is its Charter's").WithFix("change the Charter's limits")
	}
	set := func(kind api.BudgetScope, name string) error {
		return s.setBudget(caller, a, budget.Scope{Kind: kind, Name: name}, request.Daily, request.BudgetSetting, s.pricesOf(caller, a, request.Env))
	}
	if request.Cohort != "" || request.Daily {
		kind := api.BudgetOfOwner
		if request.Cohort != "" {
			kind = api.BudgetOfCohort
		}
		if err = checkCohort(request.Cohort); err == nil {
			err = set(kind, request.Cohort)
		}
		return api.Budgets{Cohort: request.Cohort, Spending: a.ledger.Shared(request.Cohort)}, err
	}
	const shortestPrefix = 4 // that is likelier to mean a task than dollars
	if word := request.Amount; request.Task.Name == "" && request.Currency == "" && len(word) >= shortestPrefix && len(match(a.live(), api.TaskRef{Name: word})) > 0 {
		return api.Budgets{}, api.Errorf(api.KindRequest, "%s could be an amount or a task", word).WithFix("write %s USD, or the task's full id", word)
	}
	c, err := s.find(caller, request.Task)
	if err == nil {
		err = set(api.BudgetOfTask, c.id)
	}
	if err != nil {
		return api.Budgets{}, err
	}
	return api.Budgets{Task: c.id, Cohort: c.record().Cohort, Spending: c.spending(s.rationingOf(caller, c))}, nil
}

// rationingOf is nil if the task's Charters cannot be read, in which case nothing runs anyway.
func (s *Service) rationingOf(caller Caller, c *citadel) *policy.Policy {
	layers, err := s.readLayers(caller, c.account, c.record())
	if err != nil {
		caller.notice("a Charter's budget is not shown: %v", err)
		return nil
	}
	return policy.New(layers...)
}

// spendingToShow spares a task that has spent nothing the reading of its Charters.
func (s *Service) spendingToShow(caller Caller, c *citadel) api.Spending {
	if spending := c.spending(nil); spending.Spent == (api.Spent{}) {
		return spending
	}
	return c.spending(s.rationingOf(caller, c))
}

func (s *Service) setBudget(caller Caller, a *account, scope budget.Scope, daily bool, typed api.BudgetSetting, prices func() (api.Prices, error)) error {
	if typed == (api.BudgetSetting{}) {
		return nil
	}
	setting, err := budget.ParseSetting(typed, prices)
	if err != nil {
		return err
	}
	action := strings.TrimSpace(string(scope.Kind) + " " + scope.Name)
	if daily {
		action += " daily"
	}
	event := callerEvent(caller, "budget", action, "amount", typed.Amount, "currency", typed.Currency, "count", typed.Tokens)
	if scope.Kind == api.BudgetOfTask {
		event.Task = scope.Name
	}
	afresh, err := a.ledger.Set(scope, daily, setting, func(change func(*bbolt.Tx) error) error { return s.transact(change, event) })
	if afresh {
		caller.notice("its record was unreadable, so its spending starts again from nothing, under this budget alone")
	}
	return err
}

// checkCohort accepts no name at all, too.
func checkCohort(name string) error {
	if name == "" || validName().MatchString(name) {
		return nil
	}
	return api.Errorf(api.KindRequest, "%q cannot name a cohort", name).
		WithFix("use up to 63 letters, digits, dots, dashes and underscores, starting with a letter or digit")
}
