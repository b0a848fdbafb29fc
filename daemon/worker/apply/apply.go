// Package apply commits a task's changes to the real folder, all or nothing.
//
// A commit is a list of changes to disjoint paths. Each has a slot in a staging
// directory on the folder's own file system, and is one rename between slot and
// path, so whatever it displaces lands in the slot.
//
// An undo is such a commit too, from one checkpoint into another; see [Reversal].
//
// Invariants:
//   - The journal in the checkpoint enters a phase only when all that the phase
//     claims is on disk. Until it says installed, recovery goes back.
//   - Recovery judges each change alone, by what its slot and path hold. It
//     depends neither on inode numbers nor on which renames a power cut spared.
//   - An entry is destroyed only if it is what was staged, or if its like is in
//     the folder or the checkpoint. Anything else is kept beside its path.
//   - A lock of git's is removed only if its content names this commit.
//   - No look-up follows a symlink or crosses a mount.
//   - Deferred calls only close descriptors, so a panic leaves what a crash would.
//
// The caller runs as the folder's owner with umask 0, and makes one call at a
// time for a checkpoint.
package apply

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
	"github.com/runeward/runeward/internal/failpoint"
)

// Tree is a file tree that does not change while it is read. Paths are
// relative, "." is the root, and an absent one gives fs.ErrNotExist.
// It is called from one goroutine at a time.
type Tree interface {
	Lstat(path string) (unix.Stat_t, error)
	Open(path string) (*os.File, error)
	Readlink(path string) (string, error)
	Names(dir string) ([]string, error)
}

// Plan says what to commit.
type Plan struct {
	// Base is the ancestor, and Copy is what the task has now. Nil is empty.
	Base, Copy Tree
	// Paths lists every differing path to commit, with the descendants of created
	// and deleted directories. What it omits is not committed.
	Paths []string
	// Discardable reports whether a real entry may go into the checkpoint with
	// a deleted directory although it is new or changed. It is asked about each
	// entry, also beneath a discardable directory. Nil means never.
	Discardable func(path string, isDir bool) bool

	// Amendments each replace what Base and Copy say at a path and beneath it:
	// the folder must hold Old, and gets New. They need not be in Paths.
	// Missing parents in a git directory are made.
	Amendments []tree.Pair
	// Guards are files that must hold Old, or be absent if that is nil, once the
	// locks are held. They are not written.
	Guards []tree.Pair
	// Locks are git's lock files, such as .git/index.lock, to hold during the install.
	Locks []string
	// StageIn is the directory in which the staging directory is made. Empty is the root.
	// The rest of the root need only be searchable: changes lie in StageIn or in a git directory.
	StageIn string

	reversal *Reversal
}

// Outcome is how a commit ended.
type Outcome struct {
	Applied bool
	// Kept names what was saved beside its path because it was edited meanwhile.
	Kept []string
}

const (
	stagingPrefix = ".runeward-"
	stagingDigits = 16
	slotsDir      = "slots"     // in the staging directory
	displacedDir  = "displaced" // in the checkpoint: the slots of an applied commit
)

// step marks a point at which tests crash.
var step = failpoint.Hit

// IsStaging reports whether name is that of a commit's staging directory.
func IsStaging(name string) bool {
	id, ok := strings.CutPrefix(name, stagingPrefix)
	return ok && len(id) == stagingDigits && strings.Trim(id, "0123456789abcdef") == ""
}

// Committed returns the sorted paths of an applied commit: Plan.Paths, those of
// the amendments with all that differs beneath them, and a reversal's.
func Committed(checkpoint *os.File) ([]string, error) {
	j, err := openJournal(checkpoint)
	if err != nil {
		return nil, err
	}
	defer j.close()
	if !j.applied {
		return nil, api.Errorf(api.KindInternal, "the checkpoint holds no applied commit")
	}
	return j.paths, nil
}

// commit is one call's hold on a folder and its checkpoint.
type commit struct {
	*journal
	folder, checkpoint *node
	staging, slots     *node // nil while they do not exist
	owner, group       uint32
}

func attach(folder, checkpoint *os.File, j *journal) (c *commit, err error) {
	c = &commit{journal: j, owner: uint32(os.Geteuid()), group: uint32(os.Getegid())}
	if c.folder, err = newRoot(int(folder.Fd())); err != nil {
		return nil, err
	}
	if c.checkpoint, err = newRoot(int(checkpoint.Fd())); err != nil {
		c.folder.close()
		return nil, err
	}
	return c, nil
}

func (c *commit) detach() {
	for _, n := range []*node{c.folder, c.checkpoint, c.staging, c.slots} {
		n.close()
	}
}
