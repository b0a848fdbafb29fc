package citadel

import (
	"slices"
	"strconv"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/service/budget"
	"github.com/runeward/runeward/daemon/worker/agents"
	"github.com/runeward/runeward/daemon/worker/prices"
	"github.com/runeward/runeward/daemon/worker/proxy/meter"
)

const toolUsage = "usage"

// pricesOf reads the caller's prices when they are first needed.
func (s *Service) pricesOf(caller Caller, a *account, env []string) func() (api.Prices, error) {
	caller.Context = s.stopping
	return sync.OnceValues(func() (table api.Prices, err error) {
		err = s.ask(caller, a, prices.CallRead, env, &table)
		return table, err
	})
}

// payer accepts a nil policy, for when the Charters' budgets do not matter.
func (c *citadel) payer(rules *policy.Policy) budget.Payer {
	payer := budget.Payer{Task: c.id, Cohort: c.record().Cohort}
	if rules != nil {
		for _, rationing := range rules.Rationings() {
			payer.Rationed = append(payer.Rationed, budget.Limit{Cost: budget.Dollars(rationing.MaxCostUSD), Tokens: rationing.MaxTokens})
		}
	}
	return payer
}

// admitRun refuses an agent if a budget of the task is spent, or its prices are broken. It needs no lock.
func (e *execution) admitRun() error {
	c := e.citadel
	if _, err := e.prices(); err != nil {
		return err
	}
	scope := budget.Scope{Kind: api.BudgetOfTask, Name: c.id}
	if err := e.setBudget(e.caller, c.account, scope, false, api.BudgetSetting{Amount: e.request.Budget}, e.prices); err != nil {
		return err
	}
	layers, err := e.readLayers(e.caller, c.account, c.record())
	if err != nil {
		return err
	}
	return c.account.ledger.Check(c.payer(policy.New(layers...)))
}

// admitRequest lets a request go to a model only if it can be priced, and all before it is on disk and within budget.
func (c *citadel) admitRequest(t *terms) error {
	if _, err := t.prices(); err != nil {
		return err
	}
	if err := c.account.ledger.Save(); err != nil {
		return errUnrecorded("the last request's usage does not count yet", err)
	}
	return c.account.ledger.Check(c.payer(t.policy))
}

func (c *citadel) hasBudget(t *terms) bool { return c.spending(t.policy).Budget != nil }

// book counts a change at once, and stores it in the background.
func (c *citadel) book(change budget.Amount) {
	if change != (budget.Amount{}) {
		c.account.ledger.Add(c.payer(nil), change)
		c.countUsage(change)
		c.service.background.Go(c.saveSpending)
	}
}

func (c *citadel) saveSpending() { c.logFailure("store the spending", c.account.ledger.Save()) }

// count books a response's usage by the prices that admitted its request.
func (c *citadel) count(t *terms, target string, usage meter.Usage) {
	table, _ := t.prices()
	change, cost := t.bill.Count(usage, table)
	c.book(change)
	meta := []string{"model", usage.Model}
	for name, tokens := range map[string]int64{
		"input": usage.Input, "output": usage.Output, "cache_read": usage.CacheRead, "cache_write": usage.CacheWrite + usage.LongCacheWrite,
	} {
		meta = append(meta, name, strconv.FormatInt(tokens, 10))
	}
	if cost != nil {
		meta = append(meta, "cost_usd", formatDollars(*cost))
	}
	if usage.Estimated {
		meta = append(meta, "estimated", "true")
	}
	c.service.Chronicle.Witness(c.event(t.caller, toolUsage, target, meta...))
}

func formatDollars(amount float64) string { return strconv.FormatFloat(amount, 'f', -1, 64) }

// meterRun counts a run. Calling the result ends it, and says what went unpriced. Neither needs a lock.
func (c *citadel) meterRun(caller Caller, g *engagement) (end func()) {
	t := g.execution.terms
	c.book(t.bill.Begin())
	return func() {
		c.book(t.bill.End())
		c.closeBill(caller, t)
	}
}

// closeBill returns once what a command has spent is on disk.
func (c *citadel) closeBill(caller Caller, t *terms) {
	if t.bill.IsEmpty() {
		return
	}
	c.saveSpending()
	for _, notice := range t.bill.Notices() {
		caller.notice("%s", notice)
	}
}

// reportCost adds to what the agent says that its run has cost, in dollars.
func (c *citadel) reportCost(g *engagement, more float64) {
	t := g.execution.terms
	change := t.bill.Report(more)
	if c.book(change); change.Cost > 0 {
		c.service.Chronicle.Witness(c.event(t.caller, toolUsage, g.launch.Name, "reported_usd", formatDollars(more)))
	}
	// A metered agent is stopped at its next request, if it makes one.
	if err := c.account.ledger.Check(c.payer(t.policy)); err != nil && !slices.ContainsFunc(g.launch.Hosts, func(host agents.Host) bool { return host.Model }) {
		g.fail(api.AsError(err))
	}
}

// spending needs no lock.
func (c *citadel) spending(rules *policy.Policy) api.Spending {
	return c.account.ledger.Spending(c.payer(rules))
}
