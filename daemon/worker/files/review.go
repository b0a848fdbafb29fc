package files

import (
	"errors"

	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// change is one path in which a copy differs from its base.
type change struct {
	tree.Pair
	part    git.Part
	ignored bool // stands for all beneath it
	stays   bool // in the copy, at a commit
}

// counts reports whether the change alone is reason enough for a commit.
func (c change) counts() bool { return !c.stays && c.part != git.Log }

// ignoreRule reports whether a path is ignored.
type ignoreRule func(path string, isDir bool) (bool, error)

func ignoreNothing(string, bool) (bool, error) { return false, nil }

// review lists a copy's changes, parents first.
type review struct {
	*worker
	ignored ignoreRule
	changes []change
}

// fate is what a change to a directory decides for the changes inside it.
type fate uint8

const (
	ownFate  fate = iota
	deleted       // a commit removes the directory, with whatever it holds
	stranded      // a commit leaves the directory's change in the copy
)

func (w *worker) review(top tree.Pair, ignored ignoreRule) ([]change, error) {
	if err := top.New.Preload(func(path string) (bool, error) { return ignored(path, true) }); err != nil {
		return nil, err
	}
	r := &review{worker: w, ignored: ignored}
	err := r.visit(top, ownFate)
	return r.changes, err
}

func (r *review) visit(pair tree.Pair, outer fate) error {
	same, err := pair.Same()
	if err != nil || same && !pair.New.IsDir() {
		return err
	}
	part := partOf(pair)
	if part == git.Outside && pair.Path != tree.Top {
		if ignored, err := r.isIgnored(pair); err != nil {
			return err
		} else if ignored {
			return r.visitIgnored(pair, same)
		}
	}
	if !same {
		c := change{Pair: pair, part: part}
		if part != git.Outside {
			if c.part, err = r.judgeInRepository(pair, part, outer); err != nil || c.part == git.Transient {
				return err
			}
		}
		c.stays = outer == stranded || c.part == git.Held || pair.New.IsSpecial()
		r.changes = append(r.changes, c)
		switch {
		case keepsDir(pair):
		case c.part == git.Held:
			return nil // one entry stands for all beneath it
		case c.stays:
			outer = stranded
		case pair.Old.IsDir():
			outer = deleted
		}
	}
	return pair.Each(func(inner tree.Pair) error { return r.visit(inner, outer) })
}

func keepsDir(pair tree.Pair) bool { return pair.Old.IsDir() && pair.New.IsDir() }

// isIgnored holds for a change of type only if both types are ignored.
func (r *review) isIgnored(pair tree.Pair) (bool, error) {
	for _, side := range []*tree.Node{pair.Old, pair.New} {
		if side == nil {
			continue
		}
		if ignored, err := r.ignored(pair.Path, side.IsDir()); !ignored {
			return false, err
		}
	}
	return true, nil
}

// visitIgnored looks no further into a directory than to its first difference.
func (r *review) visitIgnored(pair tree.Pair, same bool) (err error) {
	if same {
		same, err = pair.SameThroughout()
	}
	if err == nil && !same {
		r.changes = append(r.changes, change{Pair: pair, ignored: true, stays: true})
	}
	return err
}

// judgeInRepository returns the part as which to treat a change in a git
// directory. [git.Transient] stands for all that is neither shown nor kept.
func (r *review) judgeInRepository(pair tree.Pair, part git.Part, outer fate) (git.Part, error) {
	switch {
	case outer == deleted && part == git.Ref:
		return git.Ref, nil
	case outer == deleted:
		return git.Log, nil
	}
	if void, err := r.isVoid(pair, part); void || err != nil {
		return git.Transient, err
	}
	if pair.Old.IsDir() && !pair.New.IsDir() {
		// Deleting `.git` must not take the refs and leave the rest.
		if err := requireRemovable(tree.Pair{Path: pair.Path, Old: pair.Old}); errors.Is(err, errNotRemovable) {
			return git.Held, nil
		} else if err != nil {
			return part, err
		}
	}
	return part, nil
}

var errNotRemovable = errors.New("it holds objects or configuration")

func requireRemovable(pair tree.Pair) error {
	if part := partOf(pair); part == git.Object || part == git.Held {
		return errNotRemovable
	}
	return pair.Each(requireRemovable)
}
