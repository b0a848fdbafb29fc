package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/sandbox/mount"
)

// Unnamed lists an owner's layers and task directories that no record names.
// The caller keeps out whatever would make one until it returns.
func (l *Layout) Unnamed(uid uint32, layers, tasks map[string]bool) (paths []string, layerCount int, err error) {
	for dir, named := range map[string]map[string]bool{layersDir: layers, workDir: layers, tasksDir: tasks} {
		entries, err := os.ReadDir(l.ownerDir(uid, dir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, 0, err
		}
		for _, entry := range entries {
			if named[entry.Name()] {
				continue
			}
			paths = append(paths, l.ownerDir(uid, dir, entry.Name()))
			if dir == layersDir {
				layerCount++
			}
		}
	}
	return paths, layerCount, nil
}

// maxOpenDepth bounds the descriptors that a deletion holds.
const maxOpenDepth = 64

// Delete removes a tree that a sandbox or worker has written, however deep.
// It never follows a link or crosses a mount. Path's parent is the daemon's own.
func Delete(path string) error {
	parent, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	return deleteEntry(parent, filepath.Base(path), nil, 0)
}

func deleteEntry(parent *os.File, name string, top *os.File, depth int) error {
	at := int(parent.Fd())
	err := unix.Unlinkat(at, name, 0)
	if errors.Is(err, unix.EISDIR) {
		if depth == maxOpenDepth { // hoist it, for a later pass over top
			return unix.Renameat(at, name, int(top.Fd()), NewName(16))
		}
		err = deleteDir(parent, name, top, depth)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func deleteDir(parent *os.File, name string, top *os.File, depth int) error {
	dir, err := mount.OpenBeneath(parent, name, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer dir.Close()
	if top == nil {
		top = dir
	}
	for {
		names, err := dir.Readdirnames(-1)
		if err != nil {
			return err
		}
		for _, child := range names {
			if err := deleteEntry(dir, child, top, depth+1); err != nil {
				return err
			}
		}
		err = unix.Unlinkat(int(parent.Fd()), name, unix.AT_REMOVEDIR)
		if !errors.Is(err, unix.ENOTEMPTY) || len(names) == 0 {
			return err
		}
		if _, err := dir.Seek(0, io.SeekStart); err != nil {
			return err
		}
	}
}

// removeIfEmpty follows no link on the way.
func removeIfEmpty(top *os.File, path string) {
	parent, err := mount.OpenBeneath(top, filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return
	}
	defer parent.Close()
	at, name := int(parent.Fd()), filepath.Base(path)
	var stat unix.Stat_t
	if unix.Unlinkat(at, name, unix.AT_REMOVEDIR) != nil && unix.Fstatat(at, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Size == 0 {
		_ = unix.Unlinkat(at, name, 0)
	}
}
