package files

import (
	"io/fs"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
	"github.com/runeward/runeward/daemon/worker/tree/freeze"
)

// partOf holds a path of a git directory if the type of either side calls for that.
func partOf(pair tree.Pair) (part git.Part) {
	for _, side := range []*tree.Node{pair.Old, pair.New} {
		mode := fs.ModeIrregular
		switch {
		case side == nil:
			continue
		case side.IsDir():
			mode = fs.ModeDir
		case side.IsFile():
			mode = 0
		}
		if part = git.ClassifyEntry(pair.Path, mode); part == git.Held {
			break
		}
	}
	return part
}

// isVoid reports whether a difference in a git directory is no change at all:
// a lock, a refreshed index, or the loss of an object, which the real
// repository keeps as it is because its own refs may need it.
func (w *worker) isVoid(pair tree.Pair, part git.Part) (bool, error) {
	switch part {
	case git.Transient:
		return true, nil
	case git.Object:
		return pair.Old != nil, nil
	case git.Index:
		if pair.Old.IsFile() && pair.New.IsFile() {
			return w.refreshed.same(pair)
		}
	}
	return false, nil
}

const rememberedIndexes = 1024

// refreshedIndexes remembers comparisons of indexes. An index is as large as
// the tree, and after one `git status` in a copy every status would read two.
type refreshedIndexes struct {
	mu    sync.Mutex
	known map[[2]version]bool
}

type version struct {
	ino          uint64
	size         int64
	mtime, ctime unix.Timespec
}

func versionOf(node *tree.Node) version {
	return version{node.Stat.Ino, node.Stat.Size, node.Stat.Mtim, node.Stat.Ctim}
}

func (r *refreshedIndexes) same(pair tree.Pair) (bool, error) {
	key := [2]version{versionOf(pair.Old), versionOf(pair.New)}
	r.mu.Lock()
	same, known := r.known[key]
	r.mu.Unlock()
	if known {
		return same, nil
	}
	racy := freeze.Racy(pair.New.Stat.Ctim.Nano(), time.Now())
	same, err := pair.SameBy(freeze.SameIndex)
	if err != nil || racy {
		return same, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil || len(r.known) == rememberedIndexes {
		r.known = map[[2]version]bool{}
	}
	r.known[key] = same
	return same, nil
}
