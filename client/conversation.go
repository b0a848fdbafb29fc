package client

import (
	"context"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// PublishMessage adds to a task's conversation.
func (c *Client) PublishMessage(ctx context.Context, request api.MessageRequest) (api.ChatMessage, error) {
	return call[api.ChatMessage](ctx, c, api.VerbPublishMessage, request)
}

// Conversation visits a task's messages, oldest first.
func (c *Client) Conversation(ctx context.Context, request api.ConversationRequest, visit func([]api.ChatMessage)) error {
	x, err := c.open(ctx, api.VerbConversation, request)
	if err != nil {
		return err
	}
	return x.await(&struct{}{}, func(event *wire.Message) error { return deliver(event, visit) })
}
