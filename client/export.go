package client

import (
	"context"

	"github.com/runeward/runeward/client/api"
)

// Export copies a task's workspace to a directory, all or nothing.
func (c *Client) Export(ctx context.Context, request api.ExportRequest) (api.Export, error) {
	return call[api.Export](ctx, c, api.VerbExport, request)
}
