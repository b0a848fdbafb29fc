package client

import (
	"context"

	"github.com/runeward/runeward/client/api"
)

// Home lists what a task has written in its home.
func (c *Client) Home(ctx context.Context, request api.HomeRequest) (api.Home, error) {
	return call[api.Home](ctx, c, api.VerbHome, request)
}

// HomeDiff returns those changes as a patch.
func (c *Client) HomeDiff(ctx context.Context, request api.HomeRequest) (api.HomeDiff, error) {
	return call[api.HomeDiff](ctx, c, api.VerbHomeDiff, request)
}

// HomeApply writes them to the real home, all or nothing.
func (c *Client) HomeApply(ctx context.Context, request api.HomeRequest) (api.HomeResult, error) {
	return call[api.HomeResult](ctx, c, api.VerbHomeApply, request)
}

// HomeUndo takes back the last HomeApply.
func (c *Client) HomeUndo(ctx context.Context, request api.HomeRequest) (api.HomeResult, error) {
	return call[api.HomeResult](ctx, c, api.VerbHomeUndo, request)
}

// HomeDiscard sets changes in a task's home aside.
func (c *Client) HomeDiscard(ctx context.Context, request api.HomeRequest) (api.HomeResult, error) {
	return call[api.HomeResult](ctx, c, api.VerbHomeDiscard, request)
}

// HomeRestore brings back what HomeDiscard last set aside.
func (c *Client) HomeRestore(ctx context.Context, request api.HomeRequest) (api.HomeResult, error) {
	return call[api.HomeResult](ctx, c, api.VerbHomeRestore, request)
}

// Reveals lists the directories that the caller shows to tasks.
func (c *Client) Reveals(ctx context.Context, request api.RevealRequest) ([]api.Reveal, error) {
	return call[[]api.Reveal](ctx, c, api.VerbReveals, request)
}

// AddReveal shows a directory, read-only, to a folder's tasks or to all.
func (c *Client) AddReveal(ctx context.Context, request api.RevealRequest) (api.Reveal, error) {
	return call[api.Reveal](ctx, c, api.VerbAddReveal, request)
}

// RemoveReveal hides one again.
func (c *Client) RemoveReveal(ctx context.Context, request api.RevealRequest) (api.Reveal, error) {
	return call[api.Reveal](ctx, c, api.VerbRemoveReveal, request)
}
