package client

import (
	"context"

	"github.com/runeward/runeward/client/api"
)

// Policy describes the change rules that apply in a directory, or switches the built-in ones.
func (c *Client) Policy(ctx context.Context, request api.PolicyRequest) (api.Policy, error) {
	return call[api.Policy](ctx, c, api.VerbPolicy, request)
}

// AllowChange previews or saves a rule for a path or a kind of file.
func (c *Client) AllowChange(ctx context.Context, request api.AllowChangeRequest) (api.AllowResult, error) {
	return call[api.AllowResult](ctx, c, api.VerbAllowChange, request)
}
