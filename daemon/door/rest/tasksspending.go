package rest

import (
	"strconv"
	"time"

	"github.com/runeward/runeward/client/api"
)

const maxSpendingPoints = 1000

type spendingReport struct {
	api.Spending
	Series []spendingPoint `json:"series"`
}

// spendingPoint is what was used since the point before.
type spendingPoint struct {
	Time time.Time `json:"time"`
	api.Usage
	// ReportedUSD is an agent's own figure, which may cover the same requests as CostUSD.
	ReportedUSD float64 `json:"reported_usd,omitempty"`
	Model       string  `json:"model,omitempty"`
}

func taskSpending(r *request, _ none) (spendingReport, error) {
	budgets, err := r.caller.Daemon.Budget(r.Context(), api.BudgetRequest{Task: r.task(), Env: r.caller.Plane.Env})
	if err != nil {
		return spendingReport{}, err
	}
	series := spendingSeries{perPoint: 1}
	err = r.caller.Daemon.Log(r.Context(), api.TimelineRequest{Task: r.task(), Kinds: []api.LogKind{api.LogTask}}, func(events []api.LogEvent) error {
		for _, event := range events {
			if event.Tool == "usage" {
				series.add(pointOf(event))
			}
		}
		return nil
	})
	return spendingReport{budgets.Spending, list(series.points)}, err
}

// pointOf counts a figure that the event lacks as zero.
func pointOf(event api.LogEvent) spendingPoint {
	point := spendingPoint{Time: event.Time, Model: event.Meta["model"]}
	for _, name := range []string{"tokens", "input", "output", "cache_read", "cache_write"} {
		tokens, _ := strconv.ParseInt(event.Meta[name], 10, 64)
		point.Tokens += tokens
	}
	point.CostUSD, _ = strconv.ParseFloat(event.Meta["cost_usd"], 64)
	point.ReportedUSD, _ = strconv.ParseFloat(event.Meta["reported_usd"], 64)
	return point
}

func (p spendingPoint) plus(later spendingPoint) spendingPoint {
	later.Tokens += p.Tokens
	later.CostUSD += p.CostUSD
	later.ReportedUSD += p.ReportedUSD
	if later.Model != p.Model {
		later.Model = ""
	}
	return later
}

// spendingSeries halves its resolution whenever it is full, and keeps its sums.
type spendingSeries struct {
	points          []spendingPoint
	added, perPoint int
}

func (s *spendingSeries) add(point spendingPoint) {
	if s.added == maxSpendingPoints*s.perPoint {
		for i := range maxSpendingPoints / 2 {
			s.points[i] = s.points[2*i].plus(s.points[2*i+1])
		}
		s.points, s.perPoint = s.points[:maxSpendingPoints/2], 2*s.perPoint
	}
	if last := len(s.points) - 1; s.added%s.perPoint != 0 {
		s.points[last] = s.points[last].plus(point)
	} else {
		s.points = append(s.points, point)
	}
	s.added++
}
