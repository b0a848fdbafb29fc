package client

import (
	"context"

	"github.com/runeward/runeward/client/api"
)

// Call makes one governed call. A refusal is in the result, and is no error.
func (c *Client) Call(ctx context.Context, request api.CallRequest) (api.CallResult, error) {
	return call[api.CallResult](ctx, c, api.VerbCall, request)
}

// ReportUsage adds to a task's usage, and returns the totals.
func (c *Client) ReportUsage(ctx context.Context, report api.UsageReport) (api.Usage, error) {
	return call[api.Usage](ctx, c, api.VerbUsage, report)
}

// Counts returns what metrics are made of.
func (c *Client) Counts(ctx context.Context) (api.Counts, error) {
	return call[api.Counts](ctx, c, api.VerbCounts, struct{}{})
}
