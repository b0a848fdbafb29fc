package merge

import "strings"

// joiner finds the glue between merged items, in the manner of the file itself.
type joiner struct {
	syntax
	lists three[list]
	usual map[[2]class]string
}

func newJoiner(x syntax, lists three[list]) joiner {
	j := joiner{x, lists, map[[2]class]string{}}
	for _, items := range lists {
		for i := 1; i < len(items); i++ {
			j.usual[[2]class{items[i-1].class, items[i].class}] = items[i].glue
		}
	}
	return j
}

// between returns the glue that the two items have where they are neighbours,
// or else what one of them has with a neighbour like the other.
func (j joiner) between(left, right place) string {
	next := right.itemIn(j.lists)
	classes := [2]class{left.itemIn(j.lists).class, next.class}
	for _, donor := range []func(s int) (index int, ok bool){
		func(s int) (int, bool) { return right[s], left[s] != nowhere && right[s] == left[s]+1 },
		func(s int) (int, bool) {
			return right[s], right[s] != nowhere && j.lists[s][right[s]-1].class == classes[0]
		},
		func(s int) (int, bool) {
			return left[s] + 1, left[s] != nowhere && j.lists[s][left[s]+1].class == classes[1]
		},
	} {
		if glue, ok := j.borrow(donor); ok {
			return glue
		}
	}
	if glue, ok := j.usual[classes]; ok {
		return glue
	}
	switch {
	case classes[0] == opening:
		return ""
	case j.commas && classes == [2]class{symbol, symbol}:
		return "," + next.glue
	case j.commas:
		return strings.ReplaceAll(next.glue, ",", "")
	case classes[1] == closing || strings.Contains(next.glue, "\n"):
		return next.glue
	}
	return j.eol
}

// borrow merges the glue before the item that donor picks in each version.
func (j joiner) borrow(donor func(s int) (index int, ok bool)) (glue string, found bool) {
	for s := range j.lists {
		index, ok := donor(s)
		if !ok {
			continue
		}
		offered := j.lists[s][index].glue
		if baseIndex, inBaseToo := donor(int(inBase)); !found || !inBaseToo || offered != j.lists[inBase][baseIndex].glue {
			glue, found = offered, true
		}
	}
	return glue, found
}
