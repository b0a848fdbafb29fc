// Package lines finds the differences between two texts, in time near linear in
// their size.
//
// Repeated lines admit many equally short diffs, and the choice among them
// decides whether a merge is clean and what it yields. This package chooses as
// git does, which general diff libraries do not.
package lines

// Sequence is a list of lines, or of anything else that compares as strings.
type Sequence interface {
	Len() int
	At(i int) string
}

// Range is the lines from Start up to but not including End, counted from 0.
type Range struct{ Start, End int }

// Len is the number of lines.
func (r Range) Len() int { return r.End - r.Start }

// Edit replaces a run of old lines by a run of new ones. One of them may be empty.
type Edit struct{ Old, New Range }

// version is one of the two sequences, with equal lines given equal numbers.
type version struct {
	ids     []int32
	changed []bool
}

// Diff returns the edits that turn before into after, in order, with at least
// one common line between any two.
func Diff(before, after Sequence) []Edit {
	numbers := map[string]int32{}
	a, b := number(before, numbers), number(after, numbers)
	head, tail := commonEnds(a.ids, b.ids)
	keptA := a.candidates(Range{head, len(a.ids) - tail}, b.census(len(numbers)))
	keptB := b.candidates(Range{head, len(b.ids) - tail}, a.census(len(numbers)))
	matchCommon(a.pick(keptA), b.pick(keptB), func(i, j int) {
		a.changed[keptA[i]], b.changed[keptB[j]] = false, false
	})
	a.slide(b)
	b.slide(a)
	return edits(a, b)
}

func number(sequence Sequence, numbers map[string]int32) version {
	v := version{make([]int32, sequence.Len()), make([]bool, sequence.Len())}
	for i := range v.ids {
		line := sequence.At(i)
		id, seen := numbers[line]
		if !seen {
			id = int32(len(numbers))
			numbers[line] = id
		}
		v.ids[i] = id
	}
	return v
}

// commonEnds counts the lines that a and b both start with, and of the rest, end with.
func commonEnds(a, b []int32) (head, tail int) {
	shorter := min(len(a), len(b))
	for head < shorter && a[head] == b[head] {
		head++
	}
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}

// runFrom returns the run of changed lines, perhaps empty, that begins at start.
func (v version) runFrom(start int) Range {
	end := start
	for end < len(v.changed) && v.changed[end] {
		end++
	}
	return Range{start, end}
}

// runTo returns the run of changed lines, perhaps empty, that stops at end.
func (v version) runTo(end int) Range {
	start := end
	for start > 0 && v.changed[start-1] {
		start--
	}
	return Range{start, end}
}

func edits(a, b version) []Edit {
	var found []Edit
	for i, j := 0, 0; i <= len(a.ids); {
		edit := Edit{a.runFrom(i), b.runFrom(j)}
		if edit.Old.Len()+edit.New.Len() > 0 {
			found = append(found, edit)
		}
		i, j = edit.Old.End+1, edit.New.End+1
	}
	return found
}

// Cluster groups edits that have at most gap common lines between them.
func Cluster(edits []Edit, gap int) [][]Edit {
	var clusters [][]Edit
	for len(edits) > 0 {
		n := 1
		for n < len(edits) && edits[n].Old.Start-edits[n-1].Old.End <= gap {
			n++
		}
		clusters, edits = append(clusters, edits[:n]), edits[n:]
	}
	return clusters
}

// Cover returns the one edit that reaches from the first of edits to the last.
func Cover(edits []Edit) Edit {
	first, last := edits[0], edits[len(edits)-1]
	return Edit{Range{first.Old.Start, last.Old.End}, Range{first.New.Start, last.New.End}}
}
