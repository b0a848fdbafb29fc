package workspace

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/sandbox/mount"
)

// maxMeasuredDepth bounds the descriptors that a measurement holds.
const maxMeasuredDepth = 1024

// Usage measures the disk space that an owner's layers, homes and caches take.
// A tree too deep to measure counts as more than any allowance.
func (l *Layout) Usage(uid uint32) int64 {
	top, err := os.Open(l.ownerDir(uid))
	if err != nil {
		return 0
	}
	defer top.Close()
	m := &measure{linked: map[uint64]bool{}}
	m.add(top, 0)
	if m.tooDeep {
		return 1 << 62
	}
	return m.bytes
}

type measure struct {
	bytes   int64
	linked  map[uint64]bool // inodes with several names, which count once
	tooDeep bool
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
		m.bytes += stat.Blocks * 512
		if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			if stat.Nlink > 1 {
				m.linked[stat.Ino] = true
			}
		} else if below, err := mount.OpenBeneath(dir, name, unix.O_DIRECTORY); err == nil {
			m.add(below, depth+1)
			_ = below.Close()
		}
	}
}
