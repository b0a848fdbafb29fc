// Package subsume proves that one Charter grants no more than another.
//
// Whatever cannot be decided within a fixed amount of work counts as more.
// Commands are compared as they are judged before they start: what an allowed
// command goes on to execute meets only the rules of its own Charter.
package subsume

import (
	"fmt"

	"github.com/runeward/runeward/daemon/charter"
)

// Side is a Charter, taken as trusted, and where its workspace appears.
type Side struct {
	*charter.Charter
	Workdir string
	// Unmatched stands in for a policy_default that the Charter does not give.
	Unmatched charter.Verdict
}

// Excess is the first way in which a child may be freer than its parent.
type Excess struct {
	Dimension string
	Key       string // of the child, or of the parent if the child lacks it
	Detail    string
}

func (e *Excess) Error() string { return fmt.Sprintf("%s: %s %s", e.Dimension, e.Key, e.Detail) }

func excess(key, format string, args ...any) *Excess {
	return &Excess{Key: key, Detail: fmt.Sprintf(format, args...)}
}

// Check returns nil only if the child provably grants no more than the parent.
func Check(parent, child Side) *Excess {
	for _, dimension := range []struct {
		name  string
		check func(parent, child Side) *Excess
	}{
		{"isolation", checkIsolation}, {"host", checkHost}, {"filesystem", checkFilesystem}, {"process", checkProcess},
		{"features", checkFeatures}, {"rationing", checkRationing}, {"secrets", checkSecrets}, {"chronicle", checkChronicle},
		{"review", checkReview}, {"network", checkNetwork}, {"policy", checkActions},
	} {
		if found := dimension.check(parent, child); found != nil {
			found.Dimension = dimension.name
			return found
		}
	}
	return nil
}

// A demand is something that must hold of one key.
type demand struct {
	key   string
	holds bool
}

// unmet blames the first demand that fails.
func unmet(detail string, demands ...demand) *Excess {
	for _, d := range demands {
		if !d.holds {
			return &Excess{Key: d.key, Detail: detail}
		}
	}
	return nil
}

const (
	differs = "differs from the parent's"
	looser  = "is looser than the parent's"
)

// freedom ranks verdicts.
func freedom(verdict charter.Verdict) int {
	switch verdict {
	case charter.Allow:
		return 2
	case charter.Ask:
		return 1
	default:
		return 0
	}
}

// capped reports whether a child's limit, of which zero is none, keeps within the parent's.
func capped[Limit ~int | ~int64 | ~float64](parent, child Limit) bool {
	return parent == 0 || child > 0 && child <= parent
}

// lacking returns the index of the first item that matches none of the others, or -1.
func lacking[Item any](items, others []Item, matches func(item, other Item) bool) int {
next:
	for i, item := range items {
		for _, other := range others {
			if matches(item, other) {
				continue next
			}
		}
		return i
	}
	return -1
}

func equal[Item comparable](a, b Item) bool { return a == b }
