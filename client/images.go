package client

import (
	"context"

	"github.com/runeward/runeward/client/api"
)

// Images makes any change that the request asks for, and returns the caller's cached images.
func (c *Client) Images(ctx context.Context, request api.ImagesRequest) ([]api.Image, error) {
	return call[[]api.Image](ctx, c, api.VerbImages, request)
}
