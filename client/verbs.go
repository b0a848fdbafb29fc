package client

import (
	"context"

	"github.com/runeward/runeward/client/api"
)

// Version describes the daemon.
func (c *Client) Version(ctx context.Context) (api.VersionInfo, error) {
	return call[api.VersionInfo](ctx, c, api.VerbVersion, nil)
}

// Doctor checks that the host can run commands.
func (c *Client) Doctor(ctx context.Context, request api.DoctorRequest) (api.Readiness, error) {
	return call[api.Readiness](ctx, c, api.VerbDoctor, request)
}

// Isolation lists the host's protections.
func (c *Client) Isolation(ctx context.Context, request api.IsolationRequest) (api.Isolation, error) {
	return call[api.Isolation](ctx, c, api.VerbIsolation, request)
}

// GC deletes expired discards and unused layers.
func (c *Client) GC(ctx context.Context, request api.GCRequest) (api.GCResult, error) {
	return call[api.GCResult](ctx, c, api.VerbGC, request)
}

// New makes a task.
func (c *Client) New(ctx context.Context, request api.NewRequest) (api.NewResult, error) {
	return call[api.NewResult](ctx, c, api.VerbNew, request)
}

// Tasks lists tasks.
func (c *Client) Tasks(ctx context.Context, request api.TasksRequest) ([]api.Task, error) {
	return call[[]api.Task](ctx, c, api.VerbTasks, request)
}

// Path makes a task's copy reachable and returns the task with Path set.
func (c *Client) Path(ctx context.Context, task api.TaskRef) (api.Task, error) {
	return call[api.Task](ctx, c, api.VerbPath, task)
}

// Stop ends a task's processes and keeps its disk.
func (c *Client) Stop(ctx context.Context, task api.TaskRef) (api.Task, error) {
	return call[api.Task](ctx, c, api.VerbStop, task)
}

// Remove sets a whole task aside.
func (c *Client) Remove(ctx context.Context, task api.TaskRef) (api.Discard, error) {
	return call[api.Discard](ctx, c, api.VerbRemove, api.RemoveRequest{Task: task})
}

// Status returns a task's changes.
func (c *Client) Status(ctx context.Context, request api.StatusRequest) (api.Status, error) {
	return call[api.Status](ctx, c, api.VerbStatus, request)
}

// Commit writes a task's changes to its folder. One that policy holds is no error; see the result's Held.
func (c *Client) Commit(ctx context.Context, request api.CommitRequest) (api.CommitResult, error) {
	return call[api.CommitResult](ctx, c, api.VerbCommit, request)
}

// Undo takes back a task's newest commit.
func (c *Client) Undo(ctx context.Context, task api.TaskRef) (api.UndoResult, error) {
	return call[api.UndoResult](ctx, c, api.VerbUndo, task)
}

// Sync brings the folder's changes into a task's copy.
func (c *Client) Sync(ctx context.Context, request api.SyncRequest) (api.SyncResult, error) {
	return call[api.SyncResult](ctx, c, api.VerbSync, request)
}

// Rollback sets a task's changes aside.
func (c *Client) Rollback(ctx context.Context, task api.TaskRef) (api.Discard, error) {
	return call[api.Discard](ctx, c, api.VerbRollback, task)
}

// Restore brings back what Rollback or Remove last set aside.
func (c *Client) Restore(ctx context.Context, task api.TaskRef) (api.RestoreResult, error) {
	return call[api.RestoreResult](ctx, c, api.VerbRestore, task)
}

// Discards lists what Restore can bring back.
func (c *Client) Discards(ctx context.Context) ([]api.Discard, error) {
	return call[[]api.Discard](ctx, c, api.VerbDiscards, nil)
}

// Trust lets this exact content of a project's Charter widen the defaults.
func (c *Client) Trust(ctx context.Context, charter api.CharterFile) error {
	_, err := call[any](ctx, c, api.VerbTrust, charter)
	return err
}

// Rules lists the connections that the caller has allowed.
func (c *Client) Rules(ctx context.Context) ([]api.Rule, error) {
	return call[[]api.Rule](ctx, c, api.VerbRules, nil)
}

// AllowHost previews or saves a rule.
func (c *Client) AllowHost(ctx context.Context, request api.AllowHostRequest) (api.AllowHostResult, error) {
	return call[api.AllowHostResult](ctx, c, api.VerbAllowHost, request)
}

// ForgetRule deletes a rule and returns it.
func (c *Client) ForgetRule(ctx context.Context, id string) (api.Rule, error) {
	return call[api.Rule](ctx, c, api.VerbForgetRule, id)
}
