package citadel

import (
	"sync"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/budget"
)

// counts are an account's since the daemon started.
type counts struct {
	mu sync.Mutex
	api.Counts
}

// Counts sums those of every account that the caller may audit.
func (s *Service) Counts(caller Caller, _ struct{}) (api.Counts, error) {
	var sum counts
	for _, a := range s.auditable(caller) {
		a.counts.mu.Lock()
		sum.add(a.counts.Counts)
		a.counts.mu.Unlock()
	}
	return sum.Counts, nil
}

func (c *counts) add(more api.Counts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Actions == nil {
		c.Counts = api.Counts{Actions: map[string]map[api.Verdict]uint64{}, Durations: map[string]api.Durations{}, Usage: map[string]api.Usage{}}
	}
	c.Created += more.Created
	for tool, verdicts := range more.Actions {
		if c.Actions[tool] == nil {
			c.Actions[tool] = map[api.Verdict]uint64{}
		}
		for verdict, count := range verdicts {
			c.Actions[tool][verdict] += count
		}
	}
	for tool, durations := range more.Durations {
		sum := c.Durations[tool]
		sum.Count, sum.Seconds = sum.Count+durations.Count, sum.Seconds+durations.Seconds
		for i, count := range durations.AtMost {
			sum.AtMost[i] += count
		}
		c.Durations[tool] = sum
	}
	for name, usage := range more.Usage {
		c.Usage[name] = api.Usage{Tokens: c.Usage[name].Tokens + usage.Tokens, CostUSD: c.Usage[name].CostUSD + usage.CostUSD}
	}
}

func (c *counts) addVerdict(tool string, verdict api.Verdict) {
	c.add(api.Counts{Actions: map[string]map[api.Verdict]uint64{tool: {verdict: 1}}})
}

func (c *counts) addDuration(tool string, took time.Duration) {
	one := api.Durations{Count: 1, Seconds: took.Seconds()}
	for i, bound := range api.DurationBounds {
		if one.Seconds <= bound {
			one.AtMost[i] = 1
		}
	}
	c.add(api.Counts{Durations: map[string]api.Durations{tool: one}})
}

// countUsage leaves out corrections downwards, which a counter cannot take.
func (c *citadel) countUsage(change budget.Amount) {
	usage := api.Usage{Tokens: max(change.Tokens, 0), CostUSD: float64(max(change.Cost, 0)) / float64(budget.Dollars(1))}
	c.account.counts.add(api.Counts{Usage: map[string]api.Usage{c.charterName(): usage}})
}
