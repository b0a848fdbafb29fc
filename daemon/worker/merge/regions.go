package merge

import (
	"iter"

	"github.com/runeward/runeward/daemon/worker/lines"
)

// side is one of the three versions of a file.
type side int

const (
	inBase side = iota
	inTask
	inFolder
)

var bothSides = [...]side{inFolder, inTask}

// three holds a value for each side.
type three[T any] [3]T

// agreed returns the value that keeps the changes of both sides, unless they differ.
func agreed[T comparable](v three[T]) (value T, ok bool) {
	if v[inFolder] == v[inBase] {
		return v[inTask], true
	}
	return v[inFolder], v[inTask] == v[inBase] || v[inTask] == v[inFolder]
}

// region is a stretch of the base, with what each side has in its place.
type region struct {
	at    three[lines.Range]
	edits three[[]lines.Edit] // from the base
}

// regions cuts a base of the given length into stretches that neither side
// edited and stretches of edits that overlap or touch.
func regions(length int, edits three[[]lines.Edit]) iter.Seq[region] {
	return func(yield func(region) bool) {
		var next three[int]
		emit := func(end int, taken three[int]) bool {
			var r region
			for s := range edits {
				r.edits[s], edits[s] = edits[s][:taken[s]], edits[s][taken[s]:]
				r.at[s] = lines.Range{Start: next[s], End: next[s] + end - next[inBase]}
				for _, edit := range r.edits[s] {
					r.at[s].End += edit.New.Len() - edit.Old.Len()
				}
			}
			for s := range next {
				next[s] = r.at[s].End
			}
			return yield(r)
		}
		for {
			start := length
			for _, s := range bothSides {
				if len(edits[s]) > 0 {
					start = min(start, edits[s][0].Old.Start)
				}
			}
			if !emit(start, three[int]{}) || len(edits[inTask])+len(edits[inFolder]) == 0 || !emit(chain(start, edits)) {
				return
			}
		}
	}
}

// chain follows touching edits from start. It returns where they end, and how many each side has.
func chain(start int, edits three[[]lines.Edit]) (end int, taken three[int]) {
	end = start
	for grew := true; grew; {
		grew = false
		for _, s := range bothSides {
			if rest := edits[s][taken[s]:]; len(rest) > 0 && rest[0].Old.Start <= end {
				end, grew = max(end, rest[0].Old.End), true
				taken[s]++
			}
		}
	}
	return end, taken
}
