package socket

import (
	"context"
	"os"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/service/citadel"
)

// call is one connection's verb. It is the [citadel.Attachment] of an exec.
type call struct {
	service *citadel.Service
	conn    *wire.Conn
	caller  citadel.Caller
	verb    string
	began   time.Time
	signals chan int
	exited  chan int
}

// receiveRequest reads the request, and what may precede it: a signer, then for whom a door speaks.
func (c *call) receiveRequest(acting *api.Acting) (*wire.Message, error) {
	message, err := c.conn.Receive()
	for _, preface := range []struct {
		kind string
		into any
	}{{api.MessageSigner, &c.caller.Signer}, {api.MessageActing, acting}} {
		if err != nil || message.Kind != preface.kind {
			continue
		}
		message.Close()
		if err := message.Decode(preface.into); err != nil {
			return nil, err
		}
		message, err = c.conn.Receive()
	}
	return message, err
}

// listen reads what follows the request, until either side closes the connection.
func (c *call) listen(hangUp func()) {
	defer hangUp()
	for {
		message, err := c.conn.Receive()
		if err != nil {
			return
		}
		message.Close()
		var number int
		if message.Decode(&number) != nil {
			continue
		}
		// Dropping what nobody waits for keeps a hang-up from going unseen.
		select {
		case map[string]chan int{api.MessageSignal: c.signals, api.MessageExited: c.exited}[message.Kind] <- number:
		default:
		}
	}
}

// send hangs up on a caller that has stopped reading, which must not hold a task's lock for ever.
func (c *call) send(kind string, body any, files ...*os.File) error {
	_ = c.conn.SetSendDeadline(time.Now().Add(patience))
	err := c.conn.Send(kind, body, files...)
	if err != nil {
		_ = c.conn.Close()
	}
	return err
}

func (c *call) emit(kind string, body any) { _ = c.send(kind, body) }

func (c *call) Started(started api.Started, streams []*os.File) error {
	return c.send(api.EventStarted, started, streams...)
}

func (c *call) Signals() <-chan int { return c.signals }

func (c *call) RunUnconfined(ctx context.Context, where api.Unconfined) (int, error) {
	if err := c.send(api.EventUnconfined, where); err != nil {
		return 0, err
	}
	select {
	case code := <-c.exited:
		return code, nil
	case <-c.caller.Context.Done():
		return 0, c.caller.Context.Err()
	case <-ctx.Done():
		return 0, api.Errorf(api.KindEnvironment, "the daemon stopped while the command ran; the task's work is kept")
	}
}
