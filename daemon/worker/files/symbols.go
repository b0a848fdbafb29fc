package files

import (
	"errors"
	"path"
	"slices"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/outline"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// outlinePatience bounds the parsing for one answer. The next goes on from there.
const outlinePatience = 5 * time.Second

var errOutOfTime = errors.New("there was no time for it; ask again")

// outlineEffects says what changed inside each listed file that was modified.
func (r *review) outlineEffects(effects []api.Effect) ([]api.Outline, error) {
	listed := map[string]bool{}
	for _, effect := range effects {
		listed[path.Join(r.workTree(), effect.Path)] = true
	}
	var pairs []tree.Pair
	for _, c := range r.changes {
		if listed[c.Path] && hasOutline(c.Pair) {
			pairs = append(pairs, c.Pair)
		}
	}
	outlines, err := mapInParallel(pairs, r.outlineOf)
	outlines = slices.DeleteFunc(outlines, func(o api.Outline) bool { return len(o.Symbols) == 0 && o.Skipped == "" })
	sortByPath(outlines, func(o api.Outline) string { return o.Path })
	return outlines, err
}

func hasOutline(pair tree.Pair) bool {
	return pair.Old.IsFile() && pair.New.IsFile() && outline.Knows(pair.Path)
}

func (r *review) outlineOf(pair tree.Pair) (api.Outline, error) {
	result, err := r.outlines.get(func() (result api.Outline, err error) {
		if max(pair.Old.Stat.Size, pair.New.Stat.Size) > outline.MaxSize {
			return api.Outline{Skipped: "it is too large"}, nil
		}
		if time.Since(r.opened) > outlinePatience {
			return api.Outline{Skipped: errOutOfTime.Error()}, errOutOfTime
		}
		var sides [2][]byte
		for i, node := range []*tree.Node{pair.Old, pair.New} {
			if sides[i], err = contentOf(node); err != nil {
				return result, err
			}
		}
		if result.Symbols, err = outline.Compare(pair.Path, sides[0], sides[1]); err != nil {
			result.Skipped = err.Error()
		}
		return result, nil
	}, pair.Old, pair.New)
	if result.Path = r.show(pair.Path); tree.Vanished(err) || errors.Is(err, errOutOfTime) {
		err = nil
	}
	return result, err
}

// overlapWith lists the files that another task has changed too. That task is
// not locked and its layers may go, so a failure means only a shorter list.
func (r *review) overlapWith(other Sibling, limit int) (overlaps []api.Overlap) {
	theirs, err := r.worker.openCopy(r.daemon, other.Copy)
	if err != nil {
		return nil
	}
	defer theirs.close()
	for _, c := range r.changes {
		if !c.counts() || c.side().IsDir() {
			continue
		}
		pair, err := findPair(theirs.Pair, c.Path)
		if err != nil || limit > 0 && len(overlaps) == limit {
			break
		}
		if same, err := pair.Same(); same || err != nil {
			continue
		}
		overlap := api.Overlap{Task: other.ID, Path: r.show(c.Path)}
		if hasOutline(c.Pair) && hasOutline(pair) {
			mine, _ := r.outlineOf(c.Pair)
			others, _ := r.outlineOf(pair)
			overlap.Symbols = commonSymbols(mine.Symbols, others.Symbols)
		}
		overlaps = append(overlaps, overlap)
	}
	return overlaps
}

func findPair(pair tree.Pair, at string) (_ tree.Pair, err error) {
	for _, name := range tree.Split(at) {
		if pair, err = pair.Child(name); err != nil {
			break
		}
	}
	return pair, err
}

func commonSymbols(mine, others []api.Symbol) (common []api.Symbol) {
	theirs := map[[2]string]bool{}
	for _, symbol := range others {
		theirs[[2]string{symbol.Kind, symbol.Name}] = true
	}
	for _, symbol := range mine {
		if theirs[[2]string{symbol.Kind, symbol.Name}] {
			common = append(common, symbol)
		}
	}
	return common
}
