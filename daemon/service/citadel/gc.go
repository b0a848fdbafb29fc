package citadel

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/session"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/workspace"
)

const (
	// tidyDelay lets a burst of work finish before its leavings are deleted.
	tidyDelay    = 10 * time.Second
	tidyInterval = time.Hour
)

func (s *Service) tidySoon() {
	select {
	case s.tidyDue <- struct{}{}:
	default:
	}
}

func (s *Service) tidyForever() {
	for {
		select {
		case <-s.stopping.Done():
			return
		case <-time.After(tidyDelay):
		}
		for _, a := range s.everyAccount() {
			cutoff := time.Now().Add(-s.config.Load().Retention)
			if _, err := s.collect(a, cutoff, cutoff); err != nil {
				slog.Warn("delete unused layers", "uid", a.uid, "error", err)
			}
		}
		select {
		case <-s.stopping.Done():
			return
		case <-s.tidyDue:
		case <-time.After(tidyInterval):
		}
	}
}

// GC deletes at once what the daemon would delete in time, and the bases and images that no task uses.
func (s *Service) GC(caller Caller, request api.GCRequest) (api.GCResult, error) {
	a, err := s.account(caller.UID)
	if err != nil {
		return api.GCResult{}, err
	}
	before, err := s.Layout.Space()
	if err != nil {
		return api.GCResult{}, err
	}
	cutoff := time.Now()
	if !request.Discards {
		cutoff = cutoff.Add(-s.config.Load().Retention)
	}
	var result api.GCResult
	for _, member := range s.household(a.uid) { // its tenants use up its allowance, and have no gc
		collected, failure := s.collect(member, cutoff, time.Now())
		result.Discards, result.Layers = result.Discards+collected.Discards, result.Layers+collected.Layers
		result.Warnings, err = append(result.Warnings, collected.Warnings...), cmp.Or(err, failure)
	}
	if err == nil && len(a.damaged) == 0 && len(request.Env) > 0 {
		var kept error
		if result.Packages, kept = s.prunePackages(caller, a, request.Env); kept != nil {
			result.Warnings = append(result.Warnings, "the agents' packages are kept: "+api.AsError(kept).Cause)
		}
	}
	if after, err := s.Layout.Space(); err == nil && result.Layers+result.Packages > 0 {
		result.Bytes = max(after.Free-before.Free, 0)
	}
	return result, err
}

// collect forgets discards, and unused bases and images, from before the cutoffs, then
// deletes whatever no record names.
func (s *Service) collect(a *account, discardCutoff, baseCutoff time.Time) (result api.GCResult, err error) {
	a.collecting.Lock()
	defer a.collecting.Unlock()
	_, damagedBases, err := store.Bases.All(s.Store, a.uid)
	if err != nil {
		return result, err
	}
	_, damagedSnapshots, err := store.Snapshots.All(s.Store, a.uid)
	if err != nil {
		return result, err
	}
	if damaged := len(a.damaged) + len(damagedBases) + len(damagedSnapshots); damaged > 0 {
		result.Warnings = []string{fmt.Sprintf("nothing was deleted: %d records are unreadable and may name any layer", damaged)}
		return result, nil
	}
	for _, c := range a.list() {
		expired, err := s.expire(c, discardCutoff)
		if err != nil {
			return result, err
		}
		result.Discards += expired
	}
	if err := s.collectImages(a, baseCutoff, &result); err != nil {
		return result, err
	}
	if err := s.expireRecordings(a); err != nil {
		return result, err
	}
	// Waiting for the lock would hold up every new task behind one long copy.
	if !a.layers.TryLock() {
		s.tidySoon()
		result.Warnings = append(result.Warnings, "a copy or commit is under way; its leavings go when it has finished")
		return result, nil
	}
	unnamed, count, err := s.unnamed(a, baseCutoff)
	a.layers.Unlock()
	result.Layers += count
	return result, errors.Join(err, s.deleteAll(unnamed))
}

func (s *Service) deleteAll(paths []string) (err error) {
	for _, path := range paths {
		if s.stopping.Err() == nil {
			err = errors.Join(err, workspace.Delete(path))
		}
	}
	return err
}

// expire forgets what a task has kept since before the cutoff, and counts it.
func (s *Service) expire(c *citadel, cutoff time.Time) (int, error) {
	old := func(d store.Discard) bool { return d.Time.Before(cutoff) }
	gone := func() bool { return c.removed() && c.record().Removed.Before(cutoff) }
	if !gone() && !slices.ContainsFunc(c.record().Discards, old) {
		return 0, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.disk.Wait()
	event := c.event(s.onBehalfOf(c), "workspace", "expire")
	if gone() {
		err := s.transact(func(tx *bbolt.Tx) error {
			return errors.Join(store.Tasks.Delete(tx, c.account.uid, c.id), store.Calls.Delete(tx, c.account.uid, c.id),
				session.Forget(tx, c.account.uid, c.id), c.forgetLimits(tx), c.disk.DeleteLogs(),
				store.Messages.DeleteAll(tx, c.account.uid, c.id+" "), c.retireRun(tx))
		}, event)
		if err != nil {
			return 0, err
		}
		c.logFailure("forget its spending", c.account.ledger.Forget(c.id))
		c.account.mu.Lock()
		defer c.account.mu.Unlock()
		delete(c.account.tasks, c.id)
		return 1, nil
	}
	before := len(c.record().Discards)
	err := c.update(func(_ *bbolt.Tx, next *store.Task) error {
		next.Discards = slices.DeleteFunc(next.Discards, old)
		return nil
	}, event)
	return before - len(c.record().Discards), err
}

// unnamed needs a.layers.
func (s *Service) unnamed(a *account, baseCutoff time.Time) (paths []string, layerCount int, err error) {
	layers, tasks, folders := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, c := range a.list() {
		record := c.record()
		tasks[c.id], folders[store.BaseKey(record.Folder)] = true, true
		for _, layer := range record.Layers() {
			layers[layer] = true
		}
	}
	snapshots, _, err := store.Snapshots.All(s.Store, a.uid)
	if err != nil {
		return nil, 0, err
	}
	for _, snapshot := range snapshots {
		for _, layer := range snapshot.Of.Layers() {
			layers[layer] = true
		}
	}
	bases, _, err := store.Bases.All(s.Store, a.uid)
	if err != nil {
		return nil, 0, err
	}
	for key, shared := range bases {
		if folders[key] || shared.Used.After(baseCutoff) {
			layers[shared.Base.Full], layers[shared.Base.Delta], layers[shared.Veil.Layer] = true, true, true
		} else if err := s.transact(func(tx *bbolt.Tx) error { return store.Bases.Delete(tx, a.uid, key) }); err != nil {
			return nil, 0, err
		}
	}
	return s.Layout.Unnamed(a.uid, layers, tasks)
}
