package apply

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

// saveDisplaced puts the slots of an installed commit into the checkpoint, durably.
func (c *commit) saveDisplaced() error {
	if c.slots == nil {
		return c.checkpoint.fsync(".") // renamed there before a crash
	}
	if err := c.keepLateEdits(); err != nil {
		return err
	}
	// While the slots exist, what the checkpoint has is an unfinished copy.
	if err := c.checkpoint.removeAll(displacedDir); err != nil {
		return err
	}
	err := unix.Renameat(c.staging.fd, slotsDir, c.checkpoint.fd, displacedDir)
	if err == nil {
		step("commit-saving")
		return errors.Join(c.checkpoint.fsync("."), c.staging.fsync("."))
	}
	written := []string{"."}
	if errors.Is(err, unix.EXDEV) {
		err = c.copyOut(c.slots, place{c.checkpoint, displacedDir}, &written)
	}
	if err == nil {
		err = c.checkpoint.flush(c.checkpoint, written)
	}
	if err == nil {
		return nil
	}
	_ = c.checkpoint.removeAll(displacedDir) // only to give the space back
	return api.Errorf(api.KindEnvironment, "the commit is applied, but the files that it replaced are still in %s in the folder: %v",
		c.stagingName, explain(err)).WithFix("free some space for the state directory (`runeward gc` may help) and try again")
}

// keepLateEdits rescues what was written to a displaced entry after its check,
// through a descriptor or a working directory that followed it into the slot.
func (c *commit) keepLateEdits() error {
	skipped := map[int]bool{}
	for _, slot := range c.skipped {
		skipped[slot] = true
	}
	var edited []*change
	for _, ch := range c.changes {
		if ch.Rank == rankMode || skipped[ch.Slot] {
			continue
		}
		changed, err := c.checkDisplaced(ch, nothingTouched)
		if err != nil {
			return err
		}
		if len(changed) > 0 {
			edited = append(edited, ch)
		}
	}
	err := c.eachChange(edited, func(ch *change, dir *node) error { return c.keep(c.slotOf(ch), ch, dir) })
	if err != nil || len(c.kept) == 0 {
		return err
	}
	return c.flushChanges()
}

// copyOut copies a subtree with its modes and times, and adds its paths to written.
// The copy is the owner's, so set-id bits stay in the journal alone.
func (c *commit) copyOut(from *node, to place, written *[]string) error {
	step("commit-saving")
	*written = append(*written, to.path())
	stat := from.stat
	stat.Mode &^= setID
	switch {
	case isRegular(stat.Mode):
		return c.read(from, func(file *os.File) error { return makeFile(to, file, &stat, nil, nil) })
	case isLink(stat.Mode):
		target, err := from.readlink()
		if err != nil {
			return err
		}
		return makeSpecial(to, target, &stat, nil)
	case !isDir(stat.Mode):
		return makeSpecial(to, "", &stat, nil)
	}
	dir, err := to.dir.mkdir(to.name)
	if err != nil {
		return err
	}
	defer dir.close()
	err = c.eachChild(from, func(name string, child *node) error { return c.copyOut(child, place{dir, name}, written) })
	if err != nil {
		return err
	}
	return dir.finish(&stat, nil)
}
