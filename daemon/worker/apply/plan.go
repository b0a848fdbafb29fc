package apply

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// planner compares the folder with the base and the copy. It writes nothing.
type planner struct {
	*commit
	Plan
	base, task *side
	planned    []*change
	sources    []source
	restored   []restoration
	conflicts  []api.Conflict
}

// source is the part of the copy that a change installs.
type source struct {
	change     *change
	branch     *branch
	group      uint32
	parentMode uint32 // of the real directory that gets it
}

func (p *planner) lookUp(b *branch) error {
	if b.lookedUp {
		return nil
	}
	base, errBase := p.base.find(b.path)
	want, errWant := p.task.find(b.path)
	if b.holdsOld && !isDir(base.mode()) {
		base = impliedDir
	}
	if b.holdsNew && (!b.listed || !isDir(want.mode())) {
		want = impliedDir
	}
	b.lookedUp, b.base, b.want = true, base, want
	return errors.Join(errBase, errWant)
}

func (p *planner) planRoot(root *branch) error {
	if err := p.findUntouched(root); err != nil {
		return err
	}
	folder, err := p.resolve(".")
	if err != nil {
		return err
	}
	defer folder.close()
	return p.planPath(root, nil, folder)
}

func (p *planner) planChildren(b *branch, dir *node) error {
	if len(b.children) == 0 {
		return nil
	}
	return p.borrow(dir, 0o100, func() error {
		for _, child := range b.sorted() {
			if err := p.planChild(child, dir); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *planner) planChild(b *branch, dir *node) error {
	if b.untouched != nil {
		return p.add(b, dir, manifest{b.untouched.old}, b.untouched.group)
	}
	current, err := dir.find(b.name)
	if err != nil {
		return err
	}
	defer current.close()
	return p.planPath(b, dir, current)
}

// planPath plans b and all beneath it. The folder has current there, or nil.
func (p *planner) planPath(b *branch, parent, current *node) error {
	if !b.listed && current.isDir() {
		return p.planChildren(b, current)
	}
	if err := p.lookUp(b); err != nil {
		return err
	}
	isObject := partOf(b.path) == git.Object
	switch {
	case current == nil && b.want == impliedDir && (b.base == nil || partOf(path.Dir(b.path)) != git.Outside):
		return p.planMissingParent(b, parent)
	// git gc removes the directories that it empties, so new objects bring theirs along.
	case !b.listed && (current != nil || !isObject):
		return p.planOrphans(b, current == nil)
	case current == nil && b.want == nil:
		return nil
	case current.isDir() && isDir(b.want.mode()):
		if err := p.planMode(current, b.base, b.want); err != nil {
			return err
		}
		return p.planChildren(b, current)
	case current == nil && b.base != nil && !isObject:
		p.contest(b.path, folderDeleted)
		return p.planOrphans(b, true)
	case current == nil:
		return p.add(b, parent, nil, p.groupIn(parent))
	case isObject:
		return nil // the folder's own refs may need it as it is
	}
	return p.planDisplacement(b, parent, current)
}

// contest notes that both sides changed a path. Of a git log, the folder's stays.
func (p *planner) contest(at string, how clash) {
	if partOf(at) != git.Log {
		p.conflicts = append(p.conflicts, p.conflictAt(at, how))
	}
}

// planMissingParent makes a directory of git's, unless something should have been in it already.
func (p *planner) planMissingParent(b *branch, parent *node) error {
	err := b.walk(func(inner *branch) error {
		err := p.lookUp(inner)
		if inner.listed && inner.base != nil && !isDir(inner.base.mode()) && inner.want != nil &&
			inner.want != impliedDir && partOf(inner.path) != git.Object {
			p.contest(inner.path, folderDeleted)
		}
		return err
	})
	if err != nil {
		return err
	}
	return p.add(b, parent, nil, p.groupIn(parent))
}

// planOrphans handles the paths beneath b, which is not a directory in the folder.
func (p *planner) planOrphans(b *branch, deleted bool) error {
	return b.walk(func(inner *branch) error {
		err := p.lookUp(inner)
		if inner != b && inner.listed && (inner.want != nil || !deleted) {
			p.contest(inner.path, parentGone)
		}
		return err
	})
}

// planMode handles a directory that both sides have. If both made it, the folder's mode stays.
func (p *planner) planMode(dir *node, base, want *version) error {
	mode := dir.stat.Mode
	switch {
	case !isDir(base.mode()) || base == impliedDir || want == impliedDir:
	case sameMode(base.mode(), want.mode()) || sameMode(mode, want.mode()):
	case !sameMode(mode, base.mode()):
		p.contest(dir.path, bothChanged)
	default:
		return p.addMode(dir, want.mode()&^setID|mode&setID)
	}
	return nil
}

// planDisplacement handles a real entry that is to be replaced or deleted.
func (p *planner) planDisplacement(b *branch, parent, current *node) error {
	top, err := p.describe(".", current)
	if err != nil {
		return err
	}
	done, err := b.want.equals(top)
	if err != nil || done && top.Mode&setID == 0 {
		return err
	}
	s, err := p.survey(current, top, baseAncestor{p, b}, b.want != nil)
	switch {
	case err != nil:
		return err
	case len(s.changed) == 0:
		return p.add(b, parent, s.old, current.stat.Gid)
	case !done && partOf(b.path) != git.Log:
		p.conflicts = append(p.conflicts, s.changed...)
	}
	return nil
}

// groupIn returns the group of an entry that is new in dir.
func (p *planner) groupIn(dir *node) uint32 {
	if dir.stat.Mode&unix.S_ISGID != 0 {
		return dir.stat.Gid
	}
	return p.group
}

func (p *planner) add(b *branch, parent *node, old manifest, group uint32) error {
	ch, err := p.addRename(b.path, parent, old)
	if err == nil && b.want != nil {
		p.sources = append(p.sources, source{ch, b, group, parent.stat.Mode})
	}
	return err
}

func (p *planner) addRename(at string, parent *node, old manifest) (*change, error) {
	if tree.Within(p.stageIn, at) || !p.inReach(at) {
		return nil, errOutOfReach(at)
	}
	ch := &change{Path: at, Slot: len(p.planned), Rank: rankOf(at), Old: old}
	p.planned = append(p.planned, ch)
	return ch, p.check(parent, "write to", unix.W_OK|unix.X_OK)
}

func (p *planner) addMode(dir *node, mode uint32) error {
	switch {
	case !p.inReach(dir.path):
		return errOutOfReach(dir.path)
	case dir.stat.Uid != p.owner:
		return pathError("change the mode of", dir.path, unix.EPERM)
	}
	p.planned = append(p.planned, &change{
		Path: dir.path, Slot: len(p.planned), Rank: rankMode,
		Old: manifest{{Path: ".", Mode: dir.stat.Mode}},
		New: manifest{{Path: ".", Mode: mode}},
	})
	return nil
}

// inReach keeps a commit off whatever else a common ancestor holds.
func (p *planner) inReach(at string) bool {
	return tree.Within(at, p.stageIn) || partOf(at) != git.Outside
}

// check fails if n is someone else's and denies the access. On its own, the owner can borrow.
func (p *planner) check(n *node, op string, access uint32) error {
	if n.stat.Uid == p.owner {
		return nil
	}
	return pathError(op, n.path, unix.Faccessat(unix.AT_FDCWD, n.link(), access, unix.AT_EACCESS))
}

// describe returns the entry for n. A file that cannot be read gets no Sum, and so equals nothing.
func (p *planner) describe(at string, n *node) (*entry, error) {
	e := newEntry(at, &n.stat)
	var err error
	e.Sum, err = p.sumNode(n)
	return e, ignore(err, unix.EACCES)
}
