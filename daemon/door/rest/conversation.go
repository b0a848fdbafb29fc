package rest

import (
	"cmp"

	"github.com/coder/websocket/wsjson"

	"github.com/runeward/runeward/client/api"
)

type messageRequest struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	RunID   string `json:"run_id,omitempty"`
}

func publishMessage(r *request, message messageRequest) (api.ChatMessage, error) {
	return r.caller.Daemon.PublishMessage(r.Context(), api.MessageRequest{
		Task: r.task(), Role: message.Role, Content: message.Content, RunID: message.RunID, Env: r.door.Plane.Env,
	})
}

type messageList struct {
	Messages []api.ChatMessage `json:"messages"`
}

func listMessages(r *request, _ none) (messageList, error) {
	after, badAfter := r.number("after_id")
	limit, badLimit := r.number("limit")
	if badLimit == nil && limit == 0 && r.query("limit") != "" {
		badLimit = api.Errorf(api.KindRequest, "limit is 0").WithFix("give at least 1")
	}
	if err := cmp.Or(badAfter, badLimit); err != nil {
		return messageList{}, err
	}
	messages, err := r.caller.Messages(r.Context(), r.PathValue("id"), after, limit)
	return messageList{messages}, err
}

func followConversation(r *request) error {
	socket, accepted := r.upgrade()
	if !accepted {
		return nil
	}
	ctx := socket.CloseRead(r.Context()) // which answers any data with 1008
	err := r.caller.Daemon.Conversation(ctx, api.ConversationRequest{Task: r.task(), Follow: true}, func(messages []api.ChatMessage) {
		for _, message := range messages {
			if wsjson.Write(ctx, socket, message) != nil {
				return
			}
		}
	})
	r.closeSocket(ctx, socket, err)
	return nil
}
