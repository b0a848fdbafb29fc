package mount

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/internal/lexical"
)

const placedDir = "/placed"

// Placed is a file that a Charter puts into the view. It is a mount of its own,
// so no command can chmod, remove or rename it, and no layer holds its content.
type Placed struct {
	// Path is absolute and clean, and lies in no writable hole. Only links at the top of the view are followed.
	Path     string
	Content  []byte
	Mode     uint32
	UID, GID int // as the host sees them
	Writable bool
}

// PlaceError says which of [View.Placed] has no place.
type PlaceError struct {
	Index int
	Err   error
}

func (e *PlaceError) Error() string { return e.Err.Error() }

// followTop turns /bin/x into /usr/bin/x where /bin is such a link.
func (b *viewBuilder) followTop(path string) string {
	first, rest, deep := strings.Cut(path[1:], "/")
	target, err := os.Readlink(fdPath(b.top) + "/" + first)
	if err != nil || !deep {
		return path
	}
	return filepath.Join("/", target, rest)
}

// addPoint gives a path of the host's read-only directories something to mount on.
func (l *layer) addPoint(path string) error {
	err := l.makeDir(filepath.Dir(path))
	if err == nil {
		err = unix.Mknod(Root+layerDir+path, unix.S_IFREG, 0)
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

// widenSystem lays mount points over the read-only directories that lack them.
// It precedes the grafts and covers, which an overlay would hide.
func (b *viewBuilder) widenSystem(l *layer) error {
	if b.view.Image != nil {
		return nil // its root is still writable
	}
	widened := map[string]bool{}
	for i, file := range b.view.Placed {
		path := b.followTop(file.Path)
		grafted := slices.ContainsFunc(b.view.Grafts, func(graft Graft) bool { return lexical.Within(path, graft.Path) })
		dir := b.deepest(path)
		if grafted || isSetting(path) || dir == path || !b.isReadOnly(dir) {
			continue
		}
		if widened[dir] = true; l.addPoint(path) != nil {
			return &PlaceError{i, errors.New("another file is in its way")}
		}
	}
	var done []string
	for _, dir := range slices.Sorted(maps.Keys(widened)) {
		if slices.ContainsFunc(done, func(parent string) bool { return lexical.Within(dir, parent) }) {
			continue
		}
		done = append(done, dir)
		if err := b.overlay(dir); err != nil {
			return fmt.Errorf("add files to %s: %w", dir, err)
		}
	}
	return nil
}

// deepest returns the longest part of a path that the view has, or that a link makes unsafe.
func (b *viewBuilder) deepest(path string) string {
	found, err := openResolved(b.top, "."+path, unix.O_PATH, withoutLinks)
	if errors.Is(err, fs.ErrNotExist) {
		return b.deepest(filepath.Dir(path))
	}
	_ = found.Close()
	return path
}

func (b *viewBuilder) isReadOnly(dir string) bool {
	found, err := openResolved(b.top, "."+dir, unix.O_PATH|unix.O_DIRECTORY, withoutLinks)
	if err != nil {
		return false
	}
	defer found.Close()
	var mounted unix.Statfs_t
	return unix.Fstatfs(int(found.Fd()), &mounted) == nil && mounted.Flags&unix.ST_RDONLY != 0
}

func (b *viewBuilder) overlay(dir string) error {
	shown, err := openResolved(b.top, "."+dir, unix.O_PATH|unix.O_DIRECTORY, withoutLinks)
	if err != nil {
		return err
	}
	defer shown.Close()
	overlay, err := layOver(dir, shown)
	if err != nil {
		return err
	}
	defer overlay.Close()
	return attachOn(overlay, shown)
}

func (b *viewBuilder) placeFiles() error {
	if len(b.view.Placed) == 0 {
		return nil
	}
	if err := errors.Join(os.Mkdir(Root+placedDir, 0o700), mountAt(Root+placedDir, "tmpfs", inert, "size=32m")); err != nil {
		return err
	}
	for i, file := range b.view.Placed {
		if err := b.place(file, Root+placedDir+"/"+strconv.Itoa(i)); err != nil {
			return &PlaceError{i, err}
		}
	}
	return nil
}

func (b *viewBuilder) place(file Placed, source string) error {
	if err := errors.Join(writeFile(source, os.FileMode(file.Mode).Perm(), file.Content), os.Chown(source, file.UID, file.GID)); err != nil {
		return err
	}
	point, err := b.makePoint(b.followTop(file.Path), false)
	if err != nil {
		return err
	}
	defer point.Close()
	clone, err := ClonePath(source, Options{ReadOnly: !file.Writable})
	if err != nil {
		return err
	}
	defer clone.Close()
	return attachOn(clone, point)
}

// makePoint opens a path of the view, making what is missing and moving nothing aside.
// A new point is a socket with no permissions, which git, status and commit all pass over.
func (b *viewBuilder) makePoint(path string, wantDir bool) (*os.File, error) {
	found, err := openResolved(b.top, "."+path, unix.O_PATH|unix.O_NOFOLLOW, withoutLinks)
	switch {
	case errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENOTDIR):
		return nil, errors.New("a link or a file is where one of its directories should be")
	case err == nil && isDir(found) != wantDir:
		return nil, errors.Join(errors.New("a directory is there"), found.Close())
	case !errors.Is(err, fs.ErrNotExist):
		return found, err
	}
	parent, err := b.makePoint(filepath.Dir(path), true)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	at, name := int(parent.Fd()), filepath.Base(path)
	if wantDir {
		err = unix.Mkdirat(at, name, 0o755)
	} else {
		err = unix.Mknodat(at, name, unix.S_IFSOCK, 0)
	}
	if err == nil {
		err = unix.Fchownat(at, name, b.view.UID, b.view.GID, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return nil, err
	}
	return OpenBeneath(parent, name, unix.O_PATH|unix.O_NOFOLLOW)
}
