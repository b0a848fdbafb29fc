package apply

import (
	"errors"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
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
		return api.Errorf(api.KindEnvironment, "%s was removed from the folder during the commit; nothing was committed", c.stagingPath()).
			WithFix("commit again")
	}
	err := c.lock()
	if err == nil {
		err = c.checkGuards(c.guards)
	}
	if err == nil {
		err = c.installOrReverse()
	} else if failure := c.log(record{Phase: phaseDecided}); failure != nil {
		return failure
	}
	if c.phase != phaseInstalling {
		_ = c.unlock() // Settle reports a lock that stays
	}
	return err
}

func (c *commit) installOrReverse() error {
	if err := c.log(record{Phase: phaseInstalling}); err != nil {
		return err
	}
	step("commit-starting")
	err := c.installByRank()
	if err == nil {
		err = c.checkGuards(c.guards) // for writers that take no lock
	}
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

// installByRank checks all that one rank has displaced before it starts on the next.
func (c *commit) installByRank() error {
	for rest := c.changes; len(rest) > 0; {
		size := slices.IndexFunc(rest, func(ch *change) bool { return ch.Rank != rest[0].Rank })
		if size < 0 {
			size = len(rest)
		}
		if err := c.eachChange(rest[:size], c.installChange); err != nil {
			return err
		}
		if err := c.judgeDisplaced(rest[:size]); err != nil {
			return err
		}
		rest = rest[size:]
	}
	return nil
}

func (c *commit) installChange(ch *change, dir *node) error {
	switch {
	case dir == nil:
		return c.refuse(c.conflictAt(ch.Path, parentGone))
	case ch.Rank == rankMode:
		return c.installMode(ch, dir)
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
	return nil
}

// judgeDisplaced refuses if changes have displaced anything unexpected. A git log is just put back.
func (c *commit) judgeDisplaced(changes []*change) error {
	var conflicts []api.Conflict
	var logs []*change
	err := c.eachAltered(changes, nothingAdded, func(ch *change, altered []string) {
		if partOf(ch.Path) == git.Log {
			logs, c.skipped = append(logs, ch), append(c.skipped, ch.Slot)
			return
		}
		known := map[string]bool{}
		for _, e := range ch.Old {
			known[e.Path] = true
		}
		for _, at := range altered {
			how := folderAdded
			if known[at] {
				how = clashOver(true, at == "." && len(ch.New) > 0)
			}
			conflicts = append(conflicts, c.conflictAt(join(ch.Path, at), how))
		}
	})
	if err != nil {
		return err
	}
	if len(conflicts) > 0 {
		return c.refuse(conflicts...)
	}
	return c.eachChange(logs, c.reverseChange)
}

func (c *commit) installMode(ch *change, dir *node) error {
	if dir.stat.Mode != ch.Old[0].Mode && dir.stat.Mode != ch.New[0].Mode {
		return c.refuse(c.conflictAt(ch.Path, bothChanged))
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
	case partOf(ch.Path) == git.Log:
	case taken && ch.Rank == rankObject && !isDir(ch.New[0].Mode):
	case taken:
		return c.refuse(c.conflictAt(ch.Path, clashOver(len(ch.Old) > 0, len(ch.New) > 0)))
	default:
		return c.refuse(c.conflictAt(ch.Path, folderDeleted))
	}
	c.skipped = append(c.skipped, ch.Slot)
	return nil
}

// eachAltered visits the changes whose displaced entries are not as expected, with where in them.
func (c *commit) eachAltered(changes []*change, r rigour, visit func(ch *change, altered []string)) error {
	changes = slices.DeleteFunc(c.made(changes), func(ch *change) bool { return ch.Rank == rankMode || len(ch.Old) == 0 })
	passed := make([]bool, len(changes))
	err := tree.InParallel(len(changes), func(i int) error {
		passed[i] = c.displacedPlainly(changes[i], r)
		return nil
	})
	for i := 0; i < len(changes) && err == nil; i++ {
		if passed[i] {
			continue
		}
		var altered []string
		if altered, err = c.checkDisplaced(changes[i], r); len(altered) > 0 {
			visit(changes[i], altered)
		}
	}
	return err
}

// checkDisplaced lists the paths that have changed within what ch has displaced.
func (c *commit) checkDisplaced(ch *change, r rigour) ([]string, error) {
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
	return changed, nil
}
