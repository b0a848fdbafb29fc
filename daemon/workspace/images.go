package workspace

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/sandbox/mount"
)

// ImageStore is the directory of an owner's image layers, each under its [ImageLayerNames].
// Only root can reach it, since its files may be set-id. A layer there is whole, and never changes.
func (l *Layout) ImageStore(uid uint32) string { return l.ownerDir(uid, "images") }

// ImageLayerNames names each layer after its own diff id and all beneath it, on which its unpacking depends.
func ImageLayerNames(diffIDs []string) (names []string) {
	below := ""
	for _, diffID := range diffIDs {
		below = fmt.Sprintf("%x", sha256.Sum256([]byte(below+" "+diffID)))
		names = append(names, below)
	}
	return names
}

// Entries of a draft, beside its layers.
const (
	emptyLayer = "empty"
	draftWork  = "work-"
)

// ImageDraft holds an image's new layers until all are whole. The caller keeps [Layout.RetireImageLayers] out meanwhile.
type ImageDraft struct {
	owner      identity.Owner
	store, dir string   // the second lies in the first
	stack      []string // the layers so far, topmost first, as paths in the store
	missing    []string // the names of the rest, lowest first
	added      []string
}

// NewImageDraft starts on the layers of an image that the store lacks.
func (l *Layout) NewImageDraft(owner identity.Owner, names []string) (*ImageDraft, error) {
	d := &ImageDraft{owner: owner, store: l.ImageStore(owner.UID), dir: "new-" + NewName(8), missing: names}
	d.stack = []string{filepath.Join(d.dir, emptyLayer)}
	for _, name := range names {
		if _, err := os.Lstat(d.path(name)); err != nil {
			break
		}
		d.stack, d.missing = slices.Insert(d.stack, 0, name), d.missing[1:]
	}
	return d, os.MkdirAll(d.path(d.dir, emptyLayer), 0o700)
}

func (d *ImageDraft) path(parts ...string) string {
	return filepath.Join(d.store, filepath.Join(parts...))
}

// Missing is how many layers, the topmost, are still to be added.
func (d *ImageDraft) Missing() int { return len(d.missing) }

// Spool returns a file without a name, for a download.
func (d *ImageDraft) Spool() (*os.File, error) {
	path := d.path(d.dir, NewName(8))
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return file, os.Remove(path)
}

// Add makes the next layer. Whatever fill changes in root, a mount that is attached nowhere, becomes its content.
func (d *ImageDraft) Add(fill func(root *os.File) error) (err error) {
	if len(d.missing) == 0 {
		return errors.New("the image has no more layers")
	}
	name := d.missing[0]
	upper, work := filepath.Join(d.dir, name), filepath.Join(d.dir, draftWork+name)
	rootID := uint32(d.owner.NamespaceMap().HostID)
	err = errors.Join(ownedDir(d.path(upper), 0o755, identity.User{UID: rootID, GID: rootID}), os.Chmod(d.path(upper), 0o755), os.Mkdir(d.path(work), 0o700))
	if err != nil {
		return err
	}
	stage, err := mount.NewStage()
	if err != nil {
		return err
	}
	defer stage.Close()
	shelf := stage.NewShelf()
	defer func() { err = errors.Join(err, shelf.Close()) }()
	overlay, err := d.overlay(shelf, upper, work)
	if err != nil {
		return err
	}
	root, err := stage.Clone(overlay, mount.Options{})
	if err != nil {
		return err
	}
	defer root.Close()
	if err := fill(root); err != nil {
		return err
	}
	d.stack, d.missing, d.added = slices.Insert(d.stack, 0, upper), d.missing[1:], append(d.added, name)
	return nil
}

func (d *ImageDraft) overlay(shelf *mount.Shelf, upper, work string) (*os.File, error) {
	store, err := mount.ClonePath(d.store, mount.Options{})
	if err != nil {
		return nil, err
	}
	if err := shelf.Hold(store); err != nil {
		return nil, err
	}
	var dirs []*os.File
	for _, path := range append([]string{upper, work}, d.stack...) {
		dir, err := mount.OpenBeneath(store, path, unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		dirs = append(dirs, dir)
	}
	return shelf.Overlay(mount.Layers{Upper: dirs[0], Work: dirs[1], Lowers: dirs[2:], Volatile: true})
}

// Publish makes the new layers durable, and then part of the store.
func (d *ImageDraft) Publish() error {
	if len(d.missing) > 0 {
		return fmt.Errorf("%d layers did not arrive", len(d.missing))
	}
	if len(d.added) == 0 {
		return syncDirs(d.store) // another pull may have got no further than its renames
	}
	store, err := os.Open(d.store)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := unix.Syncfs(int(store.Fd())); err != nil {
		return fmt.Errorf("sync the image's layers: %w", err)
	}
	for _, name := range d.added {
		// A pull of another image may have brought the same layer meanwhile.
		err := unix.Renameat2(unix.AT_FDCWD, d.path(d.dir, name), unix.AT_FDCWD, d.path(name), unix.RENAME_NOREPLACE)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("store a layer: %w", err)
		}
	}
	return store.Sync()
}

// Close deletes whatever is not published.
func (d *ImageDraft) Close() error { return Delete(d.path(d.dir)) }

// RetireImageLayers moves what is not named out of the way, so that no pull
// can find a half-deleted layer, and returns the paths to [Delete].
func (l *Layout) RetireImageLayers(uid uint32, named map[string]bool) (paths []string, layerCount int, err error) {
	store := l.ImageStore(uid)
	entries, err := os.ReadDir(store)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	for _, entry := range entries {
		if named[entry.Name()] {
			continue
		}
		retired := filepath.Join(store, "old-"+NewName(8))
		if err := os.Rename(filepath.Join(store, entry.Name()), retired); err != nil {
			return nil, 0, err
		}
		if paths = append(paths, retired); len(entry.Name()) == 2*sha256.Size {
			layerCount++
		}
	}
	if len(paths) == 0 {
		return nil, 0, nil
	}
	return paths, layerCount, syncDirs(store)
}
