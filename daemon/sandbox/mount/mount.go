// Package mount makes every privileged mount.
//
// Sources arrive as descriptors and mounts travel as descriptors, so no path
// that a caller or a sandbox controls is resolved against the host's root.
// Everything but device directories is nosuid and nodev. Only [Expose]
// attaches anything to the host's mount namespace.
package mount

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const inert = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV

// Options shape a clone.
type Options struct {
	ReadOnly  bool
	Recursive bool
	IDMap     *os.File // a user namespace
}

// Clone returns a detached bind mount of source, which must belong to the
// calling thread's mount namespace.
func Clone(source *os.File, options Options) (*os.File, error) {
	var depth uint
	if options.Recursive {
		depth = unix.AT_RECURSIVE
	}
	clone, err := cloneTree(source, depth)
	if err != nil {
		return nil, err
	}
	attributes := &unix.MountAttr{Attr_set: inert, Propagation: unix.MS_PRIVATE}
	if options.ReadOnly {
		attributes.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	if options.IDMap != nil {
		attributes.Attr_set |= unix.MOUNT_ATTR_IDMAP
		attributes.Userns_fd = uint64(options.IDMap.Fd())
	}
	if err := unix.MountSetattr(int(clone.Fd()), "", unix.AT_EMPTY_PATH|depth, attributes); err != nil {
		return nil, errors.Join(fmt.Errorf("set mount attributes: %w", err), clone.Close())
	}
	return clone, nil
}

func cloneTree(source *os.File, depth uint) (*os.File, error) {
	fd, err := unix.OpenTree(int(source.Fd()), "", unix.AT_EMPTY_PATH|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|depth)
	if err != nil {
		return nil, fmt.Errorf("clone mount: %w", err)
	}
	return os.NewFile(uintptr(fd), source.Name()), nil
}

// ClonePath is [Clone] for a path that the daemon chose.
func ClonePath(path string, options Options) (*os.File, error) {
	source, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return Clone(source, options)
}

// newFilesystem returns a detached mount. Each option is KEY or KEY=VALUE.
func newFilesystem(kind string, attributes int, options ...string) (*os.File, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("mount %s: %w", kind, err)
	}
	defer unix.Close(context)
	for _, option := range append(options, "source=runeward") {
		if key, value, ok := strings.Cut(option, "="); ok {
			err = unix.FsconfigSetString(context, key, value)
		} else {
			err = unix.FsconfigSetFlag(context, key)
		}
		if err != nil {
			return nil, fmt.Errorf("mount %s with %s: %w", kind, option, err)
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return nil, fmt.Errorf("mount %s: %w", kind, err)
	}
	fd, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes)
	if err != nil {
		return nil, fmt.Errorf("mount %s: %w", kind, err)
	}
	return os.NewFile(uintptr(fd), kind), nil
}

// Layers are the directories of an overlay, all in the mounting thread's namespace.
type Layers struct {
	Lowers      []*os.File // topmost first
	Upper, Work *os.File   // nil for a read-only overlay
	// Volatile skips every sync, for an upper whose loss in a power cut the caller can detect.
	Volatile bool
}

func newOverlay(layers Layers) (*os.File, error) {
	if layers.Upper == nil {
		return newFilesystem("overlay", inert|unix.MOUNT_ATTR_RDONLY, layers.options()...)
	}
	return newFilesystem("overlay", inert, layers.options()...)
}

// options starts with the lower layers.
func (layers Layers) options() []string {
	lowers := make([]string, len(layers.Lowers))
	for i, lower := range layers.Lowers {
		lowers[i] = fdPath(lower)
	}
	options := []string{"lowerdir=" + strings.Join(lowers, ":"), "index=off", "metacopy=off"}
	if layers.Upper == nil {
		return options
	}
	// Without redirect_dir, renaming a directory of a lower layer fails with EXDEV.
	options = append(options, "redirect_dir=on", "upperdir="+fdPath(layers.Upper), "workdir="+fdPath(layers.Work))
	if layers.Volatile {
		options = append(options, "volatile")
	}
	return options
}

func fdPath(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }

func attachAt(detached *os.File, path string) error {
	if err := unix.MoveMount(int(detached.Fd()), "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return &os.PathError{Op: "attach mount", Path: path, Err: err}
	}
	return nil
}

func attachOn(detached, target *os.File) error {
	const flags = unix.MOVE_MOUNT_F_EMPTY_PATH | unix.MOVE_MOUNT_T_EMPTY_PATH
	if err := unix.MoveMount(int(detached.Fd()), "", int(target.Fd()), "", flags); err != nil {
		return &os.PathError{Op: "attach mount", Path: target.Name(), Err: err}
	}
	return nil
}

// mountAt mounts a new file system on a path that the daemon chose.
func mountAt(path, kind string, attributes int, options ...string) error {
	detached, err := newFilesystem(kind, attributes, options...)
	if err != nil {
		return err
	}
	defer detached.Close()
	return attachAt(detached, path)
}

// OpenBeneath opens a path under dir without following a link or crossing a mount.
func OpenBeneath(dir *os.File, path string, flags int) (*os.File, error) {
	return openResolved(dir, path, flags, withoutLinks|unix.RESOLVE_NO_XDEV)
}

const withoutLinks = unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS

func openResolved(dir *os.File, path string, flags int, resolve uint64) (*os.File, error) {
	how := &unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: resolve}
	for {
		fd, err := unix.Openat2(int(dir.Fd()), path, how)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		// EAGAIN means that some rename or mount on the host raced with the walk.
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return nil, &os.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

func isDir(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.IsDir()
}
