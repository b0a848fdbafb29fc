package apply

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// makeFile writes a regular file with the bytes of from and the attributes of stat,
// and completes e if there is one. Extended attributes, and so capabilities, stay behind.
func makeFile(to place, from content, stat *unix.Stat_t, e *entry) error {
	// The mode is final at once, as slots and checkpoints lie in private directories.
	file, err := to.dir.createWith(to.name, stat.Mode&0o777)
	if err != nil {
		return err
	}
	if err = file.fillFrom(from, stat, e); err == nil {
		err = file.finish(stat, e)
	}
	return errors.Join(err, pathError("write", file.path, unix.Close(file.fd)))
}

func (n *node) fillFrom(from content, stat *unix.Stat_t, e *entry) (err error) {
	sparse := stat.Blocks*512 < stat.Size
	if !sparse && stat.Size < blockSize {
		buffer := buffers.Get().(*block)
		defer buffers.Put(buffer)
		data, err := from.readAt(buffer, 0)
		if err != nil {
			return err
		}
		if len(data) < blockSize {
			if e != nil {
				e.Sum = sumShort(data)
			}
			return n.write(data)
		}
	}
	if err = copyBytes(n.content(), from, sparse); err == nil && e != nil {
		e.Sum, err = content{n.fd, n.path, stat.Size}.sum()
	}
	return err
}

func (n *node) write(data []byte) error {
	for len(data) > 0 {
		size, err := unix.Write(n.fd, data)
		if err := ignore(err, unix.EINTR); err != nil {
			return pathError("write", n.path, err)
		}
		data = data[max(size, 0):]
	}
	return nil
}

// file returns a second handle, which shares the position.
func (c content) file() (*os.File, error) {
	fd, err := unix.FcntlInt(uintptr(c.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, pathError("open", c.path, err)
	}
	return os.NewFile(uintptr(fd), c.path), nil
}

// copyBytes keeps holes. Between files, io.Copy is copy_file_range, which
// shares blocks where the file system can.
func copyBytes(target, origin content, sparse bool) error {
	to, err := target.file()
	if err != nil {
		return err
	}
	defer to.Close()
	from, err := origin.file()
	if err != nil {
		return err
	}
	defer from.Close()
	if !sparse {
		_, err := io.Copy(to, from)
		return err
	}
	for end := int64(0); ; {
		start, err := from.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return to.Truncate(max(origin.size, end))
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

// finish gives a new entry the times and mode of stat, and its group where the owner
// may. A set-id bit stays only if it still names the same user or group.
// It notes in e, if there is one, what the file system made of them.
func (n *node) finish(stat *unix.Stat_t, e *entry) error {
	if err := unix.UtimesNanoAt(n.fd, "", []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_EMPTY_PATH); err != nil {
		return pathError("set the times of", n.path, err)
	}
	err := n.refresh()
	if err == nil && n.stat.Gid != stat.Gid {
		err = ignore(unix.Fchownat(n.fd, "", -1, int(stat.Gid), unix.AT_EMPTY_PATH), unix.EPERM, unix.EINVAL)
		err = errors.Join(pathError("set the group of", n.path, err), n.refresh())
	}
	mode := stat.Mode
	if n.stat.Uid != stat.Uid {
		mode &^= unix.S_ISUID
	}
	if n.stat.Gid != stat.Gid && !isDir(mode) {
		mode &^= unix.S_ISGID
	}
	if err == nil && !isLink(mode) && n.stat.Mode != mode {
		err = n.chmod(mode)
	}
	if e != nil {
		e.Mode, e.Size, e.Mtime = n.stat.Mode, n.stat.Size, n.stat.Mtim.Nano()
	}
	return err
}
