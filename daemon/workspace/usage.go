package workspace

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/worker/files"
)

const (
	// maxMeasuredDepth bounds the descriptors that a measurement holds.
	maxMeasuredDepth = 1024
	// inodeBytes is what a file takes of the disk even when it is empty.
	inodeBytes = 256
)

// Usage measures the disk space that an owner's layers, homes and caches take.
// A tree too deep to measure counts as more than any allowance.
func (l *Layout) Usage(uid uint32) int64 {
	return (&measure{}).of(l.ownerDir(uid), ".")
}

// Growth measures what a task has added to its copy, whose upper layer is
// named, and to its /tmp, home, caches and image. It may run beside any other method.
func (d *Disk) Growth(upper string) int64 {
	task := filepath.Join(tasksDir, d.id)
	return (&measure{perInode: inodeBytes}).of(d.layout.ownerDir(d.uid),
		filepath.Join(layersDir, upper, files.TreeDir), filepath.Join(workDir, upper),
		filepath.Join(task, tmpDir), filepath.Join(task, homeDir), filepath.Join(task, cachesDir), filepath.Join(task, rootDir))
}

// Room falls by at least as much as any task's [Disk.Growth] rises, unless something is deleted meanwhile.
func (s Space) Room() int64 { return s.Free + int64(min(s.FreeInodes, 1<<48))*inodeBytes }

type measure struct {
	perInode int64
	bytes    int64
	linked   map[uint64]bool // inodes with several names, which count once
	tooDeep  bool
}

// of sums up the trees at paths beneath top, skipping those that are missing.
func (m *measure) of(top string, paths ...string) int64 {
	parent, err := os.Open(top)
	if err != nil {
		return 0
	}
	defer parent.Close()
	m.linked = map[uint64]bool{}
	for _, path := range paths {
		m.descend(parent, path, 0)
	}
	if m.tooDeep {
		return 1 << 62
	}
	return m.bytes
}

func (m *measure) descend(parent *os.File, path string, depth int) {
	if dir, err := mount.OpenBeneath(parent, path, unix.O_DIRECTORY); err == nil {
		m.add(dir, depth)
		_ = dir.Close()
	}
}

// add skips what vanishes under it: commands may be running.
func (m *measure) add(dir *os.File, depth int) {
	if depth == maxMeasuredDepth {
		m.tooDeep = true
		return
	}
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		var stat unix.Stat_t
		if unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || m.linked[stat.Ino] {
			continue
		}
		m.bytes += stat.Blocks*512 + m.perInode
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			m.descend(dir, name, depth+1)
		} else if stat.Nlink > 1 {
			m.linked[stat.Ino] = true
		}
	}
}
