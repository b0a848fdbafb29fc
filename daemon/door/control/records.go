package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"

	"github.com/runeward/runeward/client/api"
)

const maxMessages = 500

// Evidence returns a Citadel's sealed evidence file.
func (c *Caller) Evidence(ctx context.Context, id string) (json.RawMessage, error) {
	var file bytes.Buffer
	err := c.Daemon.StreamRecord(ctx, api.RecordRequest{Task: new(Ref(id)), Evidence: true}, &file)
	return file.Bytes(), err
}

// VerifyChronicle checks the whole stored chain. Its length tells of other tenants, so only an auditor gets that.
func (c *Caller) VerifyChronicle(ctx context.Context) (api.ChainCheck, error) {
	check, err := c.Daemon.VerifyChronicle(ctx)
	if !c.Admin && !c.Auditor {
		check.Events = 0
	}
	return check, err
}

// Messages returns a Citadel's conversation after an id. A limit of zero is all that is kept.
func (c *Caller) Messages(ctx context.Context, id string, after, limit int64) ([]api.ChatMessage, error) {
	if limit < 0 || limit > maxMessages {
		return nil, api.Errorf(api.KindRequest, "limit is %d", limit).WithFix("give 1 to %d", maxMessages)
	}
	messages := []api.ChatMessage{}
	request := api.ConversationRequest{Task: Ref(id), After: after, Limit: int(cmp.Or(limit, maxMessages))}
	err := c.Daemon.Conversation(ctx, request, func(more []api.ChatMessage) { messages = append(messages, more...) })
	return messages, err
}
