package mount

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Paths beside the view, out of the sandbox's reach.
const (
	sealedDir  = "/sealed-dir"
	sealedFile = "/sealed-file"
	layerDir   = "/layer"
)

// systemDirs are shown read-only, where the host has them. Of /nix only the
// store and the profiles: the rest holds the socket of a daemon that runs as root.
var systemDirs = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/snap", "/nix/store", "/nix/var/nix/profiles",
}

var devices = map[string]uint64{
	"null": unix.Mkdev(1, 3), "zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7),
	"random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9), "tty": unix.Mkdev(5, 0),
}

var standardLinks = map[string]string{
	"/dev/ptmx": "pts/ptmx", "/dev/fd": "/proc/self/fd",
	"/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1", "/dev/stderr": "/proc/self/fd/2",
}

// buildSkeleton makes the top of a view of the host.
func buildSkeleton() error {
	top := Root + ViewDir
	errs := []error{buildKernelDirs(top)}
	for _, dir := range []string{"/proc", "/run", "/var/tmp"} {
		errs = append(errs, os.MkdirAll(top+dir, 0o755))
	}
	for _, dir := range systemDirs {
		errs = append(errs, showSystemDir(top, dir))
	}
	return errors.Join(append(errs, os.Symlink("../run", top+"/var/run"))...)
}

// buildKernelDirs makes /dev and /sys beneath top, and what covers hidden paths beside the view.
func buildKernelDirs(top string) error {
	var errs []error
	for _, dir := range []string{"/dev/pts", "/dev/shm", "/sys"} {
		errs = append(errs, os.MkdirAll(top+dir, 0o755))
	}
	for name, number := range devices {
		errs = append(errs, unix.Mknod(top+"/dev/"+name, unix.S_IFCHR|0o666, int(number)))
	}
	for path, target := range standardLinks {
		errs = append(errs, os.Symlink(target, top+path))
	}
	return errors.Join(append(errs,
		os.Mkdir(Root+sealedDir, 0),
		unix.Mknod(Root+sealedFile, unix.S_IFREG, 0),
		mountAt(top+"/dev/pts", "devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode=0666", "mode=0600", "max=256"),
		mountAt(top+"/dev/shm", "tmpfs", inert, "mode=1777"),
		mountAt(top+"/sys", "sysfs", inert|unix.MOUNT_ATTR_NOEXEC|unix.MOUNT_ATTR_RDONLY),
	)...)
}

func showSystemDir(top, dir string) error {
	if target, err := os.Readlink(dir); err == nil && filepath.Dir(dir) == "/" {
		return os.Symlink(target, top+dir)
	}
	clone, err := ClonePath(dir, Options{ReadOnly: true, Recursive: true})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer clone.Close()
	if err := os.MkdirAll(top+dir, 0o755); err != nil {
		return err
	}
	return attachAt(clone, top+dir)
}

// writeFile keeps forks out meanwhile. A child would hold the descriptor until
// its exec, and with it stop the mount from turning read-only.
func writeFile(path string, mode os.FileMode, parts ...[]byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(mode))
	if err != nil {
		return &os.PathError{Op: "create", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	for _, part := range parts {
		if err == nil {
			_, err = file.Write(part)
		}
	}
	return errors.Join(err, file.Close())
}
