package mount

import (
	"errors"
	"fmt"
	"log/slog"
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

// SetReadOnly changes the file system that is mounted at path, rather than the
// mount, which may have propagated to other namespaces. It fails with EBUSY
// while a file is open for writing.
func SetReadOnly(path string, readOnly bool) error {
	config, err := unix.Fspick(unix.AT_FDCWD, path, unix.FSPICK_CLOEXEC|unix.FSPICK_SYMLINK_NOFOLLOW)
	if err != nil {
		return err
	}
	defer unix.Close(config)
	if err := unix.FsconfigSetFlag(config, map[bool]string{true: "ro", false: "rw"}[readOnly]); err != nil {
		return err
	}
	return unix.FsconfigReconfigure(config)
}

// InUse reports whether anything holds an exposed mount.
func InUse(path string) bool {
	// On an unused mount, MNT_EXPIRE only sets a mark, unless that is set. Any access clears it.
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) != nil || !errors.Is(unix.Unmount(path, unix.MNT_EXPIRE|unix.UMOUNT_NOFOLLOW), unix.EAGAIN)
}

// Withdraw undoes [Expose]. Unless forced, it fails with EBUSY while the mount is in use.
func Withdraw(path string, force bool) error {
	flags := unix.UMOUNT_NOFOLLOW
	if force {
		flags |= unix.MNT_DETACH
		// Whoever stays inside gets errors, rather than writing to a layer that is retired or mounted anew.
		if err := SetReadOnly(path, true); err != nil {
			slog.Warn("a file is still open for writing in a withdrawn copy", "path", path, "error", err)
		}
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
		if err := Withdraw(stray.Mountpoint, true); err != nil {
			return err
		}
	}
	return nil
}
