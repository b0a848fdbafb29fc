package mount

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// kernelDir, beside the view, is where /dev and /sys are made for an image.
	kernelDir = "/kernel"
	// maxImageFile bounds a file that is read from an image.
	maxImageFile = 4 << 20

	// inImage follows an image's links as its programs would, but into no other mount.
	inImage = inView | unix.RESOLVE_NO_XDEV
)

// Image is a root that takes the place of the host's system directories.
// Its maker, and every sandbox that had it before, may have left any link in it.
type Image struct {
	Mount    *os.File // detached
	RootID   int      // the image's root, as the host sees it
	ReadOnly bool
	// Rewrites gives files of the image new content, by path. Unlike a [File], they stay replaceable.
	Rewrites map[string][]byte
}

// Read returns a small regular file of the image, or nothing.
func (i *Image) Read(path string) []byte {
	file, err := i.openRegular(path, unix.O_RDONLY)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxImageFile+1))
	if err != nil || len(content) > maxImageFile {
		return nil
	}
	return content
}

// HasDir reports whether the image has a directory at path.
func (i *Image) HasDir(path string) bool {
	dir, err := openResolved(i.Mount, path, unix.O_PATH|unix.O_DIRECTORY, inImage)
	return err == nil && dir.Close() == nil
}

func (i *Image) openRegular(path string, flags int) (*os.File, error) {
	file, err := openResolved(i.Mount, path, flags|unix.O_NONBLOCK|unix.O_NOCTTY, inImage)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", path), file.Close())
	}
	return file, nil
}

// layImage makes an image the top of the view, and returns what it needs of the kernel.
func layImage(image *Image) (grafts []Graft, err error) {
	if err := errors.Join(buildKernelDirs(Root+kernelDir), os.Mkdir(Root+ViewDir, 0o755), attachAt(image.Mount, Root+ViewDir)); err != nil {
		return nil, err
	}
	for _, path := range []string{"/dev", "/sys"} {
		dir, err := os.OpenFile(Root+kernelDir+path, unix.O_PATH, 0)
		if err != nil {
			return grafts, err
		}
		clone, err := cloneTree(dir, unix.AT_RECURSIVE)
		if _ = dir.Close(); err != nil {
			return grafts, err
		}
		grafts = append(grafts, Graft{Path: path, Mount: clone, Private: path == "/dev", Seal: true})
	}
	return grafts, nil
}

// furnishImage does for an image what [laySettings] does for the host's directories.
// Each file is a mount of its own, so that the rest of /etc stays the image's to change.
func (b *viewBuilder) furnishImage() (*layer, error) {
	b.private[mountID(b.top)] = true
	proc, err := b.reach("/proc", true)
	if err != nil {
		return nil, fmt.Errorf("mount /proc: %w", err)
	}
	_ = proc.Close()
	for path, content := range b.view.Image.Rewrites {
		_ = b.rewrite(path, content) // a sandbox must start on a full disk too
	}
	l := &layer{}
	for i, file := range b.view.allFiles() {
		source := Root + layerDir + strconv.Itoa(i)
		if err := writeFile(source, 0o644, file.Content...); err != nil {
			return nil, err
		}
		for _, path := range file.Paths {
			point, err := b.reach(path, false)
			if err == nil {
				err = errors.Join(bindOn(source, point), point.Close())
			}
			if err != nil {
				return nil, fmt.Errorf("mount %s: %w", path, err)
			}
		}
		l.replacements = append(l.replacements, replacement{source, file.Replaces})
	}
	return l, nil
}

func (b *viewBuilder) rewrite(path string, content []byte) error {
	// A child that held the descriptor until its exec would keep the root from turning read-only.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := b.view.Image.openRegular(path, unix.O_WRONLY)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ELOOP) {
		if file, err = b.reach(path, false); err != nil {
			return err
		}
		_ = file.Close()
		file, err = b.view.Image.openRegular(path, unix.O_WRONLY)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	// Room first, so that a full disk leaves the file as it was.
	if err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, int64(len(content))); errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return err
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.Truncate(int64(len(content)))
}

// reachParent is reach for a directory on the way to a mount point. In an image it may be a link, as /lib often is.
func (b *viewBuilder) reachParent(path string) (*os.File, error) {
	if b.view.Image != nil {
		if dir, err := openResolved(b.top, path, unix.O_PATH|unix.O_DIRECTORY, inImage); err == nil {
			return dir, nil
		}
	}
	return b.reach(path, true)
}
