package freeze

import (
	"path"

	"github.com/runeward/runeward/daemon/worker/tree"
)

// Carry returns a base and an upper that show the new side of each change over
// its old side, and the shared base everywhere else. The base is the shared one
// unless that lacks an old side; it is then for this copy alone.
//
// Changes come parents first. One between two directories is of the mode alone,
// and any other stands for all beneath it. Their copy supplies missing parents.
func Carry(to Destination, shared Base, oldCopy *tree.Node, changes []tree.Pair) (base Base, upper string, err error) {
	if len(changes) == 0 {
		upper, err = EmptyUpper(to.Store, shared)
		return shared, upper, err
	}
	top, err := loadManifest(to.Store, shared)
	if err != nil {
		return Base{}, "", err
	}
	g := &grafter{top: top, oldCopy: oldCopy}
	if changes, err = g.pinAncestors(to.Store, shared, changes); err != nil {
		return Base{}, "", err
	}
	if base = shared; g.grafted {
		if base, err = writePrivateDelta(to, shared, top); err != nil {
			return Base{}, "", err
		}
	}

	top.each(func(e *entry) { e.inLayer, e.from = false, nil })
	g.intoUpper = true
	for _, change := range changes {
		if err := g.graft(change, change.New); err != nil {
			return Base{}, "", err
		}
	}
	frozen, err := Open(to.Store, base)
	if err != nil {
		return Base{}, "", err
	}
	defer frozen.Close()
	upper, err = (&writer{Destination: to}).write(top, frozen.Top)
	return base, upper, err
}

// writePrivateDelta gives the new layer the shared base's manifest: that
// describes the folder, which has not moved on just because ancestors are pinned.
func writePrivateDelta(to Destination, shared Base, top *entry) (Base, error) {
	base, err := (&Snapshot{top: top}).writeDelta(to, shared)
	if err != nil {
		return Base{}, err
	}
	folder, err := loadManifest(to.Store, shared)
	if err != nil {
		return Base{}, err
	}
	trustHidden(folder, top)
	return base, saveManifest(to.Store, base, folder)
}

// trustHidden trusts the stat data of the real files that grafts hide. The base
// has no bytes to compare them with, and the copy would not show a change anyway.
func trustHidden(folder, frozen *entry) {
	folder.racy = folder.racy && frozen != nil && frozen.from == nil
	for _, child := range folder.children {
		trustHidden(child, frozen.child(child.name))
	}
}

// grafter puts entries of an old copy into the tree that a layer is written from.
type grafter struct {
	top       *entry
	oldCopy   *tree.Node
	intoUpper bool
	grafted   bool
}

// pinAncestors grafts each old side that the shared base lacks. It returns the
// changes that are still changes, rather than made in the folder as well.
func (g *grafter) pinAncestors(store *tree.Store, shared Base, changes []tree.Pair) (remaining []tree.Pair, err error) {
	frozen, err := Open(store, shared)
	if err != nil {
		return nil, err
	}
	defer frozen.Close()
	created := map[string]bool{} // directories, beneath which there is no ancestor to pin
	for _, change := range changes {
		if created[change.Path] = change.New.IsDir() && !change.Old.IsDir(); liesBeneath(change.Path, created) {
			remaining = append(remaining, change)
			continue
		}
		now, err := frozen.Top.Find(change.Path)
		if err != nil {
			return nil, err
		}
		same := tree.Pair.SameThroughout
		if modeOnly(change) {
			same = tree.Pair.Same
		}
		if agreed, err := same(tree.Pair{Path: change.Path, Old: now, New: change.New}); err != nil {
			return nil, err
		} else if agreed {
			delete(created, change.Path)
			continue
		}
		remaining = append(remaining, change)
		if _, err := g.parents(change.Path); err != nil {
			return nil, err
		}
		unmoved, err := same(tree.Pair{Path: change.Path, Old: now, New: change.Old})
		if err == nil && !unmoved {
			err = g.graft(change, change.Old)
		}
		if err != nil {
			return nil, err
		}
	}
	return remaining, nil
}

func liesBeneath(at string, dirs map[string]bool) bool {
	for at != tree.Top {
		if at = path.Dir(at); dirs[at] {
			return true
		}
	}
	return false
}

func modeOnly(change tree.Pair) bool { return change.Old.IsDir() && change.New.IsDir() }

// parents returns the directories that lead to a path, and brings back any that the folder has lost.
func (g *grafter) parents(target string) ([]*entry, error) {
	dirs, at := []*entry{g.top}, tree.Top
	for _, name := range tree.Split(path.Dir(target)) {
		at = tree.Join(at, name)
		parent := dirs[len(dirs)-1]
		dir := parent.child(name)
		if !dir.isDir() {
			lost, err := g.oldCopy.Find(at)
			if err != nil {
				return nil, err
			}
			dir = graftOf(name, lost)
			dir.mode |= ownerReads
			parent.set(name, dir)
			g.place(dirs)
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

func (g *grafter) place(dirs []*entry) {
	g.grafted = true
	for _, dir := range dirs {
		dir.inLayer = true
	}
}

// graft makes the tree have one side of a change.
func (g *grafter) graft(change tree.Pair, side *tree.Node) error {
	dirs, err := g.parents(change.Path)
	if err != nil {
		return err
	}
	g.place(dirs)
	parent, name := dirs[len(dirs)-1], path.Base(change.Path)
	switch existing := g.top.find(change.Path); {
	case side == nil:
		parent.set(name, nil)
	case modeOnly(change) && existing.isDir():
		existing.mode, existing.inLayer = side.Stat.Mode, true
	case modeOnly(change):
		parent.set(name, graftOf(name, side))
	default:
		if err := side.Preload(func(string) (bool, error) { return false, nil }); err != nil {
			return err
		}
		whole, err := g.subtree(name, side)
		parent.set(name, whole)
		return err
	}
	return nil
}

func (g *grafter) subtree(name string, node *tree.Node) (*entry, error) {
	e := graftOf(name, node)
	// An upper never shares an inode with a base, or a write would change the base.
	e.link = !g.intoUpper || node.InUpper()
	return e, node.Each(func(name string, child *tree.Node) error {
		inner, err := g.subtree(name, child)
		e.children = append(e.children, inner)
		return err
	})
}

func graftOf(name string, node *tree.Node) *entry {
	stat := &node.Stat
	return &entry{
		name: name, from: node, disk: stat.Blocks * 512,
		facts: facts{mode: stat.Mode, size: stat.Size, mtime: stat.Mtim.Nano(), inLayer: true},
	}
}
