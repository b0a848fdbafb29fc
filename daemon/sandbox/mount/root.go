package mount

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/internal/osthread"
)

// Root is where a new root is put together, in a mount namespace that nothing
// else sees. Any uid can reach it, and nothing needs what it covers.
const Root = "/dev/pts"

// The root that libcontainer pivots into holds little but these. Init then
// changes root to ViewDir, which hides its own program and makes the kernel
// refuse new user namespaces.
const (
	InitPath = "/runeward-init"
	ViewDir  = "/view"
)

// enterScratchRoot gives the calling thread a private copy of the mount table,
// with an empty file system at [Root].
func enterScratchRoot(attributes int) error {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_FS); err != nil {
		return fmt.Errorf("make mount namespace: %w", err)
	}
	unix.Umask(0)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	return mountAt(Root, "tmpfs", attributes, "mode=0755")
}

// WithBareRoot calls start on a thread that sees, at [Root], a root file system
// with only init, a detached mount of the program.
func WithBareRoot(init *os.File, start func() error) error {
	return osthread.Once(func() error {
		if err := enterScratchRoot(inert); err != nil {
			return err
		}
		err := errors.Join(
			os.Mkdir(Root+"/dev", 0o755),
			os.Mkdir(Root+"/proc", 0o755),
			os.Mkdir(Root+ViewDir, 0o755),
			unix.Mknod(Root+InitPath, unix.S_IFREG, 0),
			attachAt(init, Root+InitPath),
		)
		if err != nil {
			return err
		}
		return start()
	})
}

// Install attaches an assembled view at [ViewDir] of a bare root that is now
// the root of the given mount namespace, and shows that namespace's /proc in it.
func Install(namespace, view *os.File) error {
	return osthread.Once(func() error {
		if err := errors.Join(unix.Unshare(unix.CLONE_FS), unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS)); err != nil {
			return fmt.Errorf("enter the sandbox's mount namespace: %w", err)
		}
		if err := attachAt(view, ViewDir); err != nil {
			return err
		}
		proc, err := ClonePath("/proc", Options{})
		if err != nil {
			return err
		}
		defer proc.Close()
		return attachAt(proc, ViewDir+"/proc")
	})
}
