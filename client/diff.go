package client

import (
	"context"
	"io"
	"os"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// Diff returns a task's file changes as a patch, which the caller closes.
// The daemon is done by then, so a slow reader holds up nothing.
func (c *Client) Diff(ctx context.Context, request api.DiffRequest) (api.DiffResult, *os.File, error) {
	var result api.DiffResult
	x, err := c.open(ctx, api.VerbDiff, request)
	if err != nil {
		return result, nil, err
	}
	var patches []*os.File
	err = x.await(&result, func(event *wire.Message) error {
		if event.Kind == api.EventPatch {
			patches = append(patches, event.Files...)
		} else {
			event.Close()
		}
		return nil
	})
	if err == nil && len(patches) != 1 {
		err = api.Errorf(api.KindInternal, "the daemon sent %d patches instead of one", len(patches))
	}
	if err == nil {
		_, err = patches[0].Seek(0, io.SeekStart) // the offset is its writer's
	}
	if err != nil {
		wire.CloseFiles(patches)
		return result, nil, err
	}
	return result, patches[0], nil
}
