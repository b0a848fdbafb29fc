package rest

import (
	"context"
	"strings"

	"github.com/coder/websocket"

	"github.com/runeward/runeward/daemon/door/control"
)

// maxCloseReason is what a close frame holds.
const maxCloseReason = 123

// upgrade has answered the request, whether or not it accepts.
func (r *request) upgrade() (_ *websocket.Conn, accepted bool) {
	r.begun = true
	socket, err := websocket.Accept(r.response, r.Request, nil)
	return socket, err == nil
}

// closeSocket tells a client that is still there why its stream has ended.
func (r *request) closeSocket(ctx context.Context, socket *websocket.Conn, err error) {
	status, reason := websocket.StatusNormalClosure, ""
	if err != nil && ctx.Err() == nil {
		status, reason = websocket.StatusInternalError, control.FailureOf(err, r.id).Error
	}
	_ = socket.Close(status, strings.ToValidUTF8(reason[:min(len(reason), maxCloseReason)], ""))
}
