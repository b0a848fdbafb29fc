package files

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// folderVersionSuffix names the folder's side of a conflict that markers cannot express.
const folderVersionSuffix = ".runeward-folder"

// stance is what to do about a path that both sides have changed.
type stance uint8

const (
	postpone stance = iota // keep the old ancestor, so that the next commit or sync meets it
	combine                // merge, and list what conflicts
	mark                   // merge, and write what conflicts into the copy
)

// reconciler moves a copy's changes onto a newer base.
type reconciler struct {
	*review
	stance  stance
	newBase *tree.Node

	carried   []tree.Pair // for freeze.Carry
	revived   []tree.Pair // directories that the folder has lost and carried changes need; parents first
	isRevived map[string]bool
	settled   string // the last directory that was carried whole
	merged    []api.Merge
	postponed bool
	kept      []string
	conflicts []api.Conflict
}

// reconcile takes the changes in order. Each stands for all beneath it, unless both its sides are directories.
func (r *reconciler) reconcile(c tree.Pair) error {
	if r.settled != "" && tree.Within(c.Path, r.settled) {
		return nil
	}
	now, err := r.newBase.Find(c.Path)
	if err != nil {
		return err
	}
	same := tree.Pair.SameThroughout
	if keepsDir(c) {
		same = tree.Pair.Same
	}
	if agreed, err := same(tree.Pair{Path: c.Path, Old: now, New: c.New}); agreed || err != nil {
		return err
	}
	lost, err := r.lostParent(c.Path)
	if err != nil {
		return err
	}
	if unmoved, err := same(tree.Pair{Path: c.Path, Old: c.Old, New: now}); err != nil || unmoved && lost == "" {
		r.carried = append(r.carried, c)
		return err
	}
	if ignored, err := r.ignored.holdsFor(c); err != nil || ignored || c.New.IsSpecial() {
		r.keep(c)
		return err
	}
	if keepsDir(c) && !now.IsDir() && r.stance != postpone {
		return nil // a mode alone is no reason to bring a directory back
	}
	if lost != "" {
		return r.contestParent(c, lost)
	}
	return r.reconcileDiverged(c, now)
}

func (r *reconciler) reconcileDiverged(c tree.Pair, now *tree.Node) error {
	switch {
	case keepsDir(c) && now.IsDir():
		return r.contestMode(c, now)
	case c.New.IsDir() && now.IsDir(): // made on both sides
		return c.New.Each(func(name string, child *tree.Node) error {
			return r.reconcile(tree.Pair{Path: tree.Join(c.Path, name), New: child})
		})
	case c.Old.IsDir() && now.IsDir():
		gained, err := firstGain(tree.Pair{Path: c.Path, Old: c.Old, New: now}, r.ignored)
		if err == nil && gained != "" {
			return r.contest(c, now, "deleted in the task, while the folder changed "+r.show(gained))
		}
		r.carried = append(r.carried, tree.Pair{Path: c.Path, Old: now, New: c.New})
		return err
	case r.stance == postpone || !c.New.IsFile() || !now.IsFile() || c.Old != nil && !c.Old.IsFile():
		return r.contest(c, now, "the task "+describeSide(c.Old, c.New)+" it and the folder "+describeSide(c.Old, now)+" it")
	}
	result, err := r.mergeFile(c, now)
	switch {
	case err != nil:
		return err
	case result.New == nil:
		return r.contest(c, now, result.conflict)
	case result.conflict != "":
		r.conflicts = append(r.conflicts, api.Conflict{Path: r.show(c.Path), Reason: result.conflict})
	default:
		r.merged = append(r.merged, api.Merge{Path: r.show(c.Path), ByLines: result.byLines})
	}
	r.carried = append(r.carried, tree.Pair{Path: c.Path, Old: now, New: result.New})
	return nil
}

func describeSide(old, now *tree.Node) string {
	switch {
	case old == nil:
		return "created"
	case now == nil:
		return "deleted"
	}
	return "changed"
}

func (r *reconciler) keep(c tree.Pair) {
	r.carried, r.kept = append(r.carried, c), append(r.kept, r.show(c.Path))
}

func (r *reconciler) postponeChange(c tree.Pair) {
	r.postponed = true
	r.keep(c)
}

// contest lets the task's version stand, with the folder's beside it.
func (r *reconciler) contest(c tree.Pair, now *tree.Node, reason string) error {
	if r.stance == postpone {
		r.postponeChange(c)
		return nil
	}
	r.carried, r.settled = append(r.carried, tree.Pair{Path: c.Path, Old: now, New: c.New}), c.Path
	return r.setAside(c.Path, now, reason)
}

// setAside notes a conflict, and puts the folder's version, if there is one, beside the task's.
func (r *reconciler) setAside(at string, now *tree.Node, reason string) error {
	if beside := at + folderVersionSuffix; now != nil && r.stance == mark {
		taken, err := r.New.Find(beside)
		if taken != nil || err != nil {
			return cmp.Or(err, error(errUnsettled(r.show(beside))))
		}
		r.carried = append(r.carried, tree.Pair{Path: beside, New: now})
		reason += "; the folder's version is " + r.show(beside)
	}
	r.conflicts = append(r.conflicts, api.Conflict{Path: r.show(at), Reason: reason})
	return nil
}

func (r *reconciler) contestMode(c tree.Pair, now *tree.Node) error {
	if r.stance != postpone {
		r.conflicts = append(r.conflicts, api.Conflict{Path: r.show(c.Path), Reason: "both sides changed its mode"})
		c.Old = now
	}
	r.postponed = r.postponed || r.stance == postpone
	r.carried = append(r.carried, c)
	return nil
}

// lostParent returns the outermost directory above a path that the new base lacks.
func (r *reconciler) lostParent(target string) (string, error) {
	dir, at := r.newBase, tree.Top
	for _, name := range tree.Split(path.Dir(target)) {
		var err error
		at = tree.Join(at, name)
		if dir, err = dir.Child(name); err != nil || !dir.IsDir() {
			return at, err
		}
	}
	return "", nil
}

// contestParent brings back the directories on the way to a change, and nothing else that they held.
func (r *reconciler) contestParent(c tree.Pair, lost string) error {
	if r.stance == postpone {
		r.postponeChange(c)
		return nil
	}
	var missing []tree.Pair
	for at := path.Dir(c.Path); tree.Within(at, lost) && !r.isRevived[at]; at = path.Dir(at) {
		dir, err := findPair(tree.Pair{Path: tree.Top, Old: r.newBase, New: r.New}, at)
		if err != nil {
			return err
		}
		if dir.New, r.isRevived[at] = dir.New.Emptied(), true; dir.Old != nil {
			err = r.setAside(at, dir.Old, "replaced in the folder, while the task changed "+r.show(c.Path))
		}
		if missing = slices.Insert(missing, 0, dir); err != nil {
			return err
		}
	}
	r.revived, r.carried = append(r.revived, missing...), append(r.carried, tree.Pair{Path: c.Path, New: c.New})
	if c.Old == nil {
		return nil
	}
	return r.setAside(c.Path, nil, "the task changed it and the folder deleted it")
}

// firstGain returns a path in a directory that has been created or changed and is not ignored.
func firstGain(dir tree.Pair, ignored ignoreRule) (gained string, err error) {
	err = dir.Each(func(inner tree.Pair) error {
		if gained != "" || inner.New == nil {
			return nil
		}
		if harmless, err := ignored.holdsFor(inner); harmless || err != nil {
			return err
		}
		same, err := inner.Same()
		if !same {
			gained = inner.Path
		} else if inner.New.IsDir() {
			gained, err = firstGain(inner, ignored)
		}
		return err
	})
	return gained, err
}

func errUnsettled(at string) *api.Error {
	failure := api.Errorf(api.KindConflict, "the conflict that sync marked in %q is not settled", at)
	if strings.HasSuffix(at, folderVersionSuffix) {
		return failure.WithFix("take what you need from it, then delete it in the copy")
	}
	return failure.WithFix("edit the marked lines in the copy")
}
