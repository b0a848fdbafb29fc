package apply

import (
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/git"
)

// survey takes the manifest of a real subtree that is to be displaced,
// and finds what in it the base does not account for.
type survey struct {
	*planner
	old     manifest
	changed []string
}

// compare judges n, whose entry e is in the manifest already, and all beneath it.
func (s *survey) compare(n *node, e *entry, base *unix.Stat_t) error {
	same, err := equals(s.Base, n.path, base, e)
	if err == nil && !same && base != nil && isRegular(base.Mode) && git.Classify(n.path) == git.Index {
		same, err = s.isBaseIndex(n)
	}
	if err != nil {
		return err
	}
	if !same {
		s.changed = append(s.changed, n.path)
	}
	if !same && (base == nil || !isDir(base.Mode) || !n.isDir()) {
		return nil
	}
	return s.descend(n, e)
}

func (s *survey) descend(n *node, e *entry) error {
	if n.isDir() && s.check(n, "read", unix.R_OK|unix.X_OK) != nil {
		s.changed = append(s.changed, n.path) // it may hide anything
		return nil
	}
	if err := s.checkMovable(n); err != nil || !n.isDir() {
		return err
	}
	return s.eachChild(n, func(name string, child *node) error { return s.visit(join(e.Path, name), child) })
}

func (s *survey) visit(at string, n *node) error {
	base, err := lstat(s.Base, n.path)
	if err != nil {
		return err
	}
	if s.Discardable == nil || !s.Discardable(n.path, n.isDir()) {
		e, err := s.describe(at, n)
		if err != nil {
			return err
		}
		s.old = append(s.old, e)
		return s.compare(n, e, base)
	}
	e := newEntry(at, &n.stat)
	s.old = append(s.old, e)
	if n.isDir() && base != nil && isDir(base.Mode) {
		return s.descend(n, e) // an ignored directory can hold tracked files
	}
	e.Loose = true
	return s.checkLoose(n)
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
		if !s.Discardable(child.path, child.isDir()) {
			s.changed = append(s.changed, child.path)
			return nil
		}
		return s.checkLoose(child)
	})
}

func (s *survey) isBaseIndex(n *node) (bool, error) {
	if !isRegular(n.stat.Mode) {
		return false, nil
	}
	base, err := s.Base.Open(n.path)
	if err != nil {
		return false, err
	}
	defer base.Close()
	return s.sameIndex(n, base)
}
