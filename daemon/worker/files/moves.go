package files

import (
	"fmt"
	"hash/maphash"
	"path"
	"strings"

	"github.com/runeward/runeward/daemon/worker/tree"
)

// lookalikeTries bounds the directories of equal shape that one is compared with.
const lookalikeTries = 4

// findMoves pairs what was deleted with what was created just like it:
// whole directories first, then files that are not empty.
func (r *review) findMoves() error {
	var deleted, created []*change
	for _, c := range r.changes {
		if c.counts() && c.New == nil {
			deleted = append(deleted, c)
		} else if c.counts() && c.Old == nil {
			created = append(created, c)
		}
	}
	if len(deleted) == 0 || len(created) == 0 {
		return nil
	}
	if err := findMovedDirs(deleted, created); err != nil {
		return err
	}
	return r.findMovedFiles(deleted, created)
}

// side is the one side that a deletion or a creation has.
func (c *change) side() *tree.Node {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

// shapes sums up the names, modes and sizes beneath each directory that holds anything.
func shapes(seed maphash.Seed, changes []*change) map[string]uint64 {
	shape := map[string]uint64{}
	for i := len(changes) - 1; i >= 0; i-- {
		at, stat := changes[i].Path, changes[i].side().Stat
		if changes[i].side().IsDir() {
			stat.Size = 0
		}
		shape[path.Dir(at)] += maphash.String(seed, fmt.Sprint(path.Base(at), "/", stat.Mode, stat.Size, shape[at]))
	}
	return shape
}

// subtree returns the changes at and beneath the first, which follow it.
func subtree(changes []*change) []*change {
	end := 1
	for end < len(changes) && strings.HasPrefix(changes[end].Path, changes[0].Path+"/") {
		end++
	}
	return changes[:end]
}

func findMovedDirs(deleted, created []*change) error {
	seed := maphash.MakeSeed()
	oldShapes, newShapes := shapes(seed, deleted), shapes(seed, created)
	sources := map[uint64][]int{}
	for i, c := range deleted {
		if shape := oldShapes[c.Path]; shape != 0 {
			sources[shape] = append(sources[shape], i)
		}
	}
	for i, c := range created {
		shape := newShapes[c.Path]
		for len(sources[shape]) > 0 && deleted[sources[shape][0]].moved {
			sources[shape] = sources[shape][1:]
		}
		for _, at := range sources[shape][:min(len(sources[shape]), lookalikeTries)] {
			if c.moved {
				break
			}
			if err := pairIfSame(subtree(deleted[at:]), subtree(created[i:])); err != nil {
				return err
			}
		}
	}
	return nil
}

func pairIfSame(from, to []*change) error {
	if len(from) != len(to) {
		return nil
	}
	for i := range from {
		if from[i].moved || from[i].Path[len(from[0].Path):] != to[i].Path[len(to[0].Path):] {
			return nil
		}
		if same, err := (tree.Pair{Old: from[i].Old, New: to[i].New}).Same(); !same {
			return err
		}
	}
	for i := range from {
		from[i].moved, to[i].moved, to[i].source, to[i].inMove = true, true, from[i], i > 0
	}
	return nil
}

func (r *review) findMovedFiles(deleted, created []*change) error {
	type likeness struct {
		mode uint32
		size int64
		sum  sum
	}
	look := func(c *change) likeness { return likeness{mode: c.side().Stat.Mode, size: c.side().Stat.Size} }
	// Only files that have a rival of their size are read.
	candidates := func(among, rivals []*change) (found []*change) {
		sizes := map[likeness]bool{}
		for _, c := range rivals {
			sizes[look(c)] = sizes[look(c)] || !c.moved
		}
		for _, c := range among {
			if !c.moved && c.side().IsFile() && c.side().Stat.Size > 0 && sizes[look(c)] {
				found = append(found, c)
			}
		}
		return found
	}
	both := append(candidates(deleted, created), candidates(created, deleted)...)
	sums, err := mapInParallel(both, func(c *change) (sum, error) { return r.recentSum(c.side()) })
	if err != nil {
		return err
	}
	sources := map[likeness][]*change{}
	for i, c := range both {
		key := look(c)
		if key.sum = sums[i]; c.New == nil {
			sources[key] = append(sources[key], c)
		} else if waiting := sources[key]; len(waiting) > 0 {
			c.source, sources[key] = waiting[0], waiting[1:]
			c.moved, c.source.moved = true, true
		}
	}
	return nil
}
