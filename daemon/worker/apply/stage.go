package apply

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

// Stage checks the plan against the folder and prepares it for [Install],
// changing none of the user's files. The checkpoint is an empty directory.
// The digest is the hex SHA-256 of the staged paths, modes and bytes.
// An api.KindConflict error has all conflicting paths in its Paths.
func Stage(folder, checkpoint *os.File, plan Plan) (digest string, err error) {
	root, err := arrange(plan.Paths)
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
	if err := c.stage(plan, root); err != nil {
		_, _ = Settle(folder, checkpoint) // the caller's own Settle reports what this one cannot clear
		return "", explain(err)
	}
	step("commit-staged")
	return digestOf(c.changes), nil
}

func (c *commit) stage(plan Plan, root *branch) error {
	if err := c.begin(); err != nil {
		return err
	}
	step("commit-begun")
	p := &planner{commit: c, Plan: plan}
	if err := p.planRoot(root); err != nil {
		return err
	}
	if len(p.conflicts) > 0 {
		return Conflict(p.conflicts...)
	}
	sortChanges(p.planned)
	stamps, err := c.stampRepositories(p.planned)
	if err != nil {
		return err
	}
	if err := c.makeStaging(); err != nil {
		return err
	}
	step("commit-staging")
	if err := p.fillSlots(); err != nil {
		return err
	}
	step("commit-written")
	if err := c.log(record{Phase: phaseStaged, Paths: plan.Paths, Changes: p.planned, Stamps: stamps}); err != nil {
		return err
	}
	return c.reserve()
}

func (c *commit) begin() error {
	id, err := identify(c.folder)
	if err != nil {
		return err
	}
	first := record{Version: journalVersion, Phase: phaseBegun, Folder: id, Staging: stagingPrefix + randomHex(stagingDigits)}
	if err := c.log(first); err != nil {
		return err
	}
	return c.checkpoint.fsync(".")
}

func randomHex(digits int) string {
	random := make([]byte, digits/2)
	_, _ = rand.Read(random) // it never fails
	return hex.EncodeToString(random)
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
	err := c.within(".", 0o300, func(folder *node) (err error) {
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
