package api

import "time"

// Verbs on what an agent's harness publishes of its conversation.
const (
	VerbPublishMessage = "publish-message" // MessageRequest → ChatMessage
	VerbConversation   = "conversation"    // ConversationRequest → nothing
)

// EventMessages carries the next [ChatMessage]s of a [VerbConversation], as a list.
const EventMessages = "messages"

// Bounds of a conversation.
const (
	MaxMessageBytes = 64 << 10
	KeptMessages    = 500
)

// ChatMessage is one message, scrubbed.
type ChatMessage struct {
	ID        int64     `json:"id"`
	Sandbox   string    `json:"sandbox"`
	Role      string    `json:"role"`
	Author    string    `json:"author"`
	Content   string    `json:"content"`
	RunID     string    `json:"run_id,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	Redacted  bool      `json:"redacted,omitempty"`
}

// MessageRequest adds a message.
type MessageRequest struct {
	Task                 TaskRef
	Role, Content, RunID string
	Env                  []string // lets the Charter's secrets be read, to mask them
}

// ConversationRequest reads the messages after an id, and with Follow each later one.
type ConversationRequest struct {
	Task   TaskRef
	After  int64
	Limit  int // zero is all that are kept
	Follow bool
}
