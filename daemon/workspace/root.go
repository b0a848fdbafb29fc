package workspace

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/sandbox/mount"
)

// rootDir holds what a task has changed in its image. Its files have the ids of the owner's range.
const rootDir = "root"

type mountedRoot struct {
	shelf   *mount.Shelf
	overlay *os.File
}

// Root returns the task's image with its changes, for one sandbox. The copy must be mounted, and the two go together.
func (d *Disk) Root(owner identity.Owner, from *image.Image, readOnly bool) (*mount.Image, error) {
	if d.root == nil {
		d.awaitRelease(rootDir)
		shelf := d.host.Stage.NewShelf()
		overlay, err := d.mountRoot(owner, from, shelf)
		if err != nil {
			return nil, errors.Join(errImage(from, err), shelf.Close())
		}
		d.root = &mountedRoot{shelf, overlay}
	}
	return d.cloneRoot(owner, d.root.overlay, readOnly)
}

func (d *Disk) mountRoot(owner identity.Owner, from *image.Image, shelf *mount.Shelf) (*os.File, error) {
	dir, id := d.layout.ownerDir(d.uid, tasksDir, d.id, rootDir), uint32(owner.NamespaceMap().HostID)
	if err := errors.Join(ownedDir(dir+"/upper", 0o755, identity.User{UID: id, GID: id}), os.MkdirAll(dir+"/work", 0o700)); err != nil {
		return nil, err
	}
	dirs, err := holdAll(shelf, dir, "upper", "work")
	if err != nil {
		return nil, err
	}
	defer wire.CloseFiles(dirs)
	return d.overlayImage(from, shelf, dirs[0], dirs[1])
}

// Pristine returns an image as its maker left it, read-only. It lasts as long as the shelf, and may run beside any other method.
func (d *Disk) Pristine(owner identity.Owner, from *image.Image, shelf *mount.Shelf) (*mount.Image, error) {
	// These lie in memory, and take mount points alone.
	id := owner.NamespaceMap().HostID
	upper, upperErr := shelf.Mask(nil, id, id)
	work, workErr := shelf.Mask(nil, 0, 0)
	if err := errors.Join(upperErr, workErr); err != nil {
		return nil, err
	}
	overlay, err := d.overlayImage(from, shelf, upper, work)
	if err != nil {
		return nil, errImage(from, err)
	}
	return d.cloneRoot(owner, overlay, true)
}

func (d *Disk) overlayImage(from *image.Image, shelf *mount.Shelf, upper, work *os.File) (*os.File, error) {
	names := slices.Clone(from.Layers)
	slices.Reverse(names)
	lowers, err := holdAll(shelf, d.layout.ImageStore(d.uid), names...)
	if err != nil {
		return nil, err
	}
	defer wire.CloseFiles(lowers)
	return shelf.Overlay(mount.Layers{Lowers: lowers, Upper: upper, Work: work})
}

// holdAll puts one of the daemon's own directories on a shelf, and opens paths beneath it there.
func holdAll(shelf *mount.Shelf, dir string, paths ...string) ([]*os.File, error) {
	top, err := mount.ClonePath(dir, mount.Options{})
	if err != nil {
		return nil, err
	}
	if err := shelf.Hold(top); err != nil {
		return nil, err
	}
	return openAll(top, paths...)
}

func (d *Disk) cloneRoot(owner identity.Owner, overlay *os.File, readOnly bool) (*mount.Image, error) {
	clone, err := d.host.Stage.Clone(overlay, mount.Options{})
	if err != nil {
		return nil, err
	}
	return &mount.Image{Mount: clone, RootID: owner.NamespaceMap().HostID, ReadOnly: readOnly}, nil
}

func errImage(from *image.Image, err error) error {
	return fmt.Errorf("mount the image %s: %w", from.Reference, err)
}
