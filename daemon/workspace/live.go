package workspace

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/sandbox/mount"
)

// Live is the read-only mounts of a sandbox whose sources the owner goes on editing.
type Live []*os.File

// KeepLive holds on to a view's mounts at the given paths.
func KeepLive(view mount.View, paths []string) (live Live, err error) {
	for _, graft := range view.Grafts {
		if !slices.Contains(paths, graft.Path) {
			continue
		}
		fd, err := unix.FcntlInt(graft.Mount.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			live.Close()
			return nil, err
		}
		live = append(live, os.NewFile(uintptr(fd), graft.Path))
	}
	return live, nil
}

// Refresh makes the mounts show their sources as they are now. An overlay
// remembers each name that it has looked up, until it is reconfigured.
func (l Live) Refresh() error {
	for _, overlay := range l {
		config, err := unix.Fspick(int(overlay.Fd()), "", unix.FSPICK_CLOEXEC|unix.FSPICK_EMPTY_PATH)
		if err != nil {
			return err
		}
		if err := errors.Join(unix.FsconfigSetFlag(config, "ro"), unix.FsconfigReconfigure(config), unix.Close(config)); err != nil {
			return err
		}
	}
	return nil
}

// Close lets go of the mounts.
func (l Live) Close() { wire.CloseFiles(l) }
