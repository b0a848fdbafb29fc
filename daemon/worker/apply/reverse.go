package apply

import (
	"errors"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/internal/random"
)

const (
	keptInfix  = ".runeward-kept-"
	keptDigits = 8
)

// reverse takes back whichever changes were made, refs first.
func (c *commit) reverse() error {
	if err := c.repayOpenLoans(); err != nil {
		return err
	}
	backward := slices.Clone(c.changes)
	slices.Reverse(backward)
	objects := slices.IndexFunc(backward, func(ch *change) bool { return ch.Rank == rankObject })
	if objects < 0 {
		objects = len(backward)
	}
	if err := c.eachChange(backward[:objects], c.reverseChange); err != nil {
		return err
	}
	// If git has run meanwhile it may count on the new objects, and spare ones do no harm.
	stamps, err := c.stampRepositories(c.changes)
	if err != nil {
		return err
	}
	unused := slices.DeleteFunc(backward[objects:], func(ch *change) bool {
		return stamps[repositoryOf(ch.Path)] != c.stamps[repositoryOf(ch.Path)]
	})
	if err := c.eachChange(unused, c.reverseChange); err != nil {
		return err
	}
	if err := c.flushChanges(); err != nil {
		return err
	}
	step("commit-reversed")
	return c.log(record{Phase: phaseDecided})
}

// reverseChange leaves the path as it was before, and nothing in the slot that
// exists nowhere else. It can be repeated from any point.
func (c *commit) reverseChange(ch *change, dir *node) error {
	if ch.Rank == rankMode {
		if dir == nil || dir.stat.Mode != ch.New[0].Mode {
			return nil
		}
		return dir.chmod(ch.Old[0].Mode)
	}
	slot := c.slotOf(ch)
	taken, staged, err := c.holds(slot, ch.New)
	if err != nil || staged {
		return err
	}
	if dir != nil {
		target, spare := place{dir, path.Base(ch.Path)}, false
		switch {
		case len(ch.Old) == 0 && !taken:
			err = c.move(target, slot, unix.RENAME_NOREPLACE)
		case len(ch.Old) > 0 && taken:
			spare, err = c.putBack(ch, slot, target)
		}
		// If the user was quicker, the slot's entry is kept below.
		if err := ignore(err, unix.ENOENT, unix.EEXIST); err != nil || spare {
			return err
		}
		step("commit-reversing")
	}
	if taken, staged, err = c.holds(slot, ch.New); err != nil || !taken || staged {
		return err
	}
	return c.keep(slot, ch, dir)
}

// putBack returns a displaced entry to its path. It reports whether that was
// needless, because the user has restored the same file there.
func (c *commit) putBack(ch *change, slot, target place) (spare bool, err error) {
	taken, installed, err := c.holds(target, ch.New)
	switch {
	case err != nil:
		return false, err
	case installed:
		return false, c.move(slot, target, unix.RENAME_EXCHANGE)
	case !taken:
		return false, c.move(slot, target, unix.RENAME_NOREPLACE)
	}
	if _, restored, err := c.holds(target, ch.Old); err != nil {
		return false, err
	} else if restored {
		_, same, err := c.holds(slot, ch.Old)
		return same && !slices.ContainsFunc(ch.Old, func(e *entry) bool { return e.Loose }), err
	}
	if err := c.keep(target, ch, target.dir); err != nil {
		return false, err
	}
	return false, c.move(slot, target, unix.RENAME_NOREPLACE)
}

// keep moves an entry beside the path of ch, or to the top of the folder if dir is gone.
func (c *commit) keep(from place, ch *change, dir *node) error {
	if dir == nil {
		return c.within(c.stageIn, 0o300, func(folder *node) error { return c.keep(from, ch, folder) })
	}
	name := path.Base(ch.Path)
	name = name[:min(len(name), unix.NAME_MAX-len(keptInfix)-keptDigits)]
	to := place{dir, name + keptInfix + random.Hex(keptDigits/2)}
	if err := c.log(record{Kept: to.path()}); err != nil {
		return err
	}
	step("commit-keeping")
	err := c.move(from, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EEXIST) {
		return c.keep(from, ch, dir)
	}
	step("commit-kept")
	return err
}
