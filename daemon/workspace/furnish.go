package workspace

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/worker/hostview"
)

// Source is a host path that the owner's worker has opened.
type Source struct {
	hostview.Mount
	File *os.File
}

// Furnishing says what a sandbox is to see of its task and of the host.
type Furnishing struct {
	Owner   identity.Owner
	Image   *image.Image // nil for a view of the host
	Home    string
	Workdir string
	Sources []Source
	// Absent paths vanish from the sources, for every sandbox of the task.
	Absent []string
	// ReadOnly leaves only the copy, /tmp and holes writable.
	ReadOnly bool
	// Shelf takes the mounts that this sandbox alone uses.
	Shelf  *mount.Shelf
	Notice func(string)
}

type cacheSet struct {
	shelf    *mount.Shelf
	task     *os.File            // the task's directory, on the shelf
	overlays map[string]*os.File // by path
}

// Furnish returns a sandbox's mounts and its writable paths. The copy must be mounted.
func (d *Disk) Furnish(f Furnishing) (view mount.View, writable []string, err error) {
	add := func(graft mount.Graft, canWrite bool) {
		view.Grafts = append(view.Grafts, graft)
		if canWrite && !graft.Seal {
			writable = append(writable, graft.Path)
		}
	}
	if f.Image != nil {
		if view.Image, err = d.Root(f.Owner, f.Image, f.ReadOnly); err != nil {
			return view, nil, err
		}
		if !f.ReadOnly {
			writable = append(writable, "/")
		}
	}
	for _, own := range ownDirs(f.Home) {
		clone, err := d.cloneOwn(f.Owner, tasksDir, d.id, own[1])
		if err != nil {
			return view, nil, err
		}
		add(mount.Graft{Path: own[0], Mount: clone, Private: true, Seal: f.ReadOnly && own[1] == homeDir}, true)
	}
	if d.layout.HasAdapters(d.uid) {
		graft, err := d.graftAdapters(f.Owner)
		if err != nil {
			return view, nil, err
		}
		add(graft, false)
	}
	parts := map[string]string{f.Workdir: d.copy.span.WorkTree}
	if span := d.copy.span; span.Top != "" {
		parts[filepath.Join(span.Top, span.CommonDir)] = span.CommonDir
	}
	for _, source := range f.Sources {
		if _, copied := parts[source.Path]; copied {
			continue
		}
		clone, canWrite, err := d.show(f, source)
		switch {
		case err == nil:
			caught := canWrite && source.Access == hostview.Cache
			add(mount.Graft{Path: source.Path, Mount: clone, Private: caught, Seal: caught && f.ReadOnly}, canWrite)
		case source.Required:
			return view, nil, api.Errorf(api.KindEnvironment, "cannot show %s in the sandbox: %v", source.Path, err)
		default:
			f.Notice(fmt.Sprintf("%s is missing from the sandbox: %v", source.Path, err))
		}
	}
	for path, part := range parts {
		clone, err := d.clonePart(part)
		if err != nil {
			return view, nil, err
		}
		add(mount.Graft{Path: path, Mount: clone}, true)
	}
	return view, writable, nil
}

// ownDirs pairs each path that a sandbox has its own of with the task's directory for it.
func ownDirs(home string) [][2]string {
	return [][2]string{{"/tmp", tmpDir}, {"/var/tmp", tmpDir}, {home, homeDir}}
}

// ClearMountPoint removes what a sandbox has at path, if that is its own and empty.
func (d *Disk) ClearMountPoint(home, path string) {
	for _, own := range slices.Backward(ownDirs(home)) {
		name, ok := strings.CutPrefix(path, own[0]+"/")
		if !ok {
			continue
		}
		if top, err := os.Open(d.layout.ownerDir(d.uid, tasksDir, d.id, own[1])); err == nil {
			removeIfEmpty(top, name)
			_ = top.Close()
		}
		return
	}
}

// show returns a detached mount that shows a source, and whether it can be written.
func (d *Disk) show(f Furnishing, source Source) (clone *os.File, writable bool, err error) {
	if overlay := d.caches.find(source); overlay != nil {
		clone, err = d.host.Stage.Clone(overlay, mount.Options{})
		return clone, true, err
	}
	info, err := source.File.Stat()
	if err != nil {
		return nil, false, err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil, false, errors.New("it is neither a file nor a directory")
	}
	idMap, mapErr := d.host.IDMap(f.Owner.HostMaps())
	if source.Access == hostview.Writable {
		options := mount.Options{Recursive: true}
		if f.Owner.Shifted() {
			options.IDMap, err = idMap, mapErr
		}
		if err == nil {
			clone, err = mount.Clone(source.File, options)
		}
		return clone, true, err
	}

	// Only an id map keeps overlayfs from reading the source with the daemon's
	// rights. Without one, no layer whose modes the owner controls may lie on top.
	lower, err := mount.Clone(source.File, mount.Options{ReadOnly: true, IDMap: idMap})
	mapped := err == nil && mapErr == nil
	if err != nil {
		lower, err = mount.Clone(source.File, mount.Options{ReadOnly: true})
	}
	if err != nil || !info.IsDir() {
		return lower, false, err
	}
	var overlay *os.File
	if writable = mapped && source.Access == hostview.Cache; writable {
		overlay, err = d.mountCache(f, source, lower)
	} else {
		if source.Access == hostview.Cache {
			f.Notice(source.Path + " is read-only in the sandbox: its file system has no id-mapped mounts")
		}
		overlay, err = mountReadOnly(f, source, lower, mapped)
	}
	if err != nil {
		return nil, false, err
	}
	clone, err = d.host.Stage.Clone(overlay, mount.Options{ReadOnly: !writable})
	return clone, writable, err
}

func (c *cacheSet) find(source Source) *os.File {
	if c == nil || source.Access != hostview.Cache {
		return nil
	}
	return c.overlays[source.Path]
}

// mountReadOnly uses an overlay where a bind would do, because a socket or
// FIFO seen through an overlay is not connected to the host's.
func mountReadOnly(f Furnishing, source Source, lower *os.File, mapped bool) (*os.File, error) {
	if !mapped {
		f.Absent = nil
	}
	lowers, err := maskedLowers(f, f.Shelf, source, lower)
	if err != nil {
		return nil, err
	}
	if !mapped {
		slices.Reverse(lowers) // the empty mask only makes up the two layers that overlayfs wants
	}
	return f.Shelf.Overlay(mount.Layers{Lowers: lowers})
}

func maskedLowers(f Furnishing, shelf *mount.Shelf, source Source, lower *os.File) ([]*os.File, error) {
	if err := shelf.Hold(lower); err != nil {
		return nil, err
	}
	var beneath []string
	for _, path := range f.Absent {
		if relative, ok := strings.CutPrefix(path, source.Path+"/"); ok {
			beneath = append(beneath, relative)
		}
	}
	uid, gid := f.Owner.HostIDs()
	mask, err := shelf.Mask(beneath, uid, gid)
	return []*os.File{mask, lower}, err
}

func (d *Disk) mountCache(f Furnishing, source Source, lower *os.File) (*os.File, error) {
	if d.caches == nil {
		d.awaitRelease(cachesDir)
		d.caches = &cacheSet{shelf: d.host.Stage.NewShelf(), overlays: map[string]*os.File{}}
	}
	caches := d.caches
	lowers, err := maskedLowers(f, caches.shelf, source, lower)
	if err != nil {
		return nil, err
	}
	if caches.task == nil {
		task, err := d.cloneOwn(f.Owner, tasksDir, d.id)
		if err == nil {
			err = caches.shelf.Hold(task)
		}
		if err != nil {
			return nil, err
		}
		caches.task = task
	}
	name := filepath.Join(cachesDir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(source.Path))))
	dir := d.layout.ownerDir(d.uid, tasksDir, d.id, name)
	if err := errors.Join(ownedDir(dir+"/upper", 0o755, f.Owner.FilesUser()), os.MkdirAll(dir+"/work", 0o700)); err != nil {
		return nil, err
	}
	dirs, err := openAll(caches.task, name+"/upper", name+"/work")
	if err != nil {
		return nil, err
	}
	defer wire.CloseFiles(dirs)
	overlay, err := caches.shelf.Overlay(mount.Layers{Lowers: lowers, Upper: dirs[0], Work: dirs[1]})
	if err == nil {
		caches.overlays[source.Path] = overlay
	}
	return overlay, err
}

// UnmountCaches is for when the task's last sandbox has gone, so that the next
// one sees the host's caches as they are then.
func (d *Disk) UnmountCaches() {
	if d.caches != nil {
		d.release(cachesDir, d.caches.shelf)
		d.caches = nil
	}
}
