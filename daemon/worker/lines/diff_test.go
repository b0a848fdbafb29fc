package lines

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func randomText(random *rand.Rand, length, distinct int) string {
	var text strings.Builder
	for range length {
		fmt.Fprintln(&text, random.IntN(distinct))
	}
	return text.String()
}

// checkedDiff returns how many lines the diff removes and adds.
func checkedDiff(t *testing.T, before, after Text) (cost int) {
	t.Helper()
	var rebuilt strings.Builder
	done := 0
	for i, edit := range Diff(before, after) {
		if i > 0 && edit.Old.Start <= done {
			t.Fatalf("edit %v touches the one before it", edit)
		}
		rebuilt.WriteString(before.Slice(Range{done, edit.Old.Start}) + after.Slice(edit.New))
		done, cost = edit.Old.End, cost+edit.Old.Len()+edit.New.Len()
	}
	if rebuilt.String()+before.Slice(Range{done, before.Len()}) != after.content {
		t.Fatalf("the edits do not turn %.200q into %.200q", before.content, after.content)
	}
	return cost
}

func leastCost(a, b Text) int {
	common := make([]int, b.Len()+1)
	for i := range a.Len() {
		above := slices.Clone(common)
		for j := range b.Len() {
			if common[j+1] = max(common[j], above[j+1]); a.At(i) == b.At(j) {
				common[j+1] = above[j] + 1
			}
		}
	}
	return a.Len() + b.Len() - 2*common[b.Len()]
}

func TestSmallDiffsAreShortest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		distinct := 1 + random.IntN(6)
		before, after := Split(randomText(random, random.IntN(30), distinct)), Split(randomText(random, random.IntN(30), distinct))
		if got, want := checkedDiff(t, before, after), leastCost(before, after); got != want {
			t.Fatalf("%q to %q changes %d lines, want %d", before.content, after.content, got, want)
		}
	}
}

// A quadratic diff would not finish these.
func TestHardInputs(t *testing.T) {
	const size = 400_000
	random := rand.New(rand.NewPCG(2, 2))
	varied := randomText(random, size, 1<<30)
	reversed := slices.Collect(strings.Lines(varied))
	slices.Reverse(reversed)
	for name, texts := range map[string][2]string{
		"two distinct lines": {randomText(random, size, 2), randomText(random, size, 2)},
		"lopsided":           {randomText(random, size, 3), randomText(random, 50, 3)},
		"reversed":           {varied, strings.Join(reversed, "")},
		"unrelated":          {varied, strings.Repeat("x\n", size)},
		"periodic":           {strings.Repeat("a\nb\n", size/2), strings.Repeat("a\na\nb\n", size/3)},
		"swapped halves":     {strings.Repeat("a\n", size) + strings.Repeat("b\n", size), strings.Repeat("b\n", size) + strings.Repeat("a\n", size)},
		"thinned":            {strings.Repeat("a\nb\n", size/2), strings.Repeat("a\n", size/4)},
	} {
		t.Run(name, func(t *testing.T) { checkedDiff(t, Split(texts[0]), Split(texts[1])) })
	}
}

func TestScatteredEditsInALargeFileStaySmall(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	before := Split(randomText(random, 200_000, 5000))
	var after strings.Builder
	for i := range before.Len() {
		if i%20 != 0 {
			after.WriteString(before.At(i))
		}
	}
	if got, want := checkedDiff(t, before, Split(after.String())), before.Len()/20; got > want+want/10 {
		t.Errorf("deleting %d lines changes %d", want, got)
	}
}
