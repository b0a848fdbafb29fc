package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// maxTextSize bounds a file of rules or settings.
const maxTextSize = 8 << 20

// readFlags open a file without waiting on a FIFO or adopting a terminal.
const readFlags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC

// openRegular opens name, relative to the directory dir, with openat2's
// resolve flags. Like git, it takes what it cannot reach for absent: the file
// is then nil, as it is for anything but a regular file.
func openRegular(dir int, name string, resolve uint64) (*os.File, error) {
	fd, err := unix.Openat2(dir, name, &unix.OpenHow{Flags: readFlags, Resolve: resolve})
	for errors.Is(err, unix.EINTR) {
		fd, err = unix.Openat2(dir, name, &unix.OpenHow{Flags: readFlags, Resolve: resolve})
	}
	if isUnreachable(err) {
		return nil, nil
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), name), nil
}

func isUnreachable(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	switch errno {
	case unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EACCES, unix.ENAMETOOLONG, unix.ENXIO:
		return true
	default:
		return false
	}
}

// readRegular returns nil where openRegular does.
func readRegular(dir int, name string, resolve uint64, limit int64) ([]byte, error) {
	file, err := openRegular(dir, name, resolve)
	if file == nil {
		return nil, err
	}
	defer file.Close()
	return readAtMost(file, limit)
}

func readAtMost(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("larger than the limit of %d KiB", limit>>10)
	}
	return data, err
}
