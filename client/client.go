// Package client is the Go library for a Runeward daemon.
//
// It holds no policy logic: every verdict is the daemon's. Each call uses a
// connection of its own, and cancelling its context hangs up. A failure is an
// [*api.Error] with a cause and a fix, or the cause of the cancellation.
package client

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"syscall"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// maxReply leaves room for a million changed paths or a long Chronicle.
const maxReply = 1 << 30

// Client talks to one daemon. The zero value uses the installed one.
type Client struct {
	Socket string
	// Remote, if set, takes the calls on Citadels and sessions to a REST door instead.
	Remote *api.Remote
	// Signer, if set, gives the public key by which the daemon must find every Charter signed, or nil.
	Signer func() (ed25519.PublicKey, error)
	// Acting, if set, says for whom a door makes each call.
	Acting *api.Acting
	// OnNotice and OnProgress, if set, run on the goroutine of the call.
	OnNotice   func(text string)
	OnProgress func(api.Progress)
}

// exchange is one request that awaits its result.
type exchange struct {
	client  *Client
	ctx     context.Context
	conn    *wire.Conn
	release func() bool
}

func (c *Client) socket() string { return cmp.Or(c.Socket, api.DefaultSocket) }

func (c *Client) open(ctx context.Context, verb string, request any) (*exchange, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	signer, err := c.signer()
	if err != nil {
		return nil, err
	}
	conn, err := c.dial()
	if err != nil {
		return nil, err
	}
	conn.SetLimit(maxReply)
	x := &exchange{client: c, ctx: ctx, conn: conn}
	x.release = context.AfterFunc(ctx, func() { conn.Close() })

	// A daemon that refuses a caller may hang up before it reads; its reason is still there to be read.
	if err := x.send(signer, verb, request); err != nil && !isHangUp(err) {
		x.close()
		return nil, x.explain(err)
	}
	return x, nil
}

func (c *Client) signer() (ed25519.PublicKey, error) {
	if c.Signer == nil {
		return nil, nil
	}
	return c.Signer()
}

func (x *exchange) send(signer ed25519.PublicKey, verb string, request any) error {
	if signer != nil {
		if err := x.conn.Preface(api.MessageSigner, signer); err != nil {
			return err
		}
	}
	if acting := x.client.Acting; acting != nil {
		if err := x.conn.Preface(api.MessageActing, acting); err != nil {
			return err
		}
	}
	return x.conn.Send(verb, request)
}

func (x *exchange) close() {
	x.release()
	x.conn.Close()
}

// await ends the exchange. Events other than notices and progress go to onEvent.
func (x *exchange) await(result any, onEvent func(*wire.Message) error) error {
	defer x.close()
	files, err := x.conn.Await(result, func(event *wire.Message) error {
		switch {
		case event.Kind == api.EventNotice:
			return deliver(event, x.client.OnNotice)
		case event.Kind == api.EventProgress:
			return deliver(event, x.client.OnProgress)
		case onEvent != nil:
			return onEvent(event)
		}
		event.Close()
		return nil
	})
	wire.CloseFiles(files)
	return x.explain(err)
}

func deliver[Body any](event *wire.Message, listener func(Body)) error {
	event.Close()
	var body Body
	if err := event.Decode(&body); err != nil {
		return err
	}
	if listener != nil {
		listener(body)
	}
	return nil
}

func call[Result any](ctx context.Context, c *Client, verb string, request any) (Result, error) {
	var result Result
	x, err := c.open(ctx, verb, request)
	if err == nil {
		err = x.await(&result, nil)
	}
	return result, err
}

func isHangUp(err error) bool {
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}

func (x *exchange) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case x.ctx.Err() != nil:
		return context.Cause(x.ctx)
	case isHangUp(err):
		return api.Errorf(api.KindEnvironment, "the daemon at %s went away before it answered", x.client.socket()).
			WithFix("`journalctl -u runeward` says why; tasks keep their work, so check `runeward status` once it is back")
	}
	return api.AsError(err)
}

func explainDial(socket string, err error) *api.Error {
	const start = "sudo systemctl start runeward"
	switch {
	case errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ENOTDIR):
		return api.Errorf(api.KindEnvironment, "no daemon at %s", socket).WithFix(start)
	case errors.Is(err, syscall.ECONNREFUSED):
		return api.Errorf(api.KindEnvironment, "no daemon at %s: the socket is stale, nothing listens on it", socket).WithFix(start)
	case errors.Is(err, syscall.EACCES), errors.Is(err, syscall.EPERM):
		return api.Errorf(api.KindPermission, "no permission to use the daemon at %s: it admits the group runeward", socket).
			WithFix("sudo usermod -aG runeward \"$USER\", then log in again")
	}
	return api.Errorf(api.KindEnvironment, "cannot reach a daemon: %v", err).
		WithFix("check --socket and RUNEWARD_SOCKET; a socket's path has at most 107 bytes")
}
