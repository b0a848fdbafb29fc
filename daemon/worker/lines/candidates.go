package lines

import "math/bits"

const (
	alwaysFrequent = 1024 // a line that occurs this often is frequent in a file of any size
	neighbourhood  = 100  // how far to look on each side of a frequent line
)

// census counts how often each of the distinct lines occurs.
func (v version) census(distinct int) []int32 {
	counts := make([]int32, distinct)
	for _, id := range v.ids {
		counts[id]++
	}
	return counts
}

// candidates marks the lines within r as changed, and lists those worth seeking
// in the other version. That leaves out lines which it lacks, and frequent ones
// amid those: a blank line in a rewritten passage matches only by chance.
func (v version) candidates(r Range, inOther []int32) []int32 {
	frequent := int32(min(roughRoot(len(v.ids)), alwaysFrequent))
	survey := func(from, step int) (absent, common int) {
		for i, n := from+step, 0; i >= r.Start && i < r.End && n < neighbourhood; i, n = i+step, n+1 {
			switch count := inOther[v.ids[i]]; {
			case count == 0:
				absent++
			case count >= frequent:
				common++
			default:
				return absent, common
			}
		}
		return absent, common
	}
	lastAbsent := -neighbourhood - 1
	stranded := func(i int) bool {
		if i-lastAbsent > neighbourhood {
			return false
		}
		absentAbove, commonAbove := survey(i, -1)
		absentBelow, commonBelow := survey(i, +1)
		return absentAbove > 0 && absentBelow > 0 && absentAbove+absentBelow > 3*(commonAbove+commonBelow+2)
	}
	kept := make([]int32, 0, r.Len())
	for i := r.Start; i < r.End; i++ {
		v.changed[i] = true
		if count := inOther[v.ids[i]]; count == 0 {
			lastAbsent = i
		} else if count < frequent || !stranded(i) {
			kept = append(kept, int32(i))
		}
	}
	return kept
}

func (v version) pick(indexes []int32) []int32 {
	ids := make([]int32, len(indexes))
	for i, index := range indexes {
		ids[i] = v.ids[index]
	}
	return ids
}

// roughRoot returns the least power of two above the square root of n.
func roughRoot(n int) int { return 1 << ((bits.Len(uint(n)) + 1) / 2) }
