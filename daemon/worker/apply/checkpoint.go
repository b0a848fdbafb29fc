package apply

import (
	"errors"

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
	saver := copier{commit: c, step: "commit-saving", written: []string{"."}}
	if errors.Is(err, unix.EXDEV) {
		err = saver.copy(place{c.staging, slotsDir}, place{c.checkpoint, displacedDir})
	}
	if err == nil {
		err = flush(c.checkpoint, saver.written, c.checkpoint.syncfs)
	}
	if err == nil {
		return nil
	}
	_ = c.checkpoint.removeAll(displacedDir) // only to give the space back
	return api.Errorf(api.KindEnvironment, "the commit is applied, but the files that it replaced are still in %s in the folder: %v",
		c.stagingPath(), explain(err)).WithFix("free some space for the state directory (`runeward gc` may help) and try again")
}

// keepLateEdits rescues what was written to a displaced entry after its check,
// through a descriptor or a working directory that followed it into the slot.
func (c *commit) keepLateEdits() error {
	var edited []*change
	err := c.eachAltered(c.changes, nothingTouched, func(ch *change, _ []string) { edited = append(edited, ch) })
	if err == nil {
		err = c.eachChange(edited, func(ch *change, dir *node) error { return c.keep(c.slotOf(ch), ch, dir) })
	}
	if err != nil || len(c.kept) == 0 {
		return err
	}
	return c.flushChanges()
}
