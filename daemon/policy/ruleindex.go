package policy

import (
	"iter"
	"math/bits"
	"slices"
	"strings"
)

const (
	gramBytes  = 3
	bucketBits = 13
)

// A ruleIndex spares an action the rules that cannot match it. Each rule is
// filed under one run of literal bytes that it needs: the rarest among all rules.
type ruleIndex struct {
	buckets [][]int32 // empty if no rule is filed
	unfiled []uint64  // a bit for each rule that has no such run
}

func bucketAt(text string, at int) uint32 {
	const goldenRatio = 0x9e3779b1
	return (uint32(text[at]) | uint32(text[at+1])<<8 | uint32(text[at+2])<<16) * goldenRatio >> (32 - bucketBits)
}

// neededBuckets yields those that any action which the rule matches falls in.
func (r *rule) neededBuckets(yield func(uint32) bool) {
	for _, piece := range slices.Concat(r.action, r.program) {
		for literal := range strings.SplitSeq(piece, "?") {
			for at := 0; at+gramBytes <= len(literal); at++ {
				if !yield(bucketAt(literal, at)) {
					return
				}
			}
		}
	}
}

func newRuleIndex(rules []rule) ruleIndex {
	index := ruleIndex{unfiled: make([]uint64, (len(rules)+wordBits-1)/wordBits)}
	demand := map[uint32]int{}
	for i := range rules {
		for bucket := range rules[i].neededBuckets {
			demand[bucket]++
		}
	}
	if len(demand) > 0 {
		index.buckets = make([][]int32, 1<<bucketBits)
	}
	for i := range rules {
		needed := slices.Collect(rules[i].neededBuckets)
		if len(needed) == 0 {
			index.unfiled[i/wordBits] |= 1 << (i % wordBits)
			continue
		}
		rarest := slices.MinFunc(needed, func(x, y uint32) int { return demand[x] - demand[y] })
		index.buckets[rarest] = append(index.buckets[rarest], int32(i))
	}
	return index
}

// candidates yields, in order, at least the rules that match.
func (x *ruleIndex) candidates(action string, programs []string) iter.Seq[int] {
	return func(yield func(int) bool) {
		marked := append(make([]uint64, 0, 16), x.unfiled...)
		if len(x.buckets) > 0 {
			var seen [1 << bucketBits / wordBits]uint64
			x.mark(action, marked, seen[:])
			for _, program := range programs {
				x.mark(program, marked, seen[:])
			}
		}
		for w, word := range marked {
			for ; word != 0; word &= word - 1 {
				if !yield(w*wordBits + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

func (x *ruleIndex) mark(text string, marked, seen []uint64) {
	for at := 0; at+gramBytes <= len(text); at++ {
		if bucket := bucketAt(text, at); seen[bucket/wordBits]&(1<<(bucket%wordBits)) == 0 {
			seen[bucket/wordBits] |= 1 << (bucket % wordBits)
			for _, i := range x.buckets[bucket] {
				marked[i/wordBits] |= 1 << (i % wordBits)
			}
		}
	}
}
