package apply

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// makeFile writes a regular file with the bytes of from and the attributes of
// stat, and completes e. Extended attributes, and so capabilities, stay behind.
func makeFile(to place, from *os.File, stat *unix.Stat_t, e *entry, inspect func(*os.File) error) error {
	file, err := to.dir.create(to.name)
	if err != nil {
		return err
	}
	err = copyBytes(file, from, stat)
	if err == nil && inspect != nil {
		err = inspect(file)
	}
	if err == nil {
		err = (&node{fd: int(file.Fd()), path: to.path()}).finish(stat, e)
	}
	return errors.Join(err, file.Close())
}

// copyBytes keeps holes. Between files, io.Copy is copy_file_range, which
// shares blocks where the file system can.
func copyBytes(to, from *os.File, stat *unix.Stat_t) error {
	if stat.Blocks*512 >= stat.Size {
		_, err := io.Copy(to, from)
		return err
	}
	for end := int64(0); ; {
		start, err := from.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return to.Truncate(stat.Size)
		} else if err != nil {
			return err
		}
		if end, err = from.Seek(start, unix.SEEK_HOLE); err != nil {
			return err
		}
		for _, file := range []*os.File{from, to} {
			if _, err := file.Seek(start, io.SeekStart); err != nil {
				return err
			}
		}
		if _, err := io.CopyN(to, from, end-start); err != nil {
			return err
		}
	}
}

// makeSpecial is makeFile for a symlink, a pipe or a socket.
func makeSpecial(to place, target string, stat *unix.Stat_t, e *entry) error {
	var err error
	if isLink(stat.Mode) {
		err = unix.Symlinkat(target, to.dir.fd, to.name)
	} else {
		err = unix.Mknodat(to.dir.fd, to.name, stat.Mode&unix.S_IFMT, 0)
	}
	if err != nil {
		return pathError("create", to.path(), err)
	}
	n, err := to.dir.open(to.name)
	if err != nil {
		return err
	}
	defer n.close()
	return n.finish(stat, e)
}

// finish gives a new entry the times and mode of stat, and its group where the
// owner may. It notes in e, if there is one, what the file system made of them.
func (n *node) finish(stat *unix.Stat_t, e *entry) error {
	err := unix.Fchownat(n.fd, "", -1, int(stat.Gid), unix.AT_EMPTY_PATH)
	if err := ignore(err, unix.EPERM, unix.EINVAL); err != nil {
		return pathError("set the group of", n.path, err)
	}
	if err := unix.UtimesNanoAt(n.fd, "", []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_EMPTY_PATH); err != nil {
		return pathError("set the times of", n.path, err)
	}
	if isLink(stat.Mode) {
		err = n.refresh()
	} else {
		err = n.chmod(stat.Mode)
	}
	if e != nil {
		e.Mode, e.Size, e.Mtime = n.stat.Mode, n.stat.Size, n.stat.Mtim.Nano()
	}
	return err
}
