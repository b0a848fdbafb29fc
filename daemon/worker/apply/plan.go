package apply

import (
	"bytes"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/git"
)

// planner compares the folder with the base and the copy. It writes nothing.
type planner struct {
	*commit
	Plan
	planned   []*change
	sources   []source
	conflicts []string
}

// source is the part of the copy that a change installs.
type source struct {
	change *change
	branch *branch
	group  uint32
	setgid uint32 // S_ISGID if new directories inherit it
}

// lstat returns nil for an absent path.
func lstat(tree Tree, at string) (*unix.Stat_t, error) {
	stat, err := tree.Lstat(at)
	if err != nil {
		return nil, ignore(err, fs.ErrNotExist, unix.ENOTDIR)
	}
	return &stat, nil
}

// sameMode overlooks set-id bits, which are never committed.
func sameMode(a, b uint32) bool { return a&^setID == b&^setID }

func (p *planner) planRoot(root *branch) error {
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
			current, err := dir.find(child.name)
			if err != nil {
				return err
			}
			err = p.planPath(child, dir, current)
			current.close()
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// planPath plans b and all beneath it. The folder has current there, or nil.
func (p *planner) planPath(b *branch, parent, current *node) error {
	// git gc removes the directories that it empties, so new objects bring theirs along.
	if !b.listed && (current != nil || git.Classify(b.path) != git.Object) {
		if current.isDir() {
			return p.planChildren(b, current)
		}
		return p.planOrphans(b, current == nil)
	}
	base, err := lstat(p.Base, b.path)
	if err != nil {
		return err
	}
	want, err := lstat(p.Copy, b.path)
	if err != nil {
		return err
	}
	switch {
	case current == nil && want == nil:
		return nil
	case current.isDir() && want != nil && isDir(want.Mode):
		if err := p.planMode(current, base, want); err != nil {
			return err
		}
		return p.planChildren(b, current)
	case current == nil && base != nil && git.Classify(b.path) != git.Object:
		p.contest(b.path)
		return p.planOrphans(b, true)
	case current == nil:
		return p.add(b, parent, nil, want, nil)
	case git.Classify(b.path) == git.Object:
		return nil // the folder's own refs may need it as it is
	}
	return p.planDisplacement(b, parent, current, base, want)
}

// contest notes that both sides changed a path. Of a git log, the folder's stays.
func (p *planner) contest(at string) {
	if git.Classify(at) != git.Log {
		p.conflicts = append(p.conflicts, at)
	}
}

// planOrphans handles the paths beneath b, which is not a directory in the folder.
func (p *planner) planOrphans(b *branch, deleted bool) error {
	for _, child := range b.children {
		want, err := lstat(p.Copy, child.path)
		if err != nil {
			return err
		}
		if child.listed && (want != nil || !deleted) {
			p.contest(child.path)
		}
		if err := p.planOrphans(child, deleted); err != nil {
			return err
		}
	}
	return nil
}

// planMode handles a directory that both sides have. If both made it, the folder's mode stays.
func (p *planner) planMode(dir *node, base, want *unix.Stat_t) error {
	mode := dir.stat.Mode
	switch {
	case base == nil || !isDir(base.Mode) || sameMode(base.Mode, want.Mode) || sameMode(mode, want.Mode):
	case !sameMode(mode, base.Mode):
		p.contest(dir.path)
	case dir.stat.Uid != p.owner:
		return pathError("change the mode of", dir.path, unix.EPERM)
	default:
		p.planned = append(p.planned, &change{
			Path: dir.path, Slot: len(p.planned), Rank: rankMode,
			Old: manifest{{Path: ".", Mode: mode}},
			New: manifest{{Path: ".", Mode: want.Mode&^setID | mode&setID}},
		})
	}
	return nil
}

// planDisplacement handles a real entry that is to be replaced or deleted.
func (p *planner) planDisplacement(b *branch, parent, current *node, base, want *unix.Stat_t) error {
	top, err := p.describe(".", current)
	if err != nil {
		return err
	}
	done, err := equals(p.Copy, b.path, want, top)
	if err != nil || done && top.Mode&setID == 0 {
		return err
	}
	s := &survey{planner: p, old: manifest{top}}
	if err := s.compare(current, top, base); err != nil {
		return err
	}
	switch {
	case len(s.changed) == 0:
		return p.add(b, parent, current, want, s.old)
	case !done && git.Classify(b.path) != git.Log:
		p.conflicts = append(p.conflicts, s.changed...)
	}
	return nil
}

func (p *planner) add(b *branch, parent, current *node, want *unix.Stat_t, old manifest) error {
	if err := p.check(parent, "write to", unix.W_OK|unix.X_OK); err != nil {
		return err
	}
	ch := &change{Path: b.path, Slot: len(p.planned), Rank: rankOf(b.path), Old: old}
	p.planned = append(p.planned, ch)
	if want == nil {
		return nil
	}
	from := source{change: ch, branch: b, group: uint32(os.Getegid()), setgid: parent.stat.Mode & unix.S_ISGID}
	if current != nil {
		from.group = current.stat.Gid
	} else if from.setgid != 0 {
		from.group = parent.stat.Gid
	}
	p.sources = append(p.sources, from)
	return nil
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

// equals reports whether a tree's entry has the type, mode and bytes of e.
func equals(tree Tree, at string, stat *unix.Stat_t, e *entry) (bool, error) {
	switch {
	case stat == nil || !sameMode(stat.Mode, e.Mode):
		return false, nil
	case isLink(e.Mode):
		target, err := tree.Readlink(at)
		return bytes.Equal(sumText(target), e.Sum), err
	case !isRegular(e.Mode):
		return true, nil
	case stat.Size != e.Size:
		return false, nil
	}
	file, err := tree.Open(at)
	if err != nil {
		return false, err
	}
	defer file.Close()
	sum, err := sumFile(file)
	return bytes.Equal(sum, e.Sum), err
}

func errDevice(at string) error {
	return api.Errorf(api.KindRequest, "%q is a device, which a commit cannot make or keep", at).
		WithFix("remove it, or take that change back in the task")
}
