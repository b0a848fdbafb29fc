package workspace

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/worker/files"
)

// Host is what a disk needs in order to mount.
type Host struct {
	Stage *mount.Stage
	IDMap func(identity.Maps) (*os.File, error)
}

// Disk is the mounts of one task. Each upper layer is mounted once, and every
// sandbox of the task gets a clone. It is not for concurrent use.
type Disk struct {
	layout *Layout
	host   Host
	uid    uint32
	id     string

	copy      *mountedCopy
	root      *mountedRoot
	caches    *cacheSet
	releasing map[string]*sync.WaitGroup // by upper layer
}

type mountedCopy struct {
	shelf   *mount.Shelf
	overlay *os.File
	owner   identity.Owner // whose ids its files show
	upper   string
	span    files.Span
	path    string // on the host; empty unless exposed
	frozen  bool
}

// Disk returns a task's disk, with nothing mounted.
func (l *Layout) Disk(host Host, uid uint32, id string) *Disk {
	return &Disk{layout: l, host: host, uid: uid, id: id, releasing: map[string]*sync.WaitGroup{}}
}

// cloneOwn clones one of the owner's directories as its sandboxes must see it.
func (d *Disk) cloneOwn(owner identity.Owner, parts ...string) (*os.File, error) {
	var options mount.Options
	if owner.Shifted() {
		var err error
		if options.IDMap, err = d.host.IDMap(owner.LayerMaps()); err != nil {
			return nil, err
		}
	}
	return mount.ClonePath(d.layout.ownerDir(d.uid, parts...), options)
}

// Mount mounts the copy, unless it is mounted.
func (d *Disk) Mount(owner identity.Owner, layers files.Copy) error {
	if d.copy != nil {
		return nil
	}
	d.awaitRelease(layers.Upper)
	mounted := &mountedCopy{shelf: d.host.Stage.NewShelf(), owner: owner, upper: layers.Upper, span: layers.Span}
	var err error
	if mounted.overlay, err = d.mountLayers(owner, mounted.shelf, layers); err != nil {
		return errors.Join(fmt.Errorf("mount the copy: %w", err), mounted.shelf.Close())
	}
	d.copy = mounted
	return nil
}

func (d *Disk) mountLayers(owner identity.Owner, shelf *mount.Shelf, layers files.Copy) (*os.File, error) {
	var paths []string
	for _, name := range []string{layers.Upper, layers.Veil.Layer, layers.Base.Delta, layers.Base.Full} {
		if name == "" {
			continue
		}
		if strings.ContainsAny(name, "/.") {
			return nil, fmt.Errorf("%q is not a layer's name", name)
		}
		paths = append(paths, filepath.Join(layersDir, name, files.TreeDir))
	}
	if layers.Upper == "" || layers.Base.Full == "" {
		return nil, errors.New("it lacks a layer")
	}
	work := filepath.Join(workDir, layers.Upper)
	if err := os.MkdirAll(d.layout.ownerDir(d.uid, work), 0o700); err != nil {
		return nil, err
	}
	top, err := d.cloneOwn(owner)
	if err != nil {
		return nil, err
	}
	if err := shelf.Hold(top); err != nil {
		return nil, err
	}
	dirs, err := openAll(top, append(paths, work)...)
	if err != nil {
		return nil, err
	}
	defer wire.CloseFiles(dirs)
	last := len(dirs) - 1
	return shelf.Overlay(mount.Layers{Upper: dirs[0], Lowers: dirs[1:last], Work: dirs[last]})
}

func openAll(top *os.File, paths ...string) ([]*os.File, error) {
	var dirs []*os.File
	for _, path := range paths {
		dir, err := mount.OpenBeneath(top, path, unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			wire.CloseFiles(dirs)
			return nil, err
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

// MountedOtherwise reports whether the copy is mounted, but with other ids than the owner's sandboxes have.
func (d *Disk) MountedOtherwise(owner identity.Owner) bool {
	return d.copy != nil && d.copy.owner.Shifted() != owner.Shifted()
}

// Path is where the host sees the copy, or empty if it does not.
func (d *Disk) Path() string {
	if d.copy == nil {
		return ""
	}
	return d.copy.path
}

// clonePart clones a directory of the mounted copy; "" is its top.
func (d *Disk) clonePart(path string) (*os.File, error) {
	if path == "" {
		return d.host.Stage.Clone(d.copy.overlay, mount.Options{})
	}
	dir, err := mount.OpenBeneath(d.copy.overlay, path, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return d.host.Stage.Clone(dir, mount.Options{})
}

// Expose shows the mounted copy to its owner, at a path that never changes.
func (d *Disk) Expose() error {
	if d.copy.path != "" {
		return nil
	}
	gate, err := d.layout.gate(copiesDir, d.uid)
	if err != nil {
		return err
	}
	clone, err := d.clonePart(d.copy.span.WorkTree)
	if err != nil {
		return err
	}
	defer clone.Close()
	path := filepath.Join(gate, d.id)
	if err := mount.Expose(clone, path); err != nil {
		return err
	}
	d.copy.path = path
	return nil
}

// Freeze stops or allows writes to a copy that is exposed. Stopping them fails
// with EBUSY while a file is open for writing there.
func (d *Disk) Freeze(frozen bool) error {
	if d.Path() == "" || d.copy.frozen == frozen {
		return nil
	}
	err := mount.SetReadOnly(d.copy.path, frozen)
	if err == nil {
		d.copy.frozen = frozen
	}
	return err
}

// InUse reports whether a process has a file open, or its working directory, in the exposed copy.
func (d *Disk) InUse() bool { return d.Path() != "" && mount.InUse(d.copy.path) }

// Unmount lets go of the copy and the image. Unless forced, it fails with EBUSY while the
// exposed copy is in use.
func (d *Disk) Unmount(force bool) error {
	mounted := d.copy
	if mounted == nil {
		return nil
	}
	if mounted.path != "" {
		if err := mount.Withdraw(mounted.path, force); err != nil {
			return err
		}
	}
	d.copy = nil
	d.release(mounted.upper, mounted.shelf)
	if d.root != nil {
		d.release(rootDir, d.root.shelf)
		d.root = nil
	}
	return nil
}

// release closes a shelf in the background, since unmounting an overlay syncs the disk.
func (d *Disk) release(upper string, shelf *mount.Shelf) {
	releasing := &sync.WaitGroup{}
	d.releasing[upper] = releasing
	releasing.Go(func() {
		if err := shelf.Close(); err != nil {
			slog.Error("unmount an overlay", "task", d.id, "error", err)
		}
	})
}

// awaitRelease keeps an upper layer from being mounted twice.
func (d *Disk) awaitRelease(upper string) {
	if releasing := d.releasing[upper]; releasing != nil {
		releasing.Wait()
	}
}

// Wait returns once nothing that was unmounted is still being released.
func (d *Disk) Wait() {
	for _, releasing := range d.releasing {
		releasing.Wait()
	}
	clear(d.releasing)
}

// HasDir reports whether the mounted copy has a directory at path.
func (d *Disk) HasDir(path string) bool {
	dir, err := mount.OpenBeneath(d.copy.overlay, filepath.Join(d.copy.span.WorkTree, path), unix.O_PATH|unix.O_DIRECTORY)
	return err == nil && dir.Close() == nil
}
