package citadel

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/store"
)

// messagesAtOnce keeps an event of the largest messages within a frame.
const messagesAtOnce = 16

// conversation tells followers that there is more to read, or that the task has gone.
type conversation struct {
	mu      sync.Mutex
	changed chan struct{}
}

func (c *conversation) next() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.changed
}

func (c *conversation) announce() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// scrubber returns what masks the task's secrets in text that is stored beside the Chronicle.
func (c *citadel) scrubber(caller Caller, env []string) (func(string) string, error) {
	s := c.service
	if len(env) > 0 && (c.regime.Load() == nil || len(c.fetched.secrets()) == 0) {
		// This reads the secrets again after a sleep. One that cannot be read has reached no sandbox since.
		_, _ = s.inspection(caller, api.SandboxRequest{Task: api.TaskRef{Name: c.id}, Env: env})
	}
	under := c.regime.Load()
	if under == nil {
		layers, err := s.readLayers(caller, c.account, c.record())
		if err != nil {
			return nil, err
		}
		under = newRegime(layers, c.record().Charter != nil)
	}
	return func(text string) string { return validText(under.Scrub(text, c.fetched.secrets())) }, nil
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// PublishMessage adds to a task's conversation, and wakes nothing.
func (s *Service) PublishMessage(caller Caller, request api.MessageRequest) (api.ChatMessage, error) {
	caller, c, err := s.reach(caller, request.Task)
	switch {
	case err != nil:
	case !slices.Contains([]string{"user", "assistant", "tool", "system"}, request.Role):
		err = api.Errorf(api.KindRequest, "%.40q is no role", request.Role).WithFix("choose from user, assistant, tool and system")
	case strings.TrimSpace(request.Content) == "":
		err = api.Errorf(api.KindRequest, "the message's content is empty")
	case len(request.Content) > api.MaxMessageBytes:
		err = api.Errorf(api.KindRequest, "a message may be at most %d KiB", api.MaxMessageBytes>>10).WithFix("send it in parts")
	default:
		err = checkText("a run's id", request.RunID)
	}
	if err != nil {
		return api.ChatMessage{}, err
	}
	scrub, err := c.scrubber(caller, request.Env)
	if err != nil {
		return api.ChatMessage{}, err
	}
	message := api.ChatMessage{
		Sandbox: c.id, Role: request.Role, Author: caller.actor(), Content: scrub(request.Content),
		RunID: cmp.Or(request.RunID, c.runID()), CreatedAt: time.Now(),
	}
	message.Redacted = message.Content != request.Content
	defer c.conversation.announce()
	err = s.transact(func(tx *bbolt.Tx) error {
		return store.Messages.Append(tx, c.account.uid, c.id+" ", api.KeptMessages, func(id int64) api.ChatMessage {
			message.ID = id
			return message
		})
	})
	return message, err
}

// Conversation sends a task's messages, oldest first. Following ends when the task is removed.
// A limit takes the first after an id, or with none the latest.
func (s *Service) Conversation(caller Caller, request api.ConversationRequest) (struct{}, error) {
	caller, c, err := s.reach(caller, request.Task)
	if err != nil {
		return struct{}{}, err
	}
	if request.After < 0 || request.Limit < 0 || request.Limit > api.KeptMessages {
		return struct{}{}, api.Errorf(api.KindRequest, "after_id cannot be negative, and limit is from 1 to %d", api.KeptMessages)
	}
	for after, limit := request.After, request.Limit; ; limit = 0 {
		changed := c.conversation.next() // before the read, so that nothing is stored unseen in between
		messages, err := c.messages(after, limit)
		for some := range slices.Chunk(messages, messagesAtOnce) {
			caller.Emit(api.EventMessages, some)
			after = some[len(some)-1].ID
		}
		if err != nil || !request.Follow || c.removed() {
			return struct{}{}, err
		}
		select {
		case <-changed:
		case <-s.stopping.Done():
			return struct{}{}, api.Errorf(api.KindCapacity, "the daemon is stopping")
		case <-caller.Context.Done():
			return struct{}{}, context.Cause(caller.Context)
		}
	}
}

func (c *citadel) messages(after int64, limit int) (found []api.ChatMessage, err error) {
	err = store.Messages.Each(c.service.Store, c.account.uid, c.id+" ", store.Position(after), func(message api.ChatMessage) bool {
		if message.ID > after {
			found = append(found, message)
		}
		return after == 0 || limit == 0 || len(found) < limit
	})
	if limit > 0 {
		found = found[max(len(found)-limit, 0):]
	}
	return found, err
}
