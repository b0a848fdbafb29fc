package unpack

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/identity"
)

// inRange gives nobody the files of ids that an owner's range lacks.
func inRange(id int) int {
	const nobody = 65534
	if id < 0 || id >= identity.RangeSize {
		return nobody
	}
	return id
}

// create puts an entry in the place of whatever has its name. Only two directories merge.
func (l *layer) create(target string, header *tar.Header, content io.Reader) (err error) {
	if header.Typeflag == tar.TypeLink {
		return l.link(target, header.Linkname)
	}
	if old, err := os.Lstat(target); err == nil && (!old.IsDir() || header.Typeflag != tar.TypeDir) {
		if err := os.RemoveAll(target); err != nil {
			return err
		}
		delete(l.dirTimes, target)
	}
	times := []unix.Timespec{{Sec: header.ModTime.Unix(), Nsec: int64(header.ModTime.Nanosecond())}}
	times = append(times, times[0])
	switch header.Typeflag {
	case tar.TypeChar, tar.TypeBlock:
		return nil
	case tar.TypeDir:
		l.dirTimes[target] = times
		err = errors.Join(l.take("", blockBytes), os.MkdirAll(target, 0o700))
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		err = writeFile(target, content)
	case tar.TypeSymlink:
		err = errors.Join(l.take("", int64(len(header.Linkname))), os.Symlink(header.Linkname, target))
	case tar.TypeFifo:
		err = unix.Mkfifo(target, 0o600)
	default:
		err = fmt.Errorf("an entry of the unknown type %q", header.Typeflag)
	}
	if err != nil {
		return err
	}
	if err := l.setAttributes(target, header); err != nil {
		return err
	}
	return setTimes(target, times)
}

func writeFile(target string, content io.Reader) error {
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// link makes the kernel copy a lower layer's file up, so that file's size counts again.
func (l *layer) link(target, existing string) error {
	source, err := locate(existing)
	if err != nil {
		return fmt.Errorf("its hard link to %.200q: %w", existing, err)
	}
	info, err := os.Lstat(source)
	if err != nil {
		return fmt.Errorf("its hard link leads to %.200q, which is not in the image", existing)
	}
	if source == target {
		return nil
	}
	if !l.own[source] {
		if err := errors.Join(l.claim(path.Dir(source)), l.take("", info.Size())); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	return os.Link(source, target)
}

// setAttributes keeps only the extended attributes that grant nothing, and mean nothing to overlayfs.
func (l *layer) setAttributes(target string, header *tar.Header) error {
	if err := os.Lchown(target, inRange(header.Uid), inRange(header.Gid)); err != nil || header.Typeflag == tar.TypeSymlink {
		return err
	}
	for key, value := range header.PAXRecords {
		if name, ok := strings.CutPrefix(key, "SCHILY.xattr."); ok && strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "user.overlay.") {
			if err := l.take("", int64(len(value))); err != nil {
				return err
			}
			_ = unix.Lsetxattr(target, name, []byte(value), 0) // not every file system has them
		}
	}
	// After the change of owner, which clears set-id bits.
	return unix.Chmod(target, uint32(header.Mode&0o7777))
}

func setTimes(target string, times []unix.Timespec) error {
	return unix.UtimesNanoAt(unix.AT_FDCWD, target, times, unix.AT_SYMLINK_NOFOLLOW)
}
