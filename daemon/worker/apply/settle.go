package apply

import (
	"cmp"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

// Settle ends a commit however far it came, and may be called any number of
// times. The folder is then wholly before or wholly after the commit, its
// staging directory is gone, and the checkpoint holds what was displaced.
//
// After an error nothing is lost and Settle must be called again, so the
// checkpoint has to stay. Outcome.Applied is then set if that is certain already.
func Settle(folder, checkpoint *os.File) (Outcome, error) {
	j, err := openJournal(checkpoint)
	if err != nil {
		return Outcome{}, explain(err)
	}
	defer j.close()
	if j.phase == phaseNone {
		return Outcome{}, nil
	}
	c, err := attach(folder, checkpoint, j)
	if err != nil {
		return Outcome{Applied: j.applied}, explain(err)
	}
	defer c.detach()
	if j.phase != phaseFinished {
		err = c.settle()
	}
	return c.outcome(), explain(err)
}

func (c *commit) settle() error {
	// A process may have died between writing a record and syncing it.
	if err := c.file.Sync(); err != nil {
		return err
	}
	if same, err := c.inOriginalFolder(); err != nil {
		return err
	} else if !same {
		if c.phase == phaseInstalling || c.phase == phaseInstalled {
			return errOtherFolder()
		}
		return c.unlock() // the original is whole, wherever it is
	}
	if err := c.repayOpenLoans(); err != nil {
		return err
	}
	if err := c.openStaging(); err != nil {
		return err
	}
	step("commit-settling")
	err := c.decide()
	if c.phase != phaseInstalling { // git stays locked out of a half-made commit
		err = cmp.Or(err, c.unlockDurably())
	}
	if err != nil {
		return err
	}
	step("commit-decided")
	if err := c.removeStaging(); err != nil {
		return err
	}
	step("commit-cleared")
	return c.log(record{Phase: phaseFinished})
}

// decide brings the commit to phaseDecided.
func (c *commit) decide() error {
	switch {
	case c.phase == phaseDecided:
		return nil
	case c.phase == phaseInstalling && c.slots == nil:
		return c.decideWithoutSlots()
	case c.phase == phaseInstalling:
		return c.reverse()
	case c.phase == phaseInstalled:
		if err := c.saveDisplaced(); err != nil {
			return err
		}
		step("commit-saved")
	}
	return c.log(record{Phase: phaseDecided})
}

// inOriginalFolder reports whether the folder is the one that was staged in.
// A copy of it that has the staging directory will do, as recovery goes by content.
func (c *commit) inOriginalFolder() (bool, error) {
	id, err := c.identifyFolder(c.stageIn)
	if isGone(err) {
		return false, nil
	}
	if err != nil || id == c.folderID {
		return err == nil, err
	}
	staging, _ := c.folder.open(c.stagingPath())
	defer staging.close()
	return staging.isDir(), nil
}

func (c *commit) openStaging() (err error) {
	if c.staging, err = c.resolveDir(c.stagingPath()); c.staging != nil {
		c.slots, err = c.resolveDir(join(c.stagingPath(), slotsDir))
	}
	return err
}

func (c *commit) removeStaging() error {
	if c.staging == nil {
		return nil
	}
	return c.within(c.stageIn, 0o700, func(folder *node) error {
		if err := folder.removeAll(c.stagingName); err != nil {
			return err
		}
		return folder.fsync(".")
	})
}

// decideWithoutSlots handles a staging directory that the user deleted after a
// crash, and with it the way back. The commit counts as applied if it is all there.
func (c *commit) decideWithoutSlots() error {
	made := 0
	err := c.eachChange(c.changes, func(ch *change, dir *node) (err error) {
		var taken, same bool
		if dir != nil && ch.Rank == rankMode {
			same = dir.stat.Mode == ch.New[0].Mode
		} else if dir != nil {
			taken, same, err = c.holds(place{dir, path.Base(ch.Path)}, ch.New)
		}
		if same || !taken && len(ch.New) == 0 {
			made++
		}
		return err
	})
	if err == nil && made == len(c.changes) {
		if err = c.flushFolder(); err == nil {
			err = c.log(record{Phase: phaseInstalled})
		}
	}
	if err == nil {
		err = c.log(record{Phase: phaseDecided})
	}
	if err != nil || made == 0 || c.applied {
		return err
	}
	return api.Errorf(api.KindEnvironment, "%s was deleted from the folder, so an interrupted commit cannot be taken back: %d of its %d changes are in place",
		c.stagingPath(), made, len(c.changes)).WithFix("commit again to apply the rest")
}

// outcome leaves out kept names that a crash prevented or the user has cleared away.
func (c *commit) outcome() Outcome {
	outcome := Outcome{Applied: c.applied}
	for _, kept := range c.kept {
		n, err := c.folder.open(kept)
		n.close()
		if !isAny(err, unix.ENOENT) {
			outcome.Kept = append(outcome.Kept, kept)
		}
	}
	slices.Sort(outcome.Kept)
	return outcome
}
