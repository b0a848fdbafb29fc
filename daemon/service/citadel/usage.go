package citadel

import (
	"cmp"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/service/budget"
)

const (
	ignoreUsageVariable = "RUNEWARD_IGNORE_CLIENT_USAGE"
	ruleTokens          = "rationing.max_tokens" //nolint:gosec // a Charter's key
	ruleCost            = "rationing.max_cost_usd"

	// maxReportedTokens keeps every sum from overflowing.
	maxReportedTokens = 1 << 60
)

// ReportUsage adds what a client says that it has used, and returns the task's totals.
func (s *Service) ReportUsage(caller Caller, report api.UsageReport) (api.Usage, error) {
	caller, c, err := s.reach(caller, report.Task)
	if err != nil {
		return api.Usage{}, err
	}
	if report.Tokens < 0 || !(report.CostUSD >= 0) || math.IsInf(report.CostUSD, 0) {
		return api.Usage{}, api.Errorf(api.KindRequest, "tokens and cost_usd must be numbers that are not negative").WithFix("report what was added since the last report")
	}
	event := c.event(caller, toolUsage, "report", "tokens", strconv.FormatInt(report.Tokens, 10), "cost_usd", formatDollars(report.CostUSD))
	if err := s.Chronicle.Record(event); err != nil {
		return api.Usage{}, errUnrecorded("the usage does not count", err)
	}
	c.book(budget.Amount{Tokens: min(report.Tokens, maxReportedTokens), Cost: budget.Dollars(report.CostUSD)})
	c.saveSpending()
	return c.usage(), nil
}

// usage is all that has been reported or metered. It needs no lock.
func (c *citadel) usage() api.Usage {
	spent := c.spending(nil).Spent
	return api.Usage{Tokens: spent.Tokens, CostUSD: spent.Cost}
}

// withinInheritance lowers a Charter's budgets to a fork's own, which is what its source had left of them.
func (c *citadel) withinInheritance(most charter.Rationing) charter.Rationing {
	left := c.spending(nil).Budget
	if left == nil {
		return most
	}
	for _, own := range left.Budgets {
		if own.Scope == api.BudgetOfTask {
			most.MaxTokens = min(most.MaxTokens, cmp.Or(own.Tokens, most.MaxTokens))
			most.MaxCostUSD = min(most.MaxCostUSD, cmp.Or(own.Cost, most.MaxCostUSD))
		}
	}
	return most
}

// overUsage names the Charter's budget that keeps a call from running, if one does.
func (e *execution) overUsage() (rule string, why *api.Error) {
	if e.call == nil || os.Getenv(ignoreUsageVariable) == "1" {
		return "", nil
	}
	rules := e.terms.policy
	if slices.Contains(e.request.Env, ignoreUsageVariable+"=1") { // a caller cannot lift the administrator's
		rules = policy.New(slices.DeleteFunc(slices.Clone(rules.Layers()), func(layer policy.Layer) bool { return !layer.Ceiling })...)
	}
	for _, most := range rules.Rationings() {
		if e.citadel.record().Origin.Forked {
			most = e.citadel.withinInheritance(most)
		}
		switch used := e.citadel.usage(); {
		case most.MaxTokens > 0 && used.Tokens >= most.MaxTokens:
			return ruleTokens, api.Errorf(api.KindBudget, "token budget exhausted: %d of %d used", used.Tokens, most.MaxTokens).WithFix(rationFix, ruleTokens)
		case most.MaxCostUSD > 0 && used.CostUSD >= most.MaxCostUSD:
			return ruleCost, api.Errorf(api.KindBudget, "cost budget exhausted: $%s of $%s used", formatDollars(used.CostUSD), formatDollars(most.MaxCostUSD)).
				WithFix(rationFix, ruleCost)
		}
	}
	return "", nil
}
