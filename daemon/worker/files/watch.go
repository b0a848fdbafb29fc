package files

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// watchLifetime bounds how long a change that inotify does not report can go
	// unseen: one through a hard link elsewhere, or a mapping that stays open.
	watchLifetime = time.Minute
	watchEvents   = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE |
		unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	// Watches and their instances come out of the owner's quota, which editors need too.
	maxWatches = 8
	quotaShare = 4

	zfsMagic = 0x2fc12fc1
)

// localFileSystems change only through this kernel.
var localFileSystems = []int64{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, zfsMagic}

var directoryQuota = sync.OnceValue(func() (quota int64) {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	_, _ = fmt.Sscan(string(text), &quota)
	return quota / quotaShare
})

// lag is how far a base is behind its folder.
type lag struct {
	any    bool
	behind int // changed files, and one for any moved refs
}

// watches spare each command a scan of a folder in which nothing has happened
// since the last. They decide only whether to catch up: a commit never relies on them.
type watches struct {
	directories atomic.Int64

	mu     sync.Mutex
	byBase map[Base]*watch
}

type watch struct {
	pool   *watches
	fd     int
	folder [2]uint64 // device and inode
	added  atomic.Int64
	blind  atomic.Bool // a directory is not watched
	lag    lag
}

func identify(path string) (id [2]uint64) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) == nil {
		id = [2]uint64{stat.Dev, stat.Ino}
	}
	return id
}

// recall returns what the last scan found, if that still holds.
func (p *watches) recall(folder string, base Base) (lag, bool) {
	id := identify(folder)
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.byBase[base]
	if w == nil {
		return lag{}, false
	}
	if queued, err := unix.IoctlGetInt(w.fd, unix.TIOCINQ); err == nil && queued == 0 && w.folder == id {
		return w.lag, true
	}
	delete(p.byBase, base)
	w.close()
	return lag{}, false
}

// start returns a watch that a scan must tell of each directory, and that [watch.finish] ends.
func (p *watches) start(folder string) *watch {
	w := &watch{pool: p, fd: -1, folder: identify(folder)}
	var disk unix.Statfs_t
	if unix.Statfs(folder, &disk) == nil && slices.Contains(localFileSystems, disk.Type) {
		w.fd, _ = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	}
	w.blind.Store(w.fd < 0)
	return w
}

// add must come before the directory is read.
func (w *watch) add(dir int) {
	if w.blind.Load() {
		return
	}
	w.added.Add(1)
	if w.pool.directories.Add(1) > directoryQuota() {
		w.blind.Store(true)
	} else if _, err := unix.InotifyAddWatch(w.fd, fmt.Sprint("/proc/self/fd/", dir), watchEvents); err != nil {
		w.blind.Store(true)
	}
}

// finish keeps what the scan found, unless it failed.
func (w *watch) finish(base Base, found lag, failed bool) {
	p := w.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if failed || w.blind.Load() || p.byBase[base] != nil || len(p.byBase) == maxWatches {
		w.close()
		return
	}
	if p.byBase == nil {
		p.byBase = map[Base]*watch{}
	}
	w.lag, p.byBase[base] = found, w
	time.AfterFunc(watchLifetime, func() { p.forget(base, w) })
}

// forget ends a base's watch: the given one, or with nil whichever it has.
func (p *watches) forget(base Base, only *watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.byBase[base]; w != nil && (only == nil || w == only) {
		delete(p.byBase, base)
		w.close()
	}
}

func (w *watch) close() {
	w.pool.directories.Add(-w.added.Load())
	if w.fd >= 0 {
		go unix.Close(w.fd) // the kernel takes milliseconds over it
	}
}
