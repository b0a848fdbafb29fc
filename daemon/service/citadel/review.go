package citadel

import (
	"errors"
	"strconv"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/files"
	"github.com/runeward/runeward/daemon/workspace"
	"github.com/runeward/runeward/internal/failpoint"
)

// commitListLimit bounds the lists in a commit's result.
const commitListLimit = 40

// Status compares a task's copy with its base.
func (s *Service) Status(caller Caller, request api.StatusRequest) (api.Status, error) {
	c, err := s.acquireToRead(caller, request.Task)
	if err != nil {
		return api.Status{}, err
	}
	defer c.mu.Unlock()
	drift := files.DriftOfChanges
	if request.Drift {
		drift = files.DriftOfFolder
	}
	status, err := s.status(caller, c, request.Limit, drift)
	return api.Status{Task: c.describe(), Changes: status.Changes, Drift: status.Drift}, err
}

// status needs c.mu.
func (s *Service) status(caller Caller, c *citadel, limit int, drift files.DriftCheck) (status files.Status, err error) {
	if err := c.adoptStrays(caller); err != nil {
		return status, err
	}
	record := c.record()
	if record.Folder.Path == "" {
		drift = files.DriftNone
	}
	request := files.StatusRequest{Folder: record.Folder, Copy: record.Copy, Limit: limit, Drift: drift}
	err = s.ask(caller, c.account, files.CallStatus, request, &status)
	return status, err
}

// catchUp moves a task that has no changes to the folder as it is now, and
// otherwise warns that it is behind. It needs c.mu.
func (s *Service) catchUp(caller Caller, c *citadel) error {
	advice := "commit or roll back to catch up"
	// Neither a command nor a shell or editor may have the copy swapped under it.
	caller.holdCopy = func() bool {
		if c.disk.InUse() || c.holdStill(caller, "catch up") != nil {
			advice = "it cannot catch up while its copy is in use"
			return false
		}
		return true
	}
	defer c.thaw()
	if err := c.adoptStrays(caller); err != nil {
		return err
	}
	record := c.record()
	defer c.account.lockFolder(record.Folder.Path)()
	build, err := s.boundedBuildRequest(c.account, record.Folder)
	if err != nil {
		return err
	}
	var synced files.Synced
	if err := s.ask(caller, c.account, files.CallSync, files.RebaseRequest{CreateRequest: build, Copy: record.Copy}, &synced); err != nil {
		return err
	}
	if synced.Built == nil {
		if synced.Behind > 0 {
			caller.notice("task %s lacks newer changes to the folder (%d); %s", c.id, synced.Behind, advice)
		}
		return nil
	}
	err = c.update(func(tx *bbolt.Tx, next *store.Task) error {
		return adopt(tx, next, record.Folder, *synced.Built)
	}, c.event(caller, "workspace", "sync"))
	if err == nil {
		c.remount(caller)
	}
	return err
}

// Commit writes a task's changes to its folder, all or nothing. Once it has
// begun, it finishes whether or not the caller stays.
func (s *Service) Commit(caller Caller, request api.CommitRequest) (api.CommitResult, error) {
	caller = caller.uninterrupted()
	c, err := s.acquire(caller, request.Task)
	if err != nil {
		return api.CommitResult{}, err
	}
	defer c.mu.Unlock()
	folder := c.record().Folder.Path
	if folder == "" {
		return api.CommitResult{}, api.Errorf(api.KindRequest, "task %s has no folder to commit to", c.id).
			WithFix("take its files from `runeward path %s`", c.id)
	}
	if err := c.holdStill(caller, "commit"); err != nil {
		return api.CommitResult{}, err
	}
	defer c.thaw()
	defer c.account.lockFolder(folder)()

	staged, commitErr := s.stageAndInstall(caller, c, request.IncludeIgnored)
	failpoint.Hit("commit-before-settle")
	applied, settleErr := s.settle(caller, c)
	result := api.CommitResult{Task: c.describe(), Changes: staged.Changes}
	switch {
	case applied && settleErr != nil:
		result.Checkpoint = len(c.record().Checkpoints) + 1
		caller.notice("the folder has the commit, but the task could not move on from it yet: %v", settleErr)
	case applied:
		result.Checkpoint = len(c.record().Checkpoints)
	case commitErr != nil || settleErr != nil:
		return result, errors.Join(commitErr, settleErr)
	case !staged.Empty:
		return result, api.Errorf(api.KindConflict, "the folder changed during the commit, which was taken back").WithFix("try again")
	}
	return result, nil
}

func (s *Service) stageAndInstall(caller Caller, c *citadel, includeIgnored bool) (staged files.Staged, err error) {
	pending := store.Checkpoint{Layer: workspace.NewName(16), Time: time.Now()}
	notePending := func(_ *bbolt.Tx, next *store.Task) error {
		noted := pending
		next.Pending, next.User = &noted, caller.User
		return nil
	}
	if err := c.update(notePending); err != nil {
		return staged, err
	}
	ref := files.CommitRef{Folder: c.record().Folder, Checkpoint: pending.Layer}
	request := files.StageRequest{CommitRef: ref, Copy: c.record().Copy, IncludeIgnored: includeIgnored, Limit: commitListLimit}
	if err := s.ask(caller, c.account, files.CallStage, request, &staged); err != nil || staged.Empty {
		return staged, err
	}
	pending.Changes, pending.Digest = staged.Changes.Total(), staged.Digest
	verdict := c.event(caller, "workspace", "commit", "digest", pending.Digest, "changes", strconv.Itoa(pending.Changes))
	if err := c.update(notePending, verdict); err != nil {
		return staged, err
	}
	failpoint.Hit("commit-recorded")
	return staged, s.ask(caller, c.account, files.CallInstall, ref, nil)
}

// settlePending ends a commit that a crash or a failure left open. It needs c.mu.
func (s *Service) settlePending(caller Caller, c *citadel) error {
	if c.record().Pending == nil {
		return nil
	}
	defer c.thaw()
	defer c.account.lockFolder(c.record().Folder.Path)()
	if _, err := s.settle(caller.uninterrupted(), c); err != nil {
		failure := *api.AsError(err)
		failure.Cause = "task " + c.id + " has an unfinished commit: " + failure.Cause
		return &failure
	}
	return nil
}

// settle leaves the folder wholly before or wholly after the pending commit,
// and the record to match. Until it succeeds the commit stays pending.
func (s *Service) settle(caller Caller, c *citadel) (applied bool, err error) {
	record := c.record()
	if record.Pending == nil {
		return false, nil
	}
	pending := *record.Pending
	var settled files.Settled
	ref := files.CommitRef{Folder: record.Folder, Checkpoint: pending.Layer}
	if err := s.ask(caller, c.account, files.CallSettle, ref, &settled); err != nil {
		return false, err
	}
	for _, path := range settled.Kept {
		caller.notice("a file was edited during the commit; its other version is kept as %s", path)
	}
	if !settled.Applied {
		defer s.tidySoon()
		return false, c.update(func(tx *bbolt.Tx, next *store.Task) error {
			next.Pending = nil
			if pending.Digest == "" {
				return nil
			}
			return s.Chronicle.RecordIn(tx, c.event(caller, "workspace", "commit-reversed", "digest", pending.Digest))
		})
	}

	build := s.buildRequest(c.account, record.Folder) // finishing a commit is what the reserve is for
	var built files.Built
	rebase := files.RebaseRequest{CreateRequest: build, Copy: record.Copy, Checkpoint: pending.Layer}
	if err := s.ask(caller, c.account, files.CallRebase, rebase, &built); err != nil {
		return true, err
	}
	failpoint.Hit("commit-rebased")
	number := strconv.Itoa(len(record.Checkpoints) + 1)
	err = c.update(func(tx *bbolt.Tx, next *store.Task) error {
		next.Pending, next.Checkpoints = nil, append(next.Checkpoints, pending)
		return adopt(tx, next, record.Folder, built)
	}, c.event(caller, "workspace", "committed", "digest", pending.Digest, "checkpoint", number))
	if err == nil {
		c.remount(caller)
	}
	return true, err
}
