package rest

import (
	"testing"
	"time"

	"github.com/runeward/runeward/client/api"
)

func TestLongSpendingSeriesIsBoundedAndKeepsItsSums(t *testing.T) {
	const events = 5*maxSpendingPoints + 3
	series := spendingSeries{perPoint: 1}
	for i := range int64(events) {
		series.add(pointOf(api.LogEvent{Time: time.Unix(i, 0), Meta: map[string]string{"input": "2", "output": "1", "cost_usd": "0.5"}}))
	}
	var sum spendingPoint
	for _, point := range series.points {
		sum = sum.plus(point)
	}
	if len(series.points) > maxSpendingPoints || sum.Tokens != 3*events || sum.CostUSD != 0.5*events || sum.Time.Unix() != events-1 {
		t.Fatalf("%d points add up to %+v", len(series.points), sum)
	}
}
