package client

import (
	"context"

	"github.com/runeward/runeward/client/api"
)

// Turn starts a command as a session's next turn, or as a new session.
func (c *Client) Turn(ctx context.Context, request api.TurnRequest) (api.Session, error) {
	return call[api.Session](ctx, c, api.VerbTurn, request)
}

// FindSessions selects among all that the caller reaches.
func (c *Client) FindSessions(ctx context.Context, query api.SessionQuery) ([]api.Session, error) {
	return call[[]api.Session](ctx, c, api.VerbFindSessions, query)
}

// Transcript returns what a session has stored so far.
func (c *Client) Transcript(ctx context.Context, request api.AttachRequest) (api.Transcript, error) {
	return call[api.Transcript](ctx, c, api.VerbTranscript, request)
}
