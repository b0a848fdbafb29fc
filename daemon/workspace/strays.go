package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/worker/files"
)

// AdoptStrays gives a shifted owner what host root has made through the
// exposed copy, which its sandboxes and worker could otherwise not change.
func (d *Disk) AdoptStrays(owner identity.Owner) error {
	if !owner.Shifted() || d.copy == nil {
		return nil
	}
	layer, err := os.OpenRoot(d.layout.ownerDir(d.uid, layersDir))
	if err != nil {
		return err
	}
	defer layer.Close()
	uid, gid := owner.HostIDs()
	var walk func(dir *os.Root, path string) error
	walk = func(dir *os.Root, path string) error {
		listing, err := dir.Open(".")
		if err != nil {
			return err
		}
		entries, err := listing.Readdir(-1)
		if err = errors.Join(err, listing.Close()); err != nil {
			return err
		}
		for _, entry := range entries {
			stat := entry.Sys().(*syscall.Stat_t)
			child := filepath.Join(path, entry.Name())
			if entry.Mode()&fs.ModeDevice == 0 && (owner.IsStray(stat.Uid) || owner.IsStray(stat.Gid)) {
				d.chown(child, uid, gid)
			}
			if !entry.IsDir() || len(child) > unix.PathMax {
				continue
			}
			if below, err := dir.OpenRoot(entry.Name()); err == nil { // a command may have removed it
				_ = walk(below, child)
				_ = below.Close()
			}
		}
		return nil
	}
	tree, err := layer.OpenRoot(filepath.Join(d.copy.upper, files.TreeDir))
	if err != nil {
		return err
	}
	defer tree.Close()
	return walk(tree, ".")
}

// chown goes through the overlay: a mounted layer is never edited directly.
func (d *Disk) chown(path string, uid, gid int) {
	if entry, err := mount.OpenBeneath(d.copy.overlay, path, unix.O_PATH|unix.O_NOFOLLOW); err == nil {
		_ = unix.Fchownat(int(entry.Fd()), "", uid, gid, unix.AT_EMPTY_PATH)
		_ = entry.Close()
	}
}
