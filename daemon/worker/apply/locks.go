package apply

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

// A lock is made whole in the staging directory, and takes its name by a rename that
// fails if the name is taken, as git's O_EXCL does. Its content names the commit,
// so a crash leaves no lock of which recovery cannot tell whose it is.

const lockPoll = 10 * time.Millisecond

// lockPatience is how long a commit waits for git, over all its locks.
var lockPatience = 2 * time.Second

// guard is a path that a commit depends on and does not write.
type guard struct {
	Path string   `cbor:"path"`
	Old  manifest `cbor:"old,omitempty"`
}

func lockSlot(i int) string { return "lock-" + strconv.Itoa(i) }

func (c *commit) lockContent() []byte { return []byte("held by runeward for " + c.stagingName + "\n") }

// planLocks leaves out what lies in a directory that the commit swaps as a whole.
func (p *planner) planLocks(renamed pathSet) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(p.Locks))), renamed.covers)
}

// planGuards leaves out the paths that the commit writes, which it checks anyway.
func (p *planner) planGuards(renamed pathSet) (guards []guard, _ error) {
	for _, g := range p.Guards {
		if renamed.covers(g.Path) {
			continue
		}
		old, err := findBeneath(g.Old, ".")
		var expected manifest
		if old != nil {
			expected = manifest{newEntry(".", &old.stat)}
			expected[0].Sum, err = old.sum()
		}
		if err != nil {
			return nil, err
		}
		guards = append(guards, guard{g.Path, expected})
	}
	return guards, nil
}

func (c *commit) checkGuards(guards []guard) error {
	var broken []api.Conflict
	for _, g := range guards {
		var taken, same bool
		err := c.within(path.Dir(g.Path), 0o100, func(dir *node) (err error) {
			taken, same, err = c.holds(place{dir, path.Base(g.Path)}, g.Old)
			return err
		})
		if err != nil && !isGone(err) {
			return err
		}
		if !same && (taken || len(g.Old) > 0) {
			broken = append(broken, c.conflictAt(g.Path, guardBroken))
		}
	}
	return c.refuse(broken...)
}

// stageLocks returns the paths that it wrote.
func (c *commit) stageLocks(locks []string) (written []string, _ error) {
	for i := range locks {
		file, err := c.staging.createWith(lockSlot(i), 0o644)
		if err != nil {
			return nil, err
		}
		err = file.write(c.lockContent())
		if file.close(); err != nil {
			return nil, err
		}
		written = append(written, file.path)
	}
	return written, nil
}

// lock passes over a lock whose directory is missing. If git makes that directory
// meanwhile, the rename that would have made it fails.
func (c *commit) lock() error {
	deadline := time.Now().Add(lockPatience)
	for i, at := range c.locks {
		take := func(dir *node) error {
			return pathError("create", at, unix.Renameat2(c.staging.fd, lockSlot(i), dir.fd, path.Base(at), unix.RENAME_NOREPLACE))
		}
		err := c.inLockDir(at, take)
		for errors.Is(err, unix.EEXIST) && time.Now().Before(deadline) {
			step("commit-waiting")
			time.Sleep(lockPoll)
			err = c.inLockDir(at, take)
		}
		if errors.Is(err, unix.EEXIST) {
			return api.Errorf(api.KindEnvironment, "%q exists, so git is at work in the repository or has crashed; nothing was written", at).
				WithFix("try again when git has finished; if no git is running, remove that file")
		} else if err != nil {
			return err
		}
		step("commit-locking")
	}
	return nil
}

func (c *commit) inLockDir(lock string, use func(dir *node) error) error {
	dir, err := c.resolveDir(path.Dir(lock))
	if dir == nil {
		return err
	}
	defer dir.close()
	return c.borrow(dir, 0o300, func() error { return use(dir) })
}

// unlock removes those of the commit's locks that are there.
func (c *commit) unlock() error {
	for _, at := range c.locks {
		if !c.holdsLock(at) {
			continue
		}
		err := c.inLockDir(at, func(dir *node) error {
			return pathError("remove", at, ignore(unix.Unlinkat(dir.fd, path.Base(at), 0), unix.ENOENT))
		})
		if err != nil {
			return err
		}
		step("commit-unlocking")
	}
	return nil
}

func (c *commit) holdsLock(at string) bool {
	if _, listed := slices.BinarySearch(c.locks, at); !listed {
		return false
	}
	n, _ := c.resolve(at)
	defer n.close()
	ours := c.lockContent()
	if n == nil || !isRegular(n.stat.Mode) || n.stat.Size != int64(len(ours)) {
		return false
	}
	sum, err := c.sumNode(n)
	return err == nil && bytes.Equal(sum, sumShort(ours))
}

// unlockDurably keeps a power cut from bringing back a lock that no recovery would remove.
func (c *commit) unlockDurably() error {
	if err := c.unlock(); err != nil || len(c.locks) == 0 {
		return err
	}
	var dirs []string
	for _, at := range c.locks {
		dir, _ := c.folder.open(path.Dir(at))
		if dir.close(); dir != nil {
			dirs = append(dirs, dir.path)
		}
	}
	return flush(c.folder, dirs, c.flushFolder)
}
