package freeze

import (
	"errors"
	"io"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// Manifest is the record of the folder that a base was made from.
type Manifest struct {
	store *tree.Store
	base  Base
	top   *entry
}

// Load reads the manifest of a base.
func Load(store *tree.Store, base Base) (*Manifest, error) {
	top, err := loadManifest(store, base)
	if err != nil {
		return nil, err
	}
	return &Manifest{store, base, top}, nil
}

// Difference is how a folder has moved on from a base.
type Difference struct {
	// Changed lists, sorted, the paths whose type, permission bits or content differ.
	Changed []string
	// Touched is set if a file outside .git has a new mtime, which build tools go by.
	Touched bool

	base Base
	// outdated is set by any difference, a directory's mtime or a refreshed index included.
	outdated bool
}

// Any reports whether a copy on that base would show something outdated.
func (d *Difference) Any() bool { return len(d.Changed) > 0 || d.Touched }

// suspect is a file whose stat data cannot tell whether it has changed.
type suspect struct {
	path     string
	old, now *entry
	same     bool
	exactly  bool
}

type comparer struct {
	Difference
	suspects []*suspect
}

// Compare finds how the folder differs from a base. Files that prove to be the
// same get their new stat data in the manifest, and are not read again.
func (s *Snapshot) Compare(manifest *Manifest) (*Difference, error) {
	c := &comparer{Difference: Difference{base: manifest.base}}
	c.match(tree.Top, manifest.top, s.top)
	if err := s.examine(manifest, c.suspects); err != nil {
		return nil, err
	}
	learned := false
	for _, file := range c.suspects {
		learned = c.judge(file) || learned
	}
	slices.Sort(c.Changed)
	if learned {
		// Failing to save, on a full disk for one, costs only the same reading next time.
		_ = saveManifest(manifest.store, manifest.base, manifest.top)
	}
	return &c.Difference, nil
}

func (c *comparer) change(path string, now *entry) {
	c.Changed, c.outdated = append(c.Changed, path), true
	if now != nil {
		now.fresh = true
	}
}

func (c *comparer) match(path string, old, now *entry) {
	if now != nil {
		now.inLayer, now.fresh, now.equivalent = old != nil && old.inLayer, false, false
	}
	switch {
	case old == nil || now == nil || old.mode != now.mode:
		c.change(path, now)
	case now.isDir():
		// Every git command leaves a new mtime on .git, by way of its lock files.
		if old.mtime != now.mtime && git.Classify(path) == git.Outside {
			now.fresh, c.outdated = true, true
		}
	case old.trusted(now):
		now.equivalent = old.equivalent
		c.outdated = c.outdated || old.equivalent
	case old.size == now.size || git.Classify(path) == git.Index:
		c.suspects = append(c.suspects, &suspect{path: path, old: old, now: now})
	default:
		c.change(path, now)
	}
	zip(old, now, func(name string, oldChild, child *entry) {
		if child == nil && now != nil {
			now.fresh = true
		}
		c.match(tree.Join(path, name), oldChild, child)
	})
}

func (f facts) trusted(now *entry) bool {
	return !f.racy && f.ino == now.ino && f.size == now.size && f.mtime == now.mtime && f.ctime == now.ctime
}

// examine compares the suspects' content with the base's.
func (s *Snapshot) examine(manifest *Manifest, suspects []*suspect) error {
	if len(suspects) == 0 {
		return nil
	}
	frozen, err := Open(manifest.store, manifest.base)
	if err != nil {
		return err
	}
	defer frozen.Close()
	readers := newCrew()
	for _, file := range suspects {
		layer := frozen.layers[len(frozen.layers)-1]
		if file.old.inLayer {
			layer = frozen.layers[0]
		}
		readers.Go(func() error {
			if err := file.examine(layer, s.folder); !errors.Is(err, fs.ErrPermission) {
				return err
			}
			return nil // it counts as changed, and copying it finds out more
		})
	}
	return readers.Wait()
}

func (f *suspect) examine(layer, folder *tree.Root) (err error) {
	if f.now.kind() == unix.S_IFLNK {
		f.exactly, err = tree.SameTarget(layer, f.path, folder, f.path)
	} else {
		f.exactly, err = tree.Comparison(tree.SameBytes).Files(layer, f.path, folder, f.path)
	}
	f.same = f.exactly
	if err == nil && !f.same && git.Classify(f.path) == git.Index {
		f.same, err = tree.Comparison(SameIndex).Files(layer, f.path, folder, f.path)
	}
	return err
}

// judge notes the outcome for a suspect, and reports whether the manifest has learned anything.
func (c *comparer) judge(file *suspect) bool {
	old, now := file.old, file.now
	switch {
	case !file.same:
		c.change(file.path, now)
		return false
	case old.mtime != now.mtime && git.Classify(file.path) == git.Outside:
		now.fresh, c.Touched, c.outdated = true, true, true
		return false
	}
	now.equivalent = !file.exactly
	c.outdated = c.outdated || now.equivalent
	learned := old.facts != now.facts
	old.facts = now.facts
	return learned
}

// SameIndex is the [tree.Comparison] for git indexes. One that cannot be parsed is like no other.
func SameIndex(a, b io.Reader) (bool, error) {
	same, err := git.SameIndex(a, b)
	return same && err == nil, nil
}
