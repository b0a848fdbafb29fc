package client

import (
	"context"
	"io"

	"github.com/runeward/runeward/client/api"
)

// Export copies a task's workspace to a directory, all or nothing.
func (c *Client) Export(ctx context.Context, request api.ExportRequest) (api.Export, error) {
	return call[api.Export](ctx, c, api.VerbExport, request)
}

// StreamWorkspace writes a task's workspace as a tar. The task is locked meanwhile, so the daemon hangs up on a stalled writer.
func (c *Client) StreamWorkspace(ctx context.Context, task api.TaskRef, to io.Writer) error {
	return c.download(ctx, api.VerbWorkspace, task, to)
}
