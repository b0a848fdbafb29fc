package mount

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// Expose attaches a detached mount at a path that the daemon owns, for the host to see.
func Expose(detached *os.File, path string) error {
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return attachAt(detached, path)
}

// SetReadOnly changes an exposed mount. It fails with EBUSY while a file is open for writing.
func SetReadOnly(path string, readOnly bool) error {
	attributes := &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}
	if readOnly {
		attributes = &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	}
	return unix.MountSetattr(unix.AT_FDCWD, path, 0, attributes)
}

// Withdraw undoes [Expose]. Unless forced, it fails with EBUSY while the mount is in use.
func Withdraw(path string, force bool) error {
	flags := unix.UMOUNT_NOFOLLOW
	if force {
		flags |= unix.MNT_DETACH
	}
	if err := unix.Unmount(path, flags); err != nil {
		return &os.PathError{Op: "unmount", Path: path, Err: err}
	}
	return os.Remove(path)
}

// WithdrawAll clears what an earlier daemon left mounted beneath dir.
func WithdrawAll(dir string) error {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	if err != nil {
		return fmt.Errorf("list mounts: %w", err)
	}
	slices.SortFunc(mounts, func(a, b *mountinfo.Info) int { return strings.Compare(b.Mountpoint, a.Mountpoint) })
	for _, stray := range mounts {
		// A shell left inside must not go on writing to a layer that is about to be mounted again.
		_ = SetReadOnly(stray.Mountpoint, true)
		if err := Withdraw(stray.Mountpoint, true); err != nil {
			return err
		}
	}
	return nil
}
