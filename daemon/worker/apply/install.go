package apply

import (
	"errors"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/git"
)

// Install applies a staged commit. If anything that it displaces has changed
// since [Stage], it takes the whole commit back and returns the conflict.
// Whatever it returns, [Settle] must follow.
func Install(folder, checkpoint *os.File) error {
	j, err := openJournal(checkpoint)
	if err != nil {
		return explain(err)
	}
	defer j.close()
	if j.applied {
		return nil
	}
	if j.phase != phaseStaged {
		return api.Errorf(api.KindInternal, "the checkpoint holds no staged commit")
	}
	c, err := attach(folder, checkpoint, j)
	if err != nil {
		return explain(err)
	}
	defer c.detach()
	return explain(c.install())
}

func (c *commit) install() error {
	if same, err := c.inOriginalFolder(); err != nil {
		return err
	} else if !same {
		return errOtherFolder()
	}
	if err := c.openStaging(); err != nil {
		return err
	}
	if c.slots == nil {
		return api.Errorf(api.KindEnvironment, "%s was removed from the folder during the commit; nothing was committed", c.stagingName).
			WithFix("commit again")
	}
	if err := c.log(record{Phase: phaseInstalling}); err != nil {
		return err
	}
	step("commit-starting")
	err := c.eachChange(c.changes, c.installChange)
	if err == nil {
		err = c.flushChanges()
	}
	if err != nil {
		if failure := c.reverse(); failure != nil {
			return failure
		}
		return err
	}
	step("commit-flushed")
	if err := c.log(record{Phase: phaseInstalled, Skipped: c.skipped}); err != nil {
		return err
	}
	step("commit-installed")
	return nil
}

func (c *commit) installChange(ch *change, dir *node) error {
	switch {
	case dir == nil:
		return Conflict(ch.Path)
	case ch.Rank == rankMode:
		return installMode(ch, dir)
	}
	slot, target := c.slotOf(ch), place{dir, path.Base(ch.Path)}
	var err error
	switch {
	case len(ch.Old) == 0:
		err = c.move(slot, target, unix.RENAME_NOREPLACE)
	case len(ch.New) == 0:
		err = c.move(target, slot, unix.RENAME_NOREPLACE)
	default:
		err = c.move(slot, target, unix.RENAME_EXCHANGE)
	}
	if isAny(err, unix.EEXIST, unix.ENOENT) {
		return c.skipIfNeedless(ch, target)
	} else if err != nil {
		return err
	}
	step("commit-installing")
	changed, err := c.checkDisplaced(ch, nothingAdded)
	switch {
	case err != nil || len(changed) == 0:
		return err
	case git.Classify(ch.Path) != git.Log:
		return Conflict(changed...)
	}
	c.skipped = append(c.skipped, ch.Slot)
	return c.reverseChange(ch, dir)
}

func installMode(ch *change, dir *node) error {
	if dir.stat.Mode != ch.Old[0].Mode && dir.stat.Mode != ch.New[0].Mode {
		return Conflict(ch.Path)
	}
	err := dir.chmod(ch.New[0].Mode)
	step("commit-installing")
	return err
}

// skipIfNeedless handles a path that was made or deleted since Stage.
func (c *commit) skipIfNeedless(ch *change, target place) error {
	taken, same, err := c.holds(target, ch.New)
	switch {
	case err != nil:
		return err
	case same, !taken && len(ch.New) == 0:
	case git.Classify(ch.Path) == git.Log:
	case taken && ch.Rank == rankObject && !isDir(ch.New[0].Mode):
	default:
		return Conflict(ch.Path)
	}
	c.skipped = append(c.skipped, ch.Slot)
	return nil
}

// checkDisplaced lists the paths that have changed in what ch has displaced.
func (c *commit) checkDisplaced(ch *change, r rigour) ([]string, error) {
	if len(ch.Old) == 0 {
		return nil, nil
	}
	displaced, err := c.slotOf(ch).find()
	if displaced == nil {
		return nil, err
	}
	defer displaced.close()
	changed, err := c.differences(displaced, ch.Old, r)
	if err != nil || len(changed) == 0 {
		return nil, err
	}
	_, likeCopy, err := c.holds(c.slotOf(ch), ch.New)
	refreshed, indexErr := c.isRefreshedIndex(ch, displaced)
	if err := errors.Join(err, indexErr); err != nil || likeCopy || refreshed {
		return nil, err
	}
	for i, at := range changed {
		changed[i] = join(ch.Path, at)
	}
	return changed, nil
}
