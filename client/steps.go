package client

import (
	"context"

	"github.com/runeward/runeward/client/api"
)

// Steps lists a task's steps, oldest first.
func (c *Client) Steps(ctx context.Context, task api.TaskRef) ([]api.Step, error) {
	return call[[]api.Step](ctx, c, api.VerbSteps, task)
}

// SaveStep keeps a task's copy, as it is, as a step.
func (c *Client) SaveStep(ctx context.Context, request api.SaveStepRequest) (api.Step, error) {
	return call[api.Step](ctx, c, api.VerbSaveStep, request)
}

// Rewind returns a task's copy to a step.
func (c *Client) Rewind(ctx context.Context, request api.RewindRequest) (api.RewindResult, error) {
	return call[api.RewindResult](ctx, c, api.VerbRewind, request)
}

// Fork makes a task with another's copy.
func (c *Client) Fork(ctx context.Context, request api.ForkRequest) (api.ForkResult, error) {
	return call[api.ForkResult](ctx, c, api.VerbFork, request)
}
