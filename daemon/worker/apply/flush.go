package apply

import (
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/tree"
)

// Beyond this many entries, one syncfs is cheaper than an fsync for each.
const maxFsyncs = 24

// flush makes the entries at paths beneath root durable. If they are many, or
// one cannot be synced alone, it calls syncAll, which syncs the file system.
func flush(root *node, paths []string, syncAll func() error) error {
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if len(paths) > maxFsyncs {
		return syncAll()
	}
	var missed atomic.Bool
	err := tree.InParallel(len(paths), func(i int) error {
		err := root.fsync(paths[i])
		if isGone(err) || isAny(err, unix.EACCES, unix.ENAMETOOLONG, unix.EINVAL) {
			missed.Store(true)
			return nil
		}
		return err // a failed write is reported once, so it must not be tried again
	})
	if err != nil || !missed.Load() {
		return err
	}
	return syncAll()
}

func (n *node) syncfs() error {
	dir, err := n.reader()
	if err != nil {
		return err
	}
	defer dir.Close()
	return pathError("sync", n.path, unix.Syncfs(int(dir.Fd())))
}

func (n *node) fsync(path string) error {
	target, err := n.open(path)
	if err != nil {
		return err
	}
	defer target.close()
	if !target.isDir() && !isRegular(target.stat.Mode) {
		return nil // durable with its directory
	}
	file, err := target.reader()
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

func (c *commit) flushFolder() error {
	return c.within(c.stageIn, 0o400, func(folder *node) error { return folder.syncfs() })
}
