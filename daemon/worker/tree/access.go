package tree

import (
	"errors"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// lending keeps every other reader of an upper from seeing a lent permission.
var lending sync.RWMutex

// withAccess runs op. If an upper's modes refuse it, op runs again while the
// owner may search the path's directories and has the needed bits on the path.
func (r *Root) withAccess(path string, needed uint32, op func() error) error {
	if !r.upper {
		return op()
	}
	lending.RLock()
	err := op()
	lending.RUnlock()
	if !errors.Is(err, unix.EACCES) {
		return err
	}

	lending.Lock()
	defer lending.Unlock()
	return lend(r.fd, Split(path), needed, op)
}

// lend holds each step open, so that a rename cannot misdirect the restoring.
func lend(fd int, rest []string, needed uint32, op func() error) (err error) {
	bits := needed
	if len(rest) > 0 {
		bits = unix.S_IXUSR
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if kind := stat.Mode & unix.S_IFMT; bits != 0 && kind != unix.S_IFDIR && kind != unix.S_IFREG {
		return unix.ENOENT
	}
	if mode := stat.Mode; mode&bits != bits {
		if err := chmod(fd, mode|bits); err != nil {
			return err
		}
		defer func() {
			// A mode that a command has set meanwhile stands.
			if unix.Fstat(fd, &stat) != nil || stat.Mode == mode|bits {
				err = errors.Join(err, chmod(fd, mode))
			}
		}()
	}
	if len(rest) == 0 {
		return op()
	}
	next, err := (&Root{fd: fd}).Open(rest[0], unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(next)
	return lend(next, rest[1:], needed, op)
}

// chmod goes through /proc because fchmod refuses an O_PATH descriptor,
// and fchmodat2 needs Linux 6.6.
func chmod(fd int, mode uint32) error {
	if err := unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode&Permissions); err != nil {
		return errors.New("change a mode through /proc: " + err.Error()) // never to be taken for a vanished entry
	}
	return nil
}
