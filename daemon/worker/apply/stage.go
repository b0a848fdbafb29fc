package apply

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/internal/random"
)

// Stage checks the plan against the folder and prepares it for [Install],
// changing none of the user's files. The checkpoint is an empty directory.
// The digest is the hex SHA-256 of the staged paths, modes and bytes.
// An api.KindConflict error has all conflicting paths in its Paths and Conflicts.
func Stage(folder, checkpoint *os.File, plan Plan) (digest string, err error) {
	paths, err := arrange(plan)
	if err != nil {
		return "", err
	}
	c, err := attach(folder, checkpoint, &journal{})
	if err != nil {
		return "", explain(err)
	}
	defer c.detach()
	if c.file, err = c.checkpoint.create(journalName); err != nil {
		return "", explain(err)
	}
	defer c.close()
	if err := c.stage(plan, paths); err != nil {
		_, _ = Settle(folder, checkpoint) // the caller's own Settle reports what this one cannot clear
		return "", explain(err)
	}
	step("commit-staged")
	return digestOf(c.changes), nil
}

func (c *commit) stage(plan Plan, paths *outline) error {
	if err := c.begin(paths.stageIn, plan.reversal != nil); err != nil {
		return err
	}
	step("commit-begun")
	p := &planner{commit: c, Plan: plan}
	p.base, p.task = newSides(plan)
	staged, err := p.planAll(paths)
	if err != nil {
		return err
	}
	if err := c.makeStaging(); err != nil {
		return err
	}
	step("commit-staging")
	slots, err := p.fillSlots()
	if err != nil {
		return err
	}
	locks, err := c.stageLocks(staged.Locks)
	if err != nil {
		return err
	}
	written := slices.Concat([]string{c.stageIn, c.staging.path, c.slots.path}, slots, locks)
	if err := flush(c.folder, written, c.slots.syncfs); err != nil {
		return err
	}
	step("commit-written")
	if err := c.log(staged); err != nil {
		return err
	}
	return c.reserve()
}

// planAll returns the record of phaseStaged, whose changes have yet to get their New.
func (p *planner) planAll(paths *outline) (staged record, err error) {
	listed := paths.listed
	if err = p.planRoot(paths.root); err == nil && p.reversal != nil {
		listed = append(listed, p.reversal.Paths()...)
		err = p.planReversal()
	}
	if err != nil {
		return staged, err
	}
	if len(p.conflicts) > 0 {
		return staged, p.refuse(p.conflicts...)
	}
	slices.Sort(listed)
	sortChanges(p.planned)
	renamed := renamedBy(p.planned)
	staged = record{Phase: phaseStaged, Paths: slices.Compact(listed), Changes: p.planned, Locks: p.planLocks(renamed)}
	if staged.Guards, err = p.planGuards(renamed); err == nil {
		staged.Stamps, err = p.stampRepositories(p.planned)
	}
	return staged, err
}

func (c *commit) begin(stageIn string, undo bool) error {
	id, err := c.identifyFolder(stageIn)
	if err != nil {
		return err
	}
	first := record{
		Version: journalVersion, Phase: phaseBegun, Undo: undo,
		Folder: id, StageIn: stageIn, Staging: stagingPrefix + random.Hex(stagingDigits/2),
	}
	if err := c.log(first); err != nil {
		return err
	}
	return c.checkpoint.fsync(".")
}

// identifyFolder goes by the directory that is staged in: an ancestor stays the same when that is replaced.
func (c *commit) identifyFolder(stageIn string) (string, error) {
	if stageIn == "." {
		return identify(c.folder)
	}
	dir, err := c.folder.openWith(stageIn, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return "", err
	}
	defer dir.close()
	return identify(dir)
}

// identify tells a directory from a later one with the same inode number, by
// its time of birth and the generation in its handle. The device number is left
// out, as it may change at boot.
func identify(dir *node) (string, error) {
	var stat unix.Statx_t
	if err := unix.Statx(dir.fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &stat); err != nil {
		return "", pathError("stat", dir.path, err)
	}
	id := fmt.Sprintf("%d %d.%d", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
	if handle, _, err := unix.NameToHandleAt(dir.fd, "", unix.AT_EMPTY_PATH); err == nil {
		id += fmt.Sprintf(" %x", handle.Bytes())
	}
	return id, nil
}

// makeStaging makes the staging directory, with the slots and a .gitignore that
// hides it from `git add` and `git clean`. Those two get their names by the
// renames that Install needs, so that a file system without them shows now.
func (c *commit) makeStaging() error {
	const gitignore, probe = ".gitignore", "probe"
	err := c.within(c.stageIn, 0o300, func(folder *node) (err error) {
		c.staging, err = folder.mkdir(c.stagingName)
		return err
	})
	if err != nil {
		return err
	}
	file, err := c.staging.create(slotsDir)
	if err != nil {
		return err
	}
	_, err = file.WriteString("*\n")
	dir := c.staging.fd
	if err := errors.Join(err, file.Close(), unix.Mkdirat(dir, probe, 0o700)); err != nil {
		return err
	}
	if err = unix.Renameat2(dir, probe, dir, gitignore, unix.RENAME_NOREPLACE); err == nil {
		err = unix.Renameat2(dir, gitignore, dir, slotsDir, unix.RENAME_EXCHANGE)
	}
	if isAny(err, unix.EINVAL, unix.ENOSYS, unix.EOPNOTSUPP) {
		return api.Errorf(api.KindEnvironment, "the folder's file system cannot swap files atomically (RENAME_EXCHANGE, RENAME_NOREPLACE)").
			WithFix("keep the folder on a local file system such as ext4, XFS or Btrfs, or copy the files out of `runeward path`")
	} else if err != nil {
		return pathError("rename in", c.stagingName, err)
	}
	c.slots, err = c.staging.open(slotsDir)
	return err
}

func digestOf(changes []*change) string {
	hash := sha256.New()
	for _, ch := range changes {
		_, _ = fmt.Fprintf(hash, "%q %d\n", ch.Path, len(ch.New))
		for _, e := range ch.New {
			_, _ = fmt.Fprintf(hash, "%q %o %x\n", e.Path, e.Mode&^setID, e.Sum)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}
