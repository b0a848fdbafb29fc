package apply

import (
	"cmp"
	"path"
	"slices"
	"strconv"

	"github.com/runeward/runeward/daemon/worker/git"
)

// rank is the order of installation. Whoever sees a ref move finds all that it names.
type rank uint8

const (
	rankObject rank = iota
	rankFile
	rankMode // a directory's mode: the one change that is not a rename
	rankIndex
	rankRef
)

// change turns what Old describes into what New does.
type change struct {
	Path string   `cbor:"path"`
	Slot int      `cbor:"slot"` // its name among the slots, and later in displacedDir
	Rank rank     `cbor:"rank"`
	Old  manifest `cbor:"old,omitempty"`
	New  manifest `cbor:"new,omitempty"`
}

func rankOf(at string) rank {
	switch partOf(at) {
	case git.Object:
		return rankObject
	case git.Index:
		return rankIndex
	case git.Ref:
		return rankRef
	default:
		return rankFile
	}
}

// sortChanges orders by rank, and within one keeps a directory's changes together.
func sortChanges(changes []*change) {
	slices.SortStableFunc(changes, func(a, b *change) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(path.Dir(a.Path), path.Dir(b.Path)))
	})
}

// renamedBy returns the paths that changes swap as a whole.
func renamedBy(changes []*change) pathSet {
	renamed := pathSet{}
	for _, ch := range changes {
		if ch.Rank != rankMode {
			renamed[ch.Path] = true
		}
	}
	return renamed
}

func (ch *change) slotName() string { return strconv.Itoa(ch.Slot) }

func (c *commit) slotOf(ch *change) place { return place{c.slots, ch.slotName()} }

// eachChange visits changes in order, each with its directory open and writable.
// The directory is nil if it is gone, and for a change of mode it is the one to change.
func (c *commit) eachChange(changes []*change, visit func(ch *change, dir *node) error) error {
	for len(changes) > 0 {
		first, size := changes[0], 1
		at, need := first.Path, uint32(0)
		if first.Rank != rankMode {
			at, need = path.Dir(at), 0o300
			for size < len(changes) && changes[size].Rank == first.Rank && path.Dir(changes[size].Path) == at {
				size++
			}
		}
		if err := c.visitRun(changes[:size], at, need, visit); err != nil {
			return err
		}
		changes = changes[size:]
	}
	return nil
}

func (c *commit) visitRun(run []*change, at string, need uint32, visit func(*change, *node) error) error {
	dir, err := c.resolveDir(at)
	if err != nil {
		return err
	}
	defer dir.close()
	visitAll := func() error {
		for _, ch := range run {
			if err := visit(ch, dir); err != nil {
				return err
			}
		}
		return nil
	}
	if dir == nil {
		return visitAll()
	}
	return c.borrow(dir, need, visitAll)
}

// flushChanges makes the renames and modes of all changes durable.
func (c *commit) flushChanges() error {
	dirs := []string{c.slots.path}
	for _, ch := range c.changes {
		if ch.Rank == rankMode {
			dirs = append(dirs, ch.Path)
		} else {
			dirs = append(dirs, path.Dir(ch.Path))
		}
	}
	for _, kept := range c.kept {
		dirs = append(dirs, path.Dir(kept))
	}
	return flush(c.folder, dirs, c.slots.syncfs)
}
