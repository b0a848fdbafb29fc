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

// AdoptStrays gives the owner what host root has made through the exposed
// copy, and what root in an image has left to other users in the copy or the
// home. The owner's sandboxes and worker could otherwise not read or change it.
func (d *Disk) AdoptStrays() error {
	if d.copy == nil {
		return nil
	}
	owner := d.copy.owner
	uid, gid := owner.HostIDs()
	// Through the overlay: a mounted layer is never edited directly.
	err := d.eachStray(owner, filepath.Join(layersDir, d.copy.upper, files.TreeDir), func(path string) { chown(d.copy.overlay, path, uid, gid) })
	if err != nil || owner.As == nil {
		return err
	}
	path, own := filepath.Join(tasksDir, d.id, homeDir), owner.FilesUser()
	home, err := os.Open(d.layout.ownerDir(d.uid, path))
	if err != nil {
		return err
	}
	defer home.Close()
	return d.eachStray(owner, path, func(path string) { chown(home, path, int(own.UID), int(own.GID)) })
}

// eachStray names the strays of a tree in the owner's directory, from its top.
func (d *Disk) eachStray(owner identity.Owner, tree string, adopt func(path string)) error {
	check := func(path string, entry fs.FileInfo) {
		if stat := entry.Sys().(*syscall.Stat_t); entry.Mode()&fs.ModeDevice == 0 && (owner.IsStray(stat.Uid) || owner.IsStray(stat.Gid)) {
			adopt(path)
		}
	}
	var walk func(parent *os.File, name, path string) error
	walk = func(parent *os.File, name, path string) error {
		dir, err := mount.OpenBeneath(parent, name, unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		defer dir.Close()
		self, selfErr := dir.Stat()
		entries, err := dir.Readdir(-1)
		if err = errors.Join(selfErr, err); err != nil {
			return err
		}
		check(path, self)
		for _, entry := range entries {
			if child := filepath.Join(path, entry.Name()); entry.IsDir() && len(child) <= unix.PathMax {
				_ = walk(dir, entry.Name(), child) // a command may have removed it
			} else {
				check(child, entry)
			}
		}
		return nil
	}
	top, err := os.Open(d.layout.ownerDir(d.uid))
	if err != nil {
		return err
	}
	defer top.Close()
	return walk(top, tree, ".")
}

func chown(top *os.File, path string, uid, gid int) {
	if entry, err := mount.OpenBeneath(top, path, unix.O_PATH|unix.O_NOFOLLOW); err == nil {
		_ = unix.Fchownat(int(entry.Fd()), "", uid, gid, unix.AT_EMPTY_PATH)
		_ = entry.Close()
	}
}
