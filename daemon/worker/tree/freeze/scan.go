package freeze

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// A second change keeps the ctime of the first if both fall in one tick of the
// file system's clock. Most have the kernel's tick; some count whole seconds.
const (
	fineWindow   = 250 * time.Millisecond
	coarseWindow = 3 * time.Second
)

const (
	blockSize  = 4096
	ownerReads = unix.S_IRUSR | unix.S_IXUSR
)

// Reasons why a copy lacks a path.
const (
	reasonUnreadable = "you may not read it"
	reasonSpecial    = "it is a socket, a FIFO or a device"
)

// Racy reports whether a file could change after the given time and keep this ctime.
func Racy(ctime int64, seen time.Time) bool {
	window := fineWindow
	if ctime%int64(time.Second) == 0 {
		window = coarseWindow
	}
	return ctime > seen.Add(-window).UnixNano()
}

// Snapshot is the stat data of a whole folder. It serves one call to [Snapshot.Freeze].
type Snapshot struct {
	folder *tree.Root
	top    *entry

	mu      sync.Mutex
	skipped []api.Skipped
}

// Empty returns the snapshot of a folder that holds nothing.
func Empty() *Snapshot {
	return &Snapshot{top: &entry{facts: facts{mode: unix.S_IFDIR | 0o755, mtime: time.Now().UnixNano()}}}
}

// Skipped lists what the folder has and its copy cannot.
func (s *Snapshot) Skipped() []api.Skipped {
	slices.SortFunc(s.skipped, func(a, b api.Skipped) int { return strings.Compare(a.Path, b.Path) })
	return s.skipped
}

func (s *Snapshot) skip(path, reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.skipped = append(s.skipped, api.Skipped{Path: path, Reason: reason})
}

// excuse returns nil if err means only that the copy must do without the path.
func (s *Snapshot) excuse(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		s.skip(path, reasonUnreadable)
	case errors.Is(err, unix.EXDEV):
		return mountRefusal(path)
	case !tree.Vanished(err):
		return err
	}
	return nil
}

func mountRefusal(path string) error {
	return api.Errorf(api.KindEnvironment, "the folder holds a mount at %q", path).
		WithFix("unmount it, or leave it out with --exclude %q", "/"+path)
}

type scanner struct {
	*Snapshot
	omit     func(path string, isDir bool) bool
	entering func(dir int)
	crew     *crew
	started  time.Time
	uid      uint32
	entries  atomic.Int64
}

// Scan reads the stat data of all in a folder that is not to be omitted.
// Entering, if set, gets each open directory before that is read, on any goroutine.
func Scan(folder *tree.Root, omit func(path string, isDir bool) bool, entering func(dir int)) (*Snapshot, error) {
	s := &scanner{Snapshot: &Snapshot{folder: folder}, omit: omit, entering: entering, crew: newCrew(), started: time.Now(), uid: uint32(os.Geteuid())}
	top, err := tree.Stack(folder)
	if err != nil {
		return nil, err
	}
	s.top = &entry{facts: facts{mode: top.Stat.Mode | ownerReads, mtime: top.Stat.Mtim.Nano()}}
	fd, err := folder.Open(tree.Top, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return s.Snapshot, s.crew.run(func() error { return s.directory(s.top, tree.Top, fd) })
}

// directory fills in dir and closes fd.
func (s *scanner) directory(dir *entry, path string, fd int) error {
	defer unix.Close(fd)
	if s.entering != nil {
		s.entering(fd)
	}
	names, err := tree.ReadNames(fd)
	if err != nil {
		return s.excuse(path, tree.PathError("list", path, err))
	}
	entries := make([]entry, len(names))
	dir.children = make([]*entry, 0, len(names))
	for i, name := range names {
		child, childPath := &entries[i], tree.Join(path, name)
		child.name = name
		wanted, err := s.describe(child, childPath, fd)
		if err == nil && wanted && child.isDir() {
			var inner int
			if inner, err = s.folder.Open(childPath, unix.O_RDONLY|unix.O_DIRECTORY); err == nil {
				if err := s.crew.do(func() error { return s.directory(child, childPath, inner) }); err != nil {
					return err
				}
			}
		}
		if err == nil && wanted {
			dir.children = append(dir.children, child)
		} else if err := s.excuse(childPath, err); err != nil {
			return err
		}
	}
	return nil
}

// describe fills in e, and reports whether the copy is to have it.
func (s *scanner) describe(e *entry, path string, dir int) (bool, error) {
	var stat unix.Statx_t
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Statx(dir, e.name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, unix.STATX_BASIC_STATS, &stat)
	}
	e.mode = uint32(stat.Mode)
	if s.omit(path, err != nil || e.isDir()) { // a dead mount can be excluded too
		return false, nil
	}
	if err != nil {
		return false, tree.PathError("stat", path, err)
	}
	if refusal := tree.CheckLimits(path, int(s.entries.Add(1))); refusal != nil {
		return false, refusal.WithFix("choose a smaller folder, or leave part of it out with --exclude")
	}
	if stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return false, mountRefusal(path)
	}

	e.mtime, e.disk = nanoseconds(stat.Mtime), blockSize
	var needed uint32
	switch e.kind() {
	case unix.S_IFDIR:
		needed = ownerReads
	case unix.S_IFREG:
		needed = unix.S_IRUSR
		fallthrough
	case unix.S_IFLNK:
		e.ino, e.size, e.ctime = stat.Ino, int64(stat.Size), nanoseconds(stat.Ctime)
		e.racy, e.disk = Racy(e.ctime, s.started), int64(stat.Blocks)*512
	default:
		s.skip(path, reasonSpecial)
		return false, nil
	}
	// The copy will be the owner's, so the owner's bits must allow reading it too.
	if e.mode&needed != needed {
		return false, unix.EACCES
	}
	if stat.Uid != s.uid && needed != 0 {
		return true, tree.PathError("read", path, unix.Faccessat(dir, e.name, needed>>6, 0))
	}
	return true, nil
}

func nanoseconds(t unix.StatxTimestamp) int64 { return t.Sec*int64(time.Second) + int64(t.Nsec) }
