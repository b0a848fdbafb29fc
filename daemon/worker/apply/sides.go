package apply

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/tree"
)

// side is a plan's Base or Copy, with the amendments laid over it.
type side struct {
	tree    Tree
	turn    *sync.Mutex // of both trees, which may share nodes
	amended map[string]*tree.Node
}

func newSides(plan Plan) (base, task *side) {
	turn := new(sync.Mutex)
	base = &side{plan.Base, turn, map[string]*tree.Node{}}
	task = &side{plan.Copy, turn, map[string]*tree.Node{}}
	for _, a := range plan.Amendments {
		base.amended[a.Path], task.amended[a.Path] = a.Old, a.New
	}
	return base, task
}

// version is what a side has at a path; nil stands for nothing.
// Any goroutine may read its content.
type version struct {
	stat     unix.Stat_t
	open     func() (*os.File, error)
	readlink func() (string, error)
}

// impliedDir is a directory that only has to be there, whatever its mode.
var impliedDir = &version{stat: unix.Stat_t{Mode: unix.S_IFDIR}}

// mode is 0 for nothing.
func (v *version) mode() uint32 {
	if v == nil {
		return 0
	}
	return v.stat.Mode
}

// find goes by the innermost amendment that covers the path.
func (s *side) find(at string) (*version, error) {
	for top := at; top != "." && len(s.amended) > 0; top = path.Dir(top) {
		if n, ok := s.amended[top]; ok {
			return findBeneath(n, relative(top, at))
		}
	}
	switch t := s.tree.(type) {
	case nil:
		return nil, nil
	case tree.Paths: // its nodes are opened without a second look-up, and without taking turns
		return findBeneath(t.Top, at)
	}
	stat, err := s.tree.Lstat(at)
	if err != nil {
		return nil, ignore(err, fs.ErrNotExist, unix.ENOTDIR)
	}
	open := func() (*os.File, error) {
		s.turn.Lock()
		defer s.turn.Unlock()
		return s.tree.Open(at)
	}
	return &version{stat, open, func() (string, error) { return s.tree.Readlink(at) }}, nil
}

func findBeneath(top *tree.Node, at string) (*version, error) {
	n, err := top.Find(at)
	if n == nil || err != nil {
		return nil, err
	}
	return &version{n.Stat, n.Open, n.Readlink}, nil
}

// sameMode overlooks set-id bits, which are never committed.
func sameMode(a, b uint32) bool { return a&^setID == b&^setID }

// equals reports whether v has the type, mode and bytes of e.
func (v *version) equals(e *entry) (bool, error) {
	switch {
	case v == impliedDir:
		return isDir(e.Mode), nil
	case !sameMode(v.mode(), e.Mode), isRegular(e.Mode) && v.stat.Size != e.Size:
		return false, nil
	}
	sum, err := v.sum()
	return err == nil && bytes.Equal(sum, e.Sum), err
}

func (v *version) sum() ([]byte, error) {
	switch {
	case isLink(v.stat.Mode):
		target, err := v.readlink()
		return sumText(target), err
	case !isRegular(v.stat.Mode):
		return nil, nil
	}
	file, err := v.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return contentOf(file, v.stat.Size).sum()
}
