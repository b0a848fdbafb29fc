package mount

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/internal/osthread"
)

// Graft is a detached mount and its place in the view.
type Graft struct {
	Path  string
	Mount *os.File
	// Private marks a directory of the task's own, where mount points for later
	// grafts belong to the owner and whatever is in their way is moved aside.
	Private bool
	// Seal makes the mount read-only once those mount points exist.
	Seal bool
}

// View is all that a sandbox sees, beyond the system directories.
type View struct {
	Image    *Image // nil for those of the host
	Grafts   []Graft
	Links    map[string]string
	Hidden   []string
	Etc      map[string]string // files laid over /etc, by name
	Files    []File
	Placed   []Placed
	Scratch  []Scratch
	UID, GID int // the owner, as the host sees it
}

// Close closes the descriptors of the grafts.
func (v View) Close() {
	if v.Image != nil {
		_ = v.Image.Mount.Close()
	}
	for _, graft := range v.Grafts {
		_ = graft.Mount.Close()
	}
}

// Assemble returns the view as one detached tree of mounts. Its sysfs shows
// the links of the given network namespace, and so none of the host's.
func Assemble(network *os.File, view View) (tree *os.File, err error) {
	err = osthread.Once(func() error {
		if err := unix.Setns(int(network.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("enter the network namespace: %w", err)
		}
		// The one mount that allows devices. It is read-only before a command runs.
		if err := enterScratchRoot(unix.MOUNT_ATTR_NOSUID); err != nil {
			return err
		}
		if view.Image == nil {
			err = buildSkeleton()
		} else {
			var kernel View
			kernel.Grafts, err = layImage(view.Image)
			defer kernel.Close()
			view.Grafts = slices.Concat(kernel.Grafts, view.Grafts)
		}
		if err != nil {
			return err
		}
		top, err := os.OpenFile(Root+ViewDir, unix.O_PATH, 0)
		if err != nil {
			return err
		}
		defer top.Close()
		builder := &viewBuilder{top: top, view: view, private: map[uint64]bool{}}
		if err := builder.furnish(); err != nil {
			return err
		}
		if err := unix.MountSetattr(unix.AT_FDCWD, Root, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return err
		}
		tree, err = cloneTree(top, unix.AT_RECURSIVE)
		return err
	})
	return tree, err
}

// inView follows links as the sandbox would.
const inView = unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS

type viewBuilder struct {
	top     *os.File
	view    View
	private map[uint64]bool // by mount id
}

func (b *viewBuilder) furnish() error {
	lay := func() (*layer, error) { return laySettings(b.view) }
	if b.view.Image != nil {
		lay = b.furnishImage
	}
	layer, err := lay()
	if err != nil {
		return err
	}
	if err := b.widenSystem(layer); err != nil {
		return err
	}
	grafts := slices.Clone(b.view.Grafts)
	slices.SortStableFunc(grafts, func(x, y Graft) int { return cmp.Compare(x.Path, y.Path) })
	for _, graft := range grafts {
		if err := b.graft(graft); err != nil {
			return fmt.Errorf("mount %s: %w", graft.Path, err)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(b.view.Links)) {
		b.link(path, b.view.Links[path])
	}
	for _, scratch := range b.view.Scratch {
		if err := b.mountScratch(scratch); err != nil {
			return fmt.Errorf("mount %s: %w", scratch.Path, err)
		}
	}
	for _, r := range layer.replacements {
		if err := b.replace(r); err != nil {
			return err
		}
	}
	for _, path := range b.view.Hidden {
		if layer.hides(path) {
			continue
		}
		if err := b.cover(path); err != nil {
			return fmt.Errorf("hide %s: %w", path, err)
		}
	}
	if err := b.placeFiles(); err != nil {
		return err
	}
	if image := b.view.Image; image != nil {
		grafts = append(grafts, Graft{Path: "/", Mount: image.Mount, Seal: image.ReadOnly})
	}
	for _, graft := range grafts {
		if !graft.Seal {
			continue
		}
		readOnly := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
		if err := unix.MountSetattr(int(graft.Mount.Fd()), "", unix.AT_EMPTY_PATH, readOnly); err != nil {
			return fmt.Errorf("make %s read-only: %w", graft.Path, err)
		}
	}
	return nil
}

func (b *viewBuilder) graft(graft Graft) error {
	point, err := b.reach(graft.Path, isDir(graft.Mount))
	if err != nil {
		return err
	}
	defer point.Close()
	if graft.Private {
		b.private[mountID(graft.Mount)] = true
	}
	return attachOn(graft.Mount, point)
}

// reach opens a path of the view, making what is missing. It follows no link:
// a sandbox may have left any in its home or /tmp.
func (b *viewBuilder) reach(path string, wantDir bool) (*os.File, error) {
	if !filepath.IsAbs(path) || path != filepath.Clean(path) {
		return nil, errors.New("the path is not absolute and clean")
	}
	if found := openKind(b.top, "."+path, wantDir); found != nil {
		return found, nil
	}
	if path == "/" {
		return nil, unix.EISDIR
	}
	parent, err := b.reachParent(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	name := filepath.Base(path)
	if found := openKind(parent, name, wantDir); found != nil {
		return found, nil
	}
	if err := b.create(parent, name, wantDir); err != nil {
		return nil, err
	}
	return OpenBeneath(parent, name, unix.O_PATH)
}

// openKind returns nil unless a path without links leads to a directory, or to anything else, as wanted.
func openKind(dir *os.File, path string, wantDir bool) *os.File {
	found, err := openResolved(dir, path, unix.O_PATH, withoutLinks)
	if err == nil && isDir(found) != wantDir {
		_ = found.Close()
		return nil
	}
	return found
}

func (b *viewBuilder) create(parent *os.File, name string, dir bool) error {
	at, private := int(parent.Fd()), b.private[mountID(parent)]
	if !private && mountID(parent) != mountID(b.top) {
		return errors.New("it has gone from the host") // never create anything in the user's files
	}
	create := func() error {
		if dir {
			return unix.Mkdirat(at, name, 0o755)
		}
		return unix.Mknodat(at, name, unix.S_IFREG|0o644, 0)
	}
	err := create()
	if !private {
		return err
	}
	for n := 1; errors.Is(err, unix.EEXIST); n++ {
		if err = unix.Renameat2(at, name, at, fmt.Sprintf("%s.moved-%d", name, n), unix.RENAME_NOREPLACE); err == nil {
			err = create()
		}
	}
	if err != nil {
		return err
	}
	uid, gid := b.view.UID, b.view.GID
	if image := b.view.Image; image != nil && mountID(parent) == mountID(b.top) {
		uid, gid = image.RootID, image.RootID
	}
	return unix.Fchownat(at, name, uid, gid, unix.AT_SYMLINK_NOFOLLOW)
}

// link makes a convenience link, where the view has nothing else at that path.
func (b *viewBuilder) link(path, target string) {
	parent, err := b.reachParent(filepath.Dir(path))
	if err != nil {
		return
	}
	defer parent.Close()
	if id := mountID(parent); b.private[id] || id == mountID(b.top) {
		at, name := int(parent.Fd()), filepath.Base(path)
		if unix.Symlinkat(target, at, name) == nil {
			_ = unix.Fchownat(at, name, b.view.UID, b.view.GID, unix.AT_SYMLINK_NOFOLLOW)
		}
	}
}

// cover mounts something empty and unreadable over a path, if the view has it.
func (b *viewBuilder) cover(path string) error {
	target, err := b.locate(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil
	}
	if err != nil {
		return err
	}
	defer target.Close()
	source := Root + sealedFile
	if isDir(target) {
		source = Root + sealedDir
	}
	return bindOn(source, target)
}

// locate starts at the graft that holds path, if it can: another sandbox of the
// task could meanwhile rename a directory on the way to that graft.
func (b *viewBuilder) locate(path string) (*os.File, error) {
	var holder Graft
	for _, graft := range b.view.Grafts {
		if strings.HasPrefix(path, graft.Path+"/") && len(graft.Path) >= len(holder.Path) {
			holder = graft
		}
	}
	if holder.Mount != nil {
		if found, err := openResolved(holder.Mount, "."+path[len(holder.Path):], unix.O_PATH, withoutLinks); err == nil {
			return found, nil
		}
	}
	return openResolved(b.top, path, unix.O_PATH, inView)
}

func bindOn(source string, target *os.File) error {
	clone, err := ClonePath(source, Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer clone.Close()
	return attachOn(clone, target)
}

func mountID(file *os.File) uint64 {
	var stat unix.Statx_t
	_ = unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &stat)
	return stat.Mnt_id
}
