// Package workspace lays out the tasks' disks in the state directory and mounts them.
//
//	owners/UID/layers/NAME   the owner's; written by its files worker alone
//	owners/UID/work/NAME     overlayfs's work directory for that upper layer
//	owners/UID/tasks/ID      home, tmp, caches, and the changes to its image
//	owners/UID/images/NAME   a layer of an image, with the ids of the owner's range
//	adapters/UID/packages    agents' packages, read-only in the owner's sandboxes
//	copies/UID/ID            the copy, mounted for its owner
//	logs/UID/ID              its agent's messages, which its owner can read
//	scratch/UID              the files worker's, for programs that need a path
//
// No user can reach owners/ by path. A layer's name comes from a worker, so it
// is checked, and is opened without following links.
package workspace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/internal/random"
)

const (
	layersDir = "layers"
	workDir   = "work"
	tasksDir  = "tasks"
	homeDir   = "home"
	tmpDir    = "tmp"
	cachesDir = "caches"
	copiesDir = "copies"
	logsDir   = "logs"
)

// Layout is an open state directory.
type Layout struct{ dir string }

// Open prepares dir, and unmounts what an earlier daemon left in it.
func Open(dir string) (*Layout, error) {
	l := &Layout{dir: dir}
	err := errors.Join(
		os.MkdirAll(filepath.Join(dir, "owners"), 0o700),
		os.MkdirAll(l.copiesDir(), 0o711),
		os.MkdirAll(filepath.Join(dir, logsDir), 0o711),
		mount.WithdrawAll(l.copiesDir()),
		Delete(l.scratchDir()),
		os.MkdirAll(l.scratchDir(), 0o711),
	)
	return l, err
}

// NewName returns size random bytes in hex.
func NewName(size int) string { return random.Hex(size) }

func (l *Layout) copiesDir() string { return filepath.Join(l.dir, copiesDir) }

func (l *Layout) scratchDir() string { return filepath.Join(l.dir, "scratch") }

func (l *Layout) ownerDir(uid uint32, parts ...string) string {
	return filepath.Join(l.dir, "owners", fmt.Sprint(uid), filepath.Join(parts...))
}

// LayerStore opens the directory that the owner's files worker is given.
func (l *Layout) LayerStore(owner identity.Owner) (*os.File, error) {
	store := l.ownerDir(owner.UID, layersDir)
	if err := ownedDir(store, 0o700, owner.FilesUser()); err != nil {
		return nil, err
	}
	if err := syncDirs(l.ownerDir(owner.UID), filepath.Join(l.dir, "owners")); err != nil {
		return nil, err
	}
	return os.Open(store)
}

// Scratch opens a directory that the owner can reach by path, and that each start empties.
func (l *Layout) Scratch(owner identity.Owner) (*os.File, error) {
	dir := filepath.Join(l.scratchDir(), fmt.Sprint(owner.UID))
	if err := ownedDir(dir, 0o700, owner.FilesUser()); err != nil {
		return nil, err
	}
	return os.Open(dir)
}

// NewTask makes a task's private directories and returns its home.
func (l *Layout) NewTask(owner identity.Owner, id string) (*os.File, error) {
	for _, name := range []string{homeDir, tmpDir} {
		if err := ownedDir(l.ownerDir(owner.UID, tasksDir, id, name), 0o700, owner.FilesUser()); err != nil {
			return nil, err
		}
	}
	if err := os.Chmod(l.ownerDir(owner.UID, tasksDir, id, tmpDir), fs.ModeSticky|0o777); err != nil {
		return nil, err
	}
	return os.Open(l.ownerDir(owner.UID, tasksDir, id, homeDir))
}

// ownedDir makes a directory for a user, under parents that are root's alone.
func ownedDir(path string, mode fs.FileMode, user identity.User) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.Mkdir(path, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Lchown(path, int(user.UID), int(user.GID))
}

func syncDirs(paths ...string) error {
	for _, path := range paths {
		dir, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(dir.Sync(), dir.Close()); err != nil {
			return err
		}
	}
	return nil
}

// gate makes the directory of an owner's exposed copies, or logs. It stays root's, so
// that the owner cannot redirect a mount; an ACL lets the owner alone through.
func (l *Layout) gate(kind string, uid uint32) (string, error) {
	dir := filepath.Join(l.dir, kind, fmt.Sprint(uid))
	if err := os.MkdirAll(dir, 0o700); err != nil || uid == 0 {
		return dir, err
	}
	type entry struct {
		Tag, Permissions uint16
		ID               uint32
	}
	const version, none = 2, ^uint32(0)
	const owningUser, namedUser, owningGroup, mask, others = 0x01, 0x02, 0x04, 0x10, 0x20
	acl, err := binary.Append(binary.LittleEndian.AppendUint32(nil, version), binary.LittleEndian, []entry{
		{owningUser, 7, none}, {namedUser, 5, uid}, {owningGroup, 0, none}, {mask, 5, none}, {others, 0, none},
	})
	if err == nil {
		err = unix.Setxattr(dir, "system.posix_acl_access", acl, 0)
	}
	if err != nil {
		return "", fmt.Errorf("the state directory's file system must support POSIX ACLs: %w", err)
	}
	return dir, nil
}

// Space describes the state directory's disk.
type Space struct {
	Free, Size int64 // bytes; Free is what users may still take
	FreeInodes uint64
	Inodes     uint64 // 0 if the file system has no fixed number
	Type       int64  // the file system's magic number
}

// Space measures the state directory's disk.
func (l *Layout) Space() (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(l.dir, &stat); err != nil {
		return Space{}, &os.PathError{Op: "statfs", Path: l.dir, Err: err}
	}
	return Space{
		Free: int64(stat.Bavail) * stat.Bsize, Size: int64(stat.Blocks) * stat.Bsize,
		FreeInodes: stat.Ffree, Inodes: stat.Files, Type: stat.Type,
	}, nil
}

// Reserve is how much must stay free, so that records can be written and work committed.
func (s Space) Reserve() int64 { return min(max(s.Size/50, 16<<20), 1<<30) }

// Low reports whether the disk is down to its reserve of bytes or inodes.
func (s Space) Low() bool { return s.Free < s.Reserve() || s.FreeInodes < min(s.Inodes/50, 50_000) }
