package home

import (
	"errors"
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/tree"
)

// All of this changes the task's home, and needs the task to be asleep.

// unlock opens a directory for the owner, whatever mode a command gave it.
func unlock(parent *os.File, name string) (*os.File, error) {
	fd, err := tree.FolderRoot(parent).Open(name, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), name)
	if err := makeWritable(dir); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

func makeWritable(dir *os.File) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(dir.Fd()), &stat); err != nil || stat.Mode&0o700 == 0o700 {
		return err
	}
	return unix.Chmod(pathOf(dir), stat.Mode&tree.Permissions|0o700)
}

// inParent runs edit on a path by which the entry is reached without a link. It makes missing directories.
func (l *layer) inParent(at string, edit func(entry string) error) error {
	dir := l.home
	if err := makeWritable(dir); err != nil {
		return err
	}
	for _, name := range tree.Split(path.Dir(at)) {
		_ = unix.Mkdirat(int(dir.Fd()), name, 0o755) // opening it says what is wrong
		next, err := unlock(dir, name)
		if err != nil {
			return err
		}
		defer next.Close()
		dir = next
	}
	return edit(pathOf(dir) + "/" + path.Base(at))
}

// give puts a version in place of the file or link at a path, and returns its stamp.
func (l *layer) give(at string, v version) (made stamp, err error) {
	draft := l.inLedger("given")
	if v.exists() {
		if err := l.materialize(draft, v); err != nil {
			return made, err
		}
	}
	err = l.inParent(at, func(entry string) error {
		if !v.exists() {
			return unlessAbsent(os.Remove(entry))
		}
		var stat unix.Stat_t
		err := errors.Join(os.Rename(draft, entry), unix.Lstat(entry, &stat))
		made = stampOf(&stat)
		return err
	})
	return made, err
}

func (l *layer) materialize(name string, v version) error {
	if err := unlessAbsent(os.Remove(name)); err != nil {
		return err
	}
	if v.isLink() {
		target, err := l.read(v)
		if err != nil {
			return err
		}
		return os.Symlink(target, name)
	}
	from, err := l.open(v)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	// With its time set back, a write within the same tick still changes the stamp.
	var stat unix.Stat_t
	err = errors.Join(err, unix.Fchmod(int(to.Fd()), v.Mode&tree.Permissions), unix.Fstat(int(to.Fd()), &stat), to.Close())
	stat.Mtim.Sec--
	return errors.Join(err, unix.UtimesNano(name, []unix.Timespec{stat.Atim, stat.Mtim}))
}

// moveOut takes whatever is at a path into the ledger, and the directories that this empties away.
func (l *layer) moveOut(at, name string) error {
	err := l.inParent(at, func(entry string) error {
		// Moving a directory rewrites its entry for "..".
		if info, err := os.Lstat(entry); err == nil && info.IsDir() {
			_ = os.Chmod(entry, info.Mode()|0o700)
		}
		return unlessAbsent(os.Rename(entry, l.inLedger(name)))
	})
	for dir := path.Dir(at); err == nil && dir != tree.Top && l.inParent(dir, unix.Rmdir) == nil; {
		dir = path.Dir(dir)
	}
	return err
}

func unlessAbsent(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}
