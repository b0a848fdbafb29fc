package client

import (
	"context"

	"github.com/runeward/runeward/client/api"
)

// Launch makes a Citadel from a Charter.
func (c *Client) Launch(ctx context.Context, request api.LaunchRequest) (api.Citadel, error) {
	return call[api.Citadel](ctx, c, api.VerbLaunch, request)
}

// ForkCitadel copies a workspace into a new Citadel.
func (c *Client) ForkCitadel(ctx context.Context, request api.ForkCitadelRequest) (api.Citadel, error) {
	return call[api.Citadel](ctx, c, api.VerbForkCitadel, request)
}

// Citadels lists all that the caller reaches.
func (c *Client) Citadels(ctx context.Context) ([]api.Citadel, error) {
	return call[[]api.Citadel](ctx, c, api.VerbCitadels, nil)
}

// Citadel describes one, without waking it.
func (c *Client) Citadel(ctx context.Context, request api.SandboxRequest) (api.CitadelStatus, error) {
	return call[api.CitadelStatus](ctx, c, api.VerbCitadel, request)
}

// Kill ends a Citadel's commands and removes it.
func (c *Client) Kill(ctx context.Context, task api.TaskRef) error {
	_, err := call[struct{}](ctx, c, api.VerbKill, task)
	return err
}

// Sleep ends a persistent Citadel's processes, and reports whether it was awake.
func (c *Client) Sleep(ctx context.Context, task api.TaskRef) (bool, error) {
	return call[bool](ctx, c, api.VerbSleep, task)
}

// Wake starts a Citadel's sandbox.
func (c *Client) Wake(ctx context.Context, request api.SandboxRequest) error {
	_, err := call[struct{}](ctx, c, api.VerbWake, request)
	return err
}

// Runs returns the run with an id, or with none all that the caller reaches.
func (c *Client) Runs(ctx context.Context, id string) ([]api.CitadelRun, error) {
	return call[[]api.CitadelRun](ctx, c, api.VerbRuns, id)
}

// Snapshot stores a copy of a workspace.
func (c *Client) Snapshot(ctx context.Context, request api.SnapshotRequest) (api.Snapshot, error) {
	return call[api.Snapshot](ctx, c, api.VerbSnapshot, request)
}

// Snapshots lists all that the caller reaches.
func (c *Client) Snapshots(ctx context.Context) ([]api.Snapshot, error) {
	return call[[]api.Snapshot](ctx, c, api.VerbSnapshots, nil)
}

// RestoreSnapshot makes a Citadel from a snapshot.
func (c *Client) RestoreSnapshot(ctx context.Context, request api.RestoreSnapshotRequest) (api.Citadel, error) {
	return call[api.Citadel](ctx, c, api.VerbRestoreSnapshot, request)
}

// RemoveSnapshot lets a snapshot go.
func (c *Client) RemoveSnapshot(ctx context.Context, id string) (api.Snapshot, error) {
	return call[api.Snapshot](ctx, c, api.VerbRemoveSnapshot, id)
}
