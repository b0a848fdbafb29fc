package citadel

import (
	"cmp"
	"time"

	"github.com/runeward/runeward/client/api"
)

// adoptionShare keeps unprompted searches for strays to one part in this many of the time.
const adoptionShare = 20

// Path exposes a task's copy to its owner until the task is stopped.
func (s *Service) Path(caller Caller, ref api.TaskRef) (api.Task, error) {
	c, err := s.acquireToRead(caller, ref)
	if err != nil {
		return api.Task{}, err
	}
	defer c.mu.Unlock()
	c.pinned = true
	err = c.expose(caller)
	task := c.describe()
	task.Path = c.disk.Path()
	return task, err
}

func (c *citadel) mount(caller Caller) error {
	c.restartIdleTimer()
	return c.disk.Mount(c.owner(caller), c.record().Copy)
}

// expose mounts the copy where its owner can reach it. It needs c.mu.
func (c *citadel) expose(caller Caller) error {
	if c.account.tenant() != "" {
		return nil // no process of the host's is a tenant
	}
	if err := c.mountForOwner(caller); err != nil {
		return err
	}
	c.touched = true
	if err := c.disk.Expose(); err != nil || c.record().Pending == nil {
		return err
	}
	return c.disk.Freeze(true)
}

// An overlay shows one set of ids, and an upper layer bears only one overlay. So the copy of an
// ordinary user's task in a user namespace is mounted by turns, for its owner and for its sandboxes.

// mountForOwner needs c.mu.
func (c *citadel) mountForOwner(caller Caller) error {
	c.restartIdleTimer()
	outside := c.owner(caller)
	if outside.UID != 0 {
		outside.As = nil
	}
	// Root in an image may have left strays before the last unmount, or before a crash.
	if c.isImageRoot() && c.disk.Path() == "" {
		if err := c.adoptStrays(caller); err != nil {
			return err
		}
	}
	if c.disk.MountedOtherwise(outside) {
		if c.running.Load() > 0 {
			caller.notice("while a command runs in task %s, its copy is not yours to write, and shows only the files that anyone may read", c.id)
			return nil
		}
		if err := cmp.Or(c.sleep(), c.adoptStrays(caller)); err != nil {
			return err
		}
		if err := c.disk.Unmount(true); err != nil {
			return err
		}
	}
	return c.disk.Mount(outside, c.record().Copy)
}

// mountForSandboxes takes the copy from its owner, if need be. It needs c.mu.
func (c *citadel) mountForSandboxes(caller Caller) error {
	if !c.disk.MountedOtherwise(c.owner(caller)) {
		return nil
	}
	if err := c.holdStill(caller, "start a sandbox"); err != nil {
		return err
	}
	exposed := c.disk.Path() != ""
	c.warnOfOldCopy(caller)
	if err := c.disk.Unmount(true); err != nil {
		return err
	}
	if err := c.mount(caller); err != nil || !exposed {
		return err
	}
	return c.disk.Expose()
}

// handBack follows a command, for an owner who has asked for the copy's path. It needs c.mu.
func (c *citadel) handBack(caller Caller) {
	if c.pinned && c.running.Load() == 0 && c.record().RunAs != nil {
		c.logFailure("give the copy back to its owner", c.expose(caller))
	}
}

func (c *citadel) warnOfOldCopy(caller Caller) {
	if c.disk.InUse() {
		caller.notice("a program is still inside %s, where it sees the old copy, read-only; restart it, or cd there again", c.disk.Path())
	}
}

// thaw allows writes through the exposed copy, unless a commit is unsettled:
// settling it would take them for part of what was committed.
func (c *citadel) thaw() {
	c.logFailure("allow writes to the copy", c.disk.Freeze(c.record().Pending != nil))
}

// adoptStrays runs before the copy is read or used. It needs c.mu.
func (c *citadel) adoptStrays(caller Caller) error {
	began, open := time.Now(), c.disk.Path() != "" || c.isImageRoot() && c.running.Load() > 0
	due := c.touched || open && began.After(c.nextAdoption)
	if !due || c.account.uid != 0 && !c.isImageRoot() {
		return nil
	}
	if err := c.mount(caller); err != nil {
		return err
	}
	err := c.disk.AdoptStrays()
	c.touched, c.nextAdoption = c.pinned, began.Add(adoptionShare*time.Since(began))
	return err
}

// holdStill ends the task's sandboxes and stops writes from the host, so that
// the copy cannot change until [citadel.thaw]. It needs c.mu.
func (c *citadel) holdStill(caller Caller, action string) error {
	if err := c.refuseIfBusy(action); err != nil {
		return err
	}
	if err := c.sleep(); err != nil {
		return err
	}
	return c.stopHostWrites(caller, action)
}

// stopHostWrites lasts until [citadel.thaw]. It needs c.mu.
func (c *citadel) stopHostWrites(caller Caller, action string) error {
	c.touched = c.touched || c.disk.Path() != "" || c.isImageRoot() && c.awake.Load()
	if err := c.adoptStrays(caller); err != nil {
		return err
	}
	if err := c.disk.Freeze(true); err != nil {
		return api.Errorf(api.KindBusy, "cannot %s: a file under %s is open for writing", action, c.disk.Path()).
			WithFix("close the program that has it open")
	}
	return nil
}

// remount follows a change of the record's layers. It needs c.mu and no sandbox.
func (c *citadel) remount(caller Caller) {
	exposed := c.disk.Path() != ""
	c.warnOfOldCopy(caller)
	err := c.disk.Unmount(true)
	if err == nil && exposed {
		err = c.expose(caller)
	}
	c.logFailure("mount the new copy", err)
	c.service.tidySoon()
}
