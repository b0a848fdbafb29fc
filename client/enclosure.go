package client

import (
	"context"

	"github.com/runeward/runeward/client/api"
)

// Enclosure describes the isolation that a task's commands get.
func (c *Client) Enclosure(ctx context.Context, request api.SandboxRequest) (api.Enclosure, error) {
	return call[api.Enclosure](ctx, c, api.VerbEnclosure, request)
}

// Capabilities lists which of python, node and browser a task's sandbox has.
func (c *Client) Capabilities(ctx context.Context, request api.SandboxRequest) ([]string, error) {
	return call[[]string](ctx, c, api.VerbCapabilities, request)
}
