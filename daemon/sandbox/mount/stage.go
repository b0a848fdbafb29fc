package mount

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/internal/osthread"
)

// Stage is a mount namespace of the daemon's own, where mounts wait to be
// cloned into sandboxes. It keeps them out of the host's mount table, holds
// none of the host's mounts, and vanishes with the daemon.
type Stage struct {
	thread *osthread.Thread
	names  atomic.Uint64
}

// NewStage makes the namespace.
func NewStage() (*Stage, error) {
	thread, err := osthread.Start(func() error {
		if err := enterScratchRoot(inert); err != nil {
			return err
		}
		// Overlay layers are named by /proc/self/fd.
		proc := filepath.Join(Root, "proc")
		if err := os.Mkdir(proc, 0o700); err != nil {
			return err
		}
		if err := mountAt(proc, "proc", inert); err != nil {
			return err
		}
		if err := unix.Chdir(Root); err != nil {
			return err
		}
		if err := unix.PivotRoot(".", "."); err != nil {
			return fmt.Errorf("pivot root: %w", err)
		}
		return errors.Join(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
	})
	if err != nil {
		return nil, fmt.Errorf("make the staging namespace: %w", err)
	}
	return &Stage{thread: thread}, nil
}

// Close ends the namespace.
func (s *Stage) Close() { s.thread.Close() }

// Clone is [Clone] for something on a shelf.
func (s *Stage) Clone(source *os.File, options Options) (clone *os.File, err error) {
	err = s.thread.Do(func() error {
		clone, err = Clone(source, options)
		return err
	})
	return clone, err
}

// Shelf is a group of mounts on the stage that are taken down together.
// It owns every descriptor that it returns. It is not for concurrent use.
type Shelf struct {
	stage *Stage
	dir   string // empty until the first use
	held  []*os.File
}

// NewShelf returns an empty shelf, which costs nothing until it is used.
func (s *Stage) NewShelf() *Shelf { return &Shelf{stage: s} }

// do runs work on the stage with an unused path on the shelf, and keeps its result.
func (s *Shelf) do(work func(path string) (*os.File, error)) (file *os.File, err error) {
	err = s.stage.thread.Do(func() error {
		if s.dir == "" {
			dir := "/" + s.newName()
			if err := errors.Join(os.Mkdir(dir, 0o700), mountAt(dir, "tmpfs", inert, "mode=0700")); err != nil {
				return err
			}
			s.dir = dir
		}
		file, err = work(filepath.Join(s.dir, s.newName()))
		return err
	})
	if file != nil {
		s.held = append(s.held, file)
	}
	return file, err
}

func (s *Shelf) newName() string { return strconv.FormatUint(s.stage.names.Add(1), 10) }

func shelve(detached *os.File, path string) (*os.File, error) {
	if err := os.Mkdir(path, 0o700); err != nil {
		return detached, err
	}
	return detached, attachAt(detached, path)
}

// Hold takes over a detached mount of a directory, so that it can be a layer.
func (s *Shelf) Hold(detached *os.File) error {
	held, err := s.do(func(path string) (*os.File, error) { return shelve(detached, path) })
	if held == nil {
		_ = detached.Close()
	}
	return err
}

// Overlay mounts layers that lie on the stage.
func (s *Shelf) Overlay(layers Layers) (*os.File, error) {
	return s.do(func(path string) (*os.File, error) {
		if len(layers.options()[0]) > maxOptionBytes {
			return mountTallOverlay(path, layers)
		}
		overlay, err := newOverlay(layers)
		if err != nil {
			return nil, err
		}
		return shelve(overlay, path)
	})
}

// Mask makes a layer that hides the given relative paths of the layers below.
func (s *Shelf) Mask(paths []string, uid, gid int) (*os.File, error) {
	return s.do(func(root string) (*os.File, error) {
		if err := errors.Join(os.Mkdir(root, 0o755), os.Chown(root, uid, gid)); err != nil {
			return nil, err
		}
		for _, path := range paths {
			if err := whiteOut(root, path, uid, gid); err != nil {
				return nil, err
			}
		}
		return os.OpenFile(root, unix.O_PATH, 0)
	})
}

func whiteOut(root, path string, uid, gid int) error {
	if !filepath.IsLocal(path) {
		return fmt.Errorf("cannot hide %q: it leaves its mount", path)
	}
	err := os.MkdirAll(filepath.Join(root, filepath.Dir(path)), 0o755)
	if errors.Is(err, unix.ENOTDIR) {
		return nil // a parent is hidden already
	}
	for dir := filepath.Dir(path); dir != "." && err == nil; dir = filepath.Dir(dir) {
		err = os.Chown(filepath.Join(root, dir), uid, gid)
	}
	if err != nil {
		return err
	}
	target := filepath.Join(root, path)
	return errors.Join(os.RemoveAll(target), unix.Mknod(target, unix.S_IFCHR, 0))
}

// Close unmounts the shelf. Dropping the last use of an overlay syncs the file
// system under it, which can take long; that happens here, not on the stage.
func (s *Shelf) Close() error {
	var err error
	if s.dir != "" {
		err = s.stage.thread.Do(func() error {
			return errors.Join(unix.Unmount(s.dir, unix.MNT_DETACH), os.Remove(s.dir))
		})
	}
	for _, file := range s.held {
		err = errors.Join(err, file.Close())
	}
	s.dir, s.held = "", nil
	return err
}

// Program keeps a copy of an executable, which no upgrade can change. It cannot
// be read, so a process that runs it cannot be traced by others of its user.
func (s *Shelf) Program(content []byte) (*os.File, error) {
	return s.do(func(path string) (*os.File, error) {
		if err := writeFile(path, 0o111, content); err != nil {
			return nil, err
		}
		return os.OpenFile(path, unix.O_PATH, 0)
	})
}
