package apply

import (
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/git"
)

// ancestor is what a real subtree is expected to hold.
type ancestor interface {
	// expect returns the mode at a path, 0 for nothing, and a test for the real entry there.
	expect(at string) (mode uint32, fits func(*node, *entry) (bool, error), err error)
}

// survey takes the manifest of a real subtree that is to be displaced,
// and finds what in it the ancestor does not account for.
type survey struct {
	*planner
	ancestor
	replaced bool // something else takes the subtree's place
	old      manifest
	changed  []api.Conflict
}

func (p *planner) survey(top *node, e *entry, expected ancestor, replaced bool) (*survey, error) {
	s := &survey{planner: p, ancestor: expected, replaced: replaced, old: manifest{e}}
	mode, fits, err := s.expect(top.path)
	if err == nil {
		err = s.compare(top, e, mode, fits)
	}
	return s, err
}

func (s *survey) note(n *node, how clash) { s.changed = append(s.changed, s.conflictAt(n.path, how)) }

// compare judges n, whose entry e is in the manifest already, and all beneath it.
func (s *survey) compare(n *node, e *entry, expected uint32, fits func(*node, *entry) (bool, error)) error {
	same, err := fits(n, e)
	switch {
	case err != nil:
		return err
	case same:
		return s.descend(n, e)
	case expected == 0 && e.Path != ".":
		s.note(n, folderAdded)
	case isRegular(e.Mode) && e.Sum == nil:
		s.note(n, unreadable)
	default:
		s.note(n, clashOver(expected != 0, s.replaced && e.Path == "."))
	}
	if !isDir(expected) || !n.isDir() {
		return nil
	}
	return s.descend(n, e)
}

func (s *survey) descend(n *node, e *entry) error {
	if n.isDir() && s.check(n, "read", unix.R_OK|unix.X_OK) != nil {
		s.note(n, unreadable) // it may hide anything
		return nil
	}
	if err := s.checkMovable(n); err != nil || !n.isDir() {
		return err
	}
	return s.eachChild(n, func(name string, child *node) error { return s.visit(join(e.Path, name), child) })
}

func (s *survey) visit(at string, n *node) error {
	expected, fits, err := s.expect(n.path)
	if err != nil {
		return err
	}
	if !s.mayDiscard(n.path, n.isDir()) {
		e, err := s.describe(at, n)
		if err != nil {
			return err
		}
		s.old = append(s.old, e)
		return s.compare(n, e, expected, fits)
	}
	e := newEntry(at, &n.stat)
	s.old = append(s.old, e)
	if n.isDir() && isDir(expected) {
		return s.descend(n, e) // an ignored directory can hold tracked files
	}
	e.Loose = true
	return s.checkLoose(n)
}

func (p *planner) mayDiscard(at string, isDir bool) bool {
	return p.Discardable != nil && p.Discardable(at, isDir)
}

// checkMovable fails for what could not be taken on to a checkpoint on another file system.
func (s *survey) checkMovable(n *node) error {
	switch {
	case isDevice(n.stat.Mode):
		return errDevice(n.path)
	case n.isDir():
		return s.check(n, "remove", unix.R_OK|unix.W_OK|unix.X_OK)
	case isRegular(n.stat.Mode) && n.stat.Mode&0o444 != 0o444:
		return s.check(n, "read", unix.R_OK)
	}
	return nil
}

// checkLoose looks through a discardable entry for anything that must stay after all.
func (s *survey) checkLoose(n *node) error {
	if err := s.checkMovable(n); err != nil || !n.isDir() {
		return err
	}
	return s.eachChild(n, func(_ string, child *node) error {
		if !s.mayDiscard(child.path, child.isDir()) {
			s.note(child, folderAdded)
			return nil
		}
		return s.checkLoose(child)
	})
}

// baseAncestor is the plan's base, from a branch down.
type baseAncestor struct {
	*planner
	top *branch
}

func (a baseAncestor) expect(at string) (_ uint32, _ func(*node, *entry) (bool, error), err error) {
	base := a.top.base
	if at != a.top.path {
		base, err = a.base.find(at)
	}
	return base.mode(), func(n *node, e *entry) (bool, error) {
		same, err := base.equals(e)
		if err != nil || same || !isRegular(base.mode()) || !isRegular(e.Mode) || partOf(at) != git.Index {
			return same, err
		}
		index, err := base.open()
		if err != nil {
			return false, err
		}
		defer index.Close()
		return a.sameIndex(n, index)
	}, err
}
