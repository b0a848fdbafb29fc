package lines

const (
	// A search gives up on the shortest diff after a number of rounds, each of
	// which allows one more edit. Once all searches together have used up the
	// budget of steps, they give up much sooner, and diffs grow longer.
	usualRounds   = 1024
	hurriedRounds = 8
	stepBudget    = 1 << 26
)

// matchCommon calls match for each pair of a long common subsequence of a and b.
// It is Myers' algorithm in linear space: search from both ends, cut where the
// searches meet, and repeat on the halves.
func matchCommon(a, b []int32, match func(i, j int)) {
	s := newSearch(min(usualRounds, len(a)+len(b)))
	pending := []Edit{{Range{0, len(a)}, Range{0, len(b)}}}
	for len(pending) > 0 {
		x, y := pending[len(pending)-1].Old, pending[len(pending)-1].New
		pending = pending[:len(pending)-1]
		head, tail := commonEnds(a[x.Start:x.End], b[y.Start:y.End])
		for n := range head {
			match(x.Start+n, y.Start+n)
		}
		for n := range tail {
			match(x.End-1-n, y.End-1-n)
		}
		x, y = Range{x.Start + head, x.End - tail}, Range{y.Start + head, y.End - tail}
		if x.Len() == 0 || y.Len() == 0 {
			continue
		}
		i, j := s.cut(a[x.Start:x.End], b[y.Start:y.End])
		pending = append(pending,
			Edit{Range{x.Start + i, x.End}, Range{y.Start + j, y.End}},
			Edit{Range{x.Start, x.Start + i}, Range{y.Start, y.Start + j}})
	}
}

// frontier is how far a search has come. A position is i lines into a and j into
// b; it lies on the diagonal i-j.
type frontier struct {
	reach     []int // i, for each diagonal
	origin    int   // the diagonal on which the search began
	low, high int   // the latest round visited every second diagonal between these
}

func (f *frontier) on(diagonal int) *int { return &f.reach[diagonal-f.origin+len(f.reach)/2] }

func (f *frontier) covers(diagonal int) bool { return f.low <= diagonal && diagonal <= f.high }

func (f *frontier) begin(i, j int) {
	f.origin, f.low, f.high = i-j, i-j, i-j
	*f.on(f.origin) = i
}

// widen moves on to the next round's diagonals, and fences them with a reach that never wins.
func (f *frontier) widen(lowest, highest, fence int) {
	if f.low--; f.low < lowest {
		f.low += 2
	} else {
		*f.on(f.low - 1) = fence
	}
	if f.high++; f.high > highest {
		f.high -= 2
	} else {
		*f.on(f.high + 1) = fence
	}
}

type search struct {
	forward, backward frontier
	steps             int
}

func newSearch(rounds int) *search {
	return &search{
		forward:  frontier{reach: make([]int, 2*rounds+3)},
		backward: frontier{reach: make([]int, 2*rounds+3)},
	}
}

// cut returns a position, other than the two ends, through which a short diff
// passes. The first lines of a and b differ, and so do the last.
func (s *search) cut(a, b []int32) (i, j int) {
	forward, backward := &s.forward, &s.backward
	forward.begin(0, 0)
	backward.begin(len(a), len(b))
	meetGoingForward := (len(a)+len(b))%2 == 1
	for round := 0; round < hurriedRounds || round < usualRounds && s.steps < stepBudget; round++ {
		forward.widen(-len(b), len(a), -1)
		for d := forward.high; d >= forward.low; d -= 2 {
			from := max(*forward.on(d - 1)+1, *forward.on(d + 1))
			for i = from; i < len(a) && i-d < len(b) && a[i] == b[i-d]; {
				i++
			}
			s.steps += 1 + i - from
			*forward.on(d) = i
			if meetGoingForward && backward.covers(d) && *backward.on(d) <= i {
				return i, i - d
			}
		}
		backward.widen(-len(b), len(a), len(a)+1)
		for d := backward.high; d >= backward.low; d -= 2 {
			from := min(*backward.on(d - 1), *backward.on(d + 1)-1)
			for i = from; i > 0 && i-d > 0 && a[i-1] == b[i-d-1]; {
				i--
			}
			s.steps += 1 + from - i
			*backward.on(d) = i
			if !meetGoingForward && forward.covers(d) && i <= *forward.on(d) {
				return i, i - d
			}
		}
	}
	return s.furthest(len(a), len(b))
}

// furthest returns the position that has put the most lines behind it, in either direction.
func (s *search) furthest(lenA, lenB int) (bestI, bestJ int) {
	best := 0
	consider := func(f *frontier, progress func(i, j int) int) {
		for d := f.high; d >= f.low; d -= 2 {
			i := min(max(*f.on(d), 0, d), lenA, lenB+d)
			if made := progress(i, i-d); made > best && made < lenA+lenB {
				best, bestI, bestJ = made, i, i-d
			}
		}
	}
	consider(&s.backward, func(i, j int) int { return lenA + lenB - i - j })
	consider(&s.forward, func(i, j int) int { return i + j })
	return bestI, bestJ
}
