package citadel

import (
	"slices"
	"strconv"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/files"
)

const actionRestore = "restore"

// weigh counts a copy's changes, and says whether it holds anything at all
// that its base lacks, a step's changes included. If it cannot tell, it says that it does.
func (s *Service) weigh(caller Caller, c *citadel) (changes int, holdsWork bool) {
	status, err := s.status(caller, c, files.StatusRequest{Limit: 1})
	found := status.Changes
	if err != nil || found.Total() > 0 || found.IgnoredCount > 0 || found.Repository != nil {
		return found.Total(), true
	}
	return 0, c.stepsHoldWork(caller)
}

func (s *Service) describeDiscard(c *citadel, removed bool, changes int, at time.Time) api.Discard {
	return api.Discard{Task: c.describe(), Removed: removed, Changes: changes, Time: at, Expires: at.Add(s.config.Load().Retention)}
}

// Rollback resets a task's copy to its base, and keeps what it held for restore.
func (s *Service) Rollback(caller Caller, ref api.TaskRef) (api.Discard, error) {
	c, err := s.acquire(caller, ref)
	if err != nil {
		return api.Discard{}, err
	}
	defer c.mu.Unlock()
	c.account.layers.RLock()
	defer c.account.layers.RUnlock()
	discard, err := s.swapCopy(caller, c, "roll back", "rollback", func(*store.Task) (files.Copy, error) {
		var built files.Built
		err := s.ask(caller, c.account, files.CallReset, c.record().Copy, &built)
		return built.Copy, err
	})
	if discard == nil {
		return api.Discard{Task: c.describe(), Time: time.Now()}, err
	}
	return *discard, err
}

// swapCopy gives the task another copy, and sets the old one aside if it holds
// work. A discard that is swapped in is no longer one. It needs c.mu.
func (s *Service) swapCopy(caller Caller, c *citadel, verb, action string, other func(*store.Task) (files.Copy, error)) (*api.Discard, error) {
	if err := c.holdStill(caller, verb); err != nil {
		return nil, err
	}
	defer c.thaw()
	changes, holdsWork := s.weigh(caller, c)
	replacement, err := other(c.record())
	if err != nil {
		return nil, err
	}
	now := time.Now()
	err = c.update(func(_ *bbolt.Tx, next *store.Task) error {
		at := len(next.Discards)
		next.Discards = slices.DeleteFunc(next.Discards, func(d store.Discard) bool { return d.Copy == replacement })
		if len(next.Discards) < at {
			at = 0 // last in line, so that repeated restores come to every discard
		}
		if holdsWork {
			next.Discards = slices.Insert(next.Discards, at, store.Discard{Copy: next.Copy, Time: now, Changes: changes})
		}
		next.Copy = replacement
		if action == actionRestore {
			addNews(next, "The user replaced your folder's contents with an earlier version that had been set aside; read files again before you edit them.")
		} else if holdsWork {
			addNews(next, "The user rolled your folder back, so all changes that were not committed are gone; read files again before you edit them.")
		}
		return nil
	}, c.event(caller, "workspace", action, "changes", strconv.Itoa(changes)))
	if err != nil {
		return nil, err
	}
	c.remount(caller)
	if !holdsWork {
		return nil, nil
	}
	discard := s.describeDiscard(c, false, changes, now)
	return &discard, nil
}

// Remove takes a task away, and keeps all of it for restore.
func (s *Service) Remove(caller Caller, request api.RemoveRequest) (api.Discard, error) {
	c, err := s.findAsAdmin(caller, request.Task)
	if err != nil {
		return api.Discard{}, err
	}
	if err := c.lock(); err != nil {
		return api.Discard{}, err
	}
	defer c.mu.Unlock()
	if err := c.refuseIfBusy("remove it"); err != nil {
		return api.Discard{}, err
	}
	owner := caller
	if caller.UID != c.account.uid {
		owner = s.onBehalfOf(c)
	}
	// A commit that cannot be settled must not make the task immortal.
	c.logFailure("settle a commit", s.settlePending(owner, c))
	// An open file must not keep an administrator from removing it.
	if err := c.holdStill(owner, "remove it"); api.IsKind(err, api.KindBusy) && caller.UID == c.account.uid {
		return api.Discard{}, err
	}
	defer c.thaw()
	changes, _ := s.weigh(owner, c)
	now := time.Now()
	err = c.update(func(_ *bbolt.Tx, next *store.Task) error {
		next.Removed, next.RemovedChanges = now, changes
		return nil
	}, c.event(caller, "sandbox", "kill"))
	if err == nil {
		c.commandTurns.cancelAll()
		c.dropQuestions()
		c.fetched.forget()
	}
	if err != nil {
		return api.Discard{}, err
	}
	c.shutDown()
	return s.describeDiscard(c, true, changes, now), nil
}

// discards lists what restore can bring back of one task, the next first.
func (s *Service) discards(c *citadel) (all []api.Discard) {
	record := c.record()
	if c.removed() {
		all = append(all, s.describeDiscard(c, true, record.RemovedChanges, record.Removed))
	}
	for _, discard := range slices.Backward(record.Discards) {
		all = append(all, s.describeDiscard(c, false, discard.Changes, discard.Time))
	}
	return all
}

// Discards lists what restore can bring back, newest first.
func (s *Service) Discards(caller Caller, _ struct{}) ([]api.Discard, error) {
	var tasks []*citadel
	for _, a := range s.reachable(caller) {
		tasks = append(tasks, a.list()...)
	}
	all := []api.Discard{}
	for _, c := range tasks {
		all = append(all, s.discards(c)...)
	}
	slices.SortFunc(all, func(x, y api.Discard) int { return y.Time.Compare(x.Time) })
	return all, nil
}

// Restore brings back what was last discarded from the tasks that ref can mean.
func (s *Service) Restore(caller Caller, ref api.TaskRef) (api.RestoreResult, error) {
	a, err := s.account(caller.UID)
	if err != nil {
		return api.RestoreResult{}, err
	}
	nothing := api.Errorf(api.KindNotFound, "nothing to restore").WithFix("`runeward restore --list` shows what is kept")
	var c *citadel
	var newest time.Time
	for _, candidate := range match(a.list(), ref) {
		if kept := s.discards(candidate); len(kept) > 0 && kept[0].Time.After(newest) {
			c, newest = candidate, kept[0].Time
		}
	}
	if c == nil {
		return api.RestoreResult{}, nothing
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := s.discards(c)
	if len(kept) == 0 || a.byID(c.id) == nil {
		return api.RestoreResult{}, nothing
	}
	result := api.RestoreResult{Restored: kept[0]}
	if c.removed() {
		err = s.reinstate(caller, c)
	} else if err = s.settlePending(caller, c); err == nil {
		result.Displaced, err = s.swapCopy(caller, c, "restore", actionRestore, func(record *store.Task) (files.Copy, error) {
			return record.Discards[len(record.Discards)-1].Copy, nil
		})
	}
	result.Restored.Task = c.describe()
	return result, err
}

func (s *Service) reinstate(caller Caller, c *citadel) error {
	c.account.admitting.Lock()
	defer c.account.admitting.Unlock()
	if err := s.checkAllowance(c.account); err != nil {
		return err
	}
	name := c.record().Name
	if other := c.account.named(name); other != nil {
		caller.notice("task %s has taken the name %s, so this one has none", other.id, name)
		name = ""
	}
	return c.update(func(_ *bbolt.Tx, next *store.Task) error {
		next.Removed, next.Name = time.Time{}, name
		return nil
	}, c.event(caller, "sandbox", "restore"))
}
