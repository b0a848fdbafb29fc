package apply

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/tree"
)

const setID = unix.S_ISUID | unix.S_ISGID

// node pins an entry of any type without opening it, so that what was
// examined is what gets read or changed, whatever happens to its name.
type node struct {
	fd   int
	path string // from the root that it was reached through
	stat unix.Stat_t
}

func newNode(fd int, path string) (*node, error) {
	n := &node{fd: fd, path: path}
	if err := n.refresh(); err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func newRoot(dir int) (*node, error) {
	fd, err := unix.FcntlInt(uintptr(dir), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, pathError("open", ".", err)
	}
	return newNode(fd, ".")
}

// open pins the entry at a path beneath n. A symlink is pinned itself.
func (n *node) open(path string) (*node, error) { return n.openWith(path, unix.O_PATH) }

func (n *node) openWith(path string, flags uint64) (*node, error) {
	fd, err := unix.Openat2(n.fd, path, &unix.OpenHow{
		Flags:   flags | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
	if err != nil {
		return nil, pathError("open", join(n.path, path), err)
	}
	return newNode(fd, join(n.path, path))
}

// find is open, with nil for an absent entry.
func (n *node) find(name string) (*node, error) {
	child, err := n.open(name)
	return child, ignore(err, unix.ENOENT)
}

// lstat describes an entry of n without pinning it.
func (n *node) lstat(name string) (stat unix.Stat_t, err error) {
	if err = unix.Fstatat(n.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		err = pathError("stat", join(n.path, name), err)
	}
	return stat, err
}

func sameMount(a, b *node) bool {
	var ofA, ofB unix.Statx_t
	errA := unix.Statx(a.fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &ofA)
	errB := unix.Statx(b.fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &ofB)
	return errA == nil && errB == nil && ofA.Mnt_id == ofB.Mnt_id
}

func (n *node) close() {
	if n != nil {
		_ = unix.Close(n.fd)
	}
}

func (n *node) refresh() error { return pathError("stat", n.path, unix.Fstat(n.fd, &n.stat)) }

func (n *node) isDir() bool { return n != nil && isDir(n.stat.Mode) }

// link names the pinned inode. Linux 6.1 has no other way to chmod or open one.
func (n *node) link() string { return "/proc/self/fd/" + strconv.Itoa(n.fd) }

func (n *node) chmod(mode uint32) error {
	if err := unix.Chmod(n.link(), mode&^unix.S_IFMT); err != nil {
		return pathError("chmod", n.path, err)
	}
	return n.refresh()
}

// reader opens a regular file or a directory.
func (n *node) reader() (*os.File, error) {
	fd, err := unix.Open(n.link(), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, pathError("read", n.path, err)
	}
	return os.NewFile(uintptr(fd), n.path), nil
}

func (n *node) names() ([]string, error) {
	dir, err := n.reader()
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

func (n *node) readlink() (string, error) {
	target := make([]byte, unix.PathMax)
	size, err := unix.Readlinkat(n.fd, "", target)
	return string(target[:max(size, 0)]), pathError("read", n.path, err)
}

func (n *node) mkdir(name string) (*node, error) {
	if err := unix.Mkdirat(n.fd, name, 0o700); err != nil {
		return nil, pathError("create", join(n.path, name), err)
	}
	return n.open(name)
}

// create makes a private file that is open for reading and writing.
func (n *node) create(name string) (*os.File, error) {
	file, err := n.createWith(name, 0o600)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(file.fd), file.path), nil
}

// createWith is create for any permissions. The node has no stat yet.
func (n *node) createWith(name string, permissions uint32) (*node, error) {
	fd, err := unix.Openat(n.fd, name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, permissions)
	if err != nil {
		return nil, pathError("create", join(n.path, name), err)
	}
	return &node{fd: fd, path: join(n.path, name)}, nil
}

// removeAll destroys an entry of n, read-only directories included.
func (n *node) removeAll(name string) error {
	err := unix.Unlinkat(n.fd, name, 0)
	if !errors.Is(err, unix.EISDIR) {
		return pathError("remove", join(n.path, name), ignore(err, unix.ENOENT))
	}
	dir, err := n.open(name)
	if err != nil {
		return err
	}
	defer dir.close()
	if dir.isDir() && dir.stat.Mode&0o700 != 0o700 {
		if err := dir.chmod(0o700); err != nil {
			return err
		}
	}
	names, err := dir.names()
	if err != nil {
		return err
	}
	removed := make([]bool, len(names))
	err = tree.InParallel(len(names), func(i int) error {
		removed[i] = unix.Unlinkat(dir.fd, names[i], 0) == nil
		return nil
	})
	for i := 0; i < len(names) && err == nil; i++ {
		if !removed[i] {
			err = dir.removeAll(names[i])
		}
	}
	if err != nil {
		return err
	}
	step("commit-removing")
	return pathError("remove", dir.path, unix.Unlinkat(n.fd, name, unix.AT_REMOVEDIR))
}

func isDir(mode uint32) bool     { return mode&unix.S_IFMT == unix.S_IFDIR }
func isRegular(mode uint32) bool { return mode&unix.S_IFMT == unix.S_IFREG }
func isLink(mode uint32) bool    { return mode&unix.S_IFMT == unix.S_IFLNK }

func isDevice(mode uint32) bool {
	return mode&unix.S_IFMT == unix.S_IFCHR || mode&unix.S_IFMT == unix.S_IFBLK
}

// join is path.Join for paths that are clean already.
func join(dir, name string) string {
	switch {
	case dir == ".":
		return name
	case name == ".":
		return dir
	}
	return dir + "/" + name
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
