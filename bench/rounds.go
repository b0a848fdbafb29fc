package main

import (
	"math/rand/v2"
	"slices"
	"time"
)

// A contender is one side of a comparison. Only run is timed.
type contender struct {
	name   string
	before func()
	run    func() time.Duration
	after  func()
	sparse bool // slow enough to take part in only every tenth round

	seconds []float64
}

// race runs the contenders once each per round, so that drift hits all alike.
// The order is shuffled, so that none always inherits the same one's caches.
// A tenth as many rounds, and at least one, come first and are not counted.
func (l *lab) race(rounds int, contenders ...*contender) {
	if l.quick {
		rounds = max(1, rounds/20)
	}
	order := rand.New(rand.NewPCG(1, 1))
	for round := -max(1, rounds/10); round < rounds; round++ {
		for _, i := range order.Perm(len(contenders)) {
			c := contenders[i]
			if c.sparse && round%10 != 0 && round != -1 {
				continue
			}
			if c.before != nil {
				c.before()
			}
			l.syncDisk() // else a contender that syncs would pay for another's writes
			took := c.run()
			if round >= 0 {
				c.seconds = append(c.seconds, took.Seconds())
			}
			if c.after != nil {
				c.after()
			}
		}
	}
}

func (c *contender) median() float64 { return median(c.seconds) }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
