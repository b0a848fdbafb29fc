package wire

import (
	"errors"
	"io"
	"os"
	"sync"

	"github.com/runeward/runeward/client/api"
)

// An exchange is a request, any number of events, then one of these.
const (
	kindResult = "result"
	kindError  = "error"
)

// Reply ends an exchange with err, or else with result and files.
func (c *Conn) Reply(result any, err error, files ...*os.File) error {
	if err != nil {
		return c.Send(kindError, api.AsError(err))
	}
	return c.Send(kindResult, result, files...)
}

// Await reads until the exchange ends, and decodes its result unless result
// is nil. It hands each event, with its files, to onEvent; a nil onEvent drops
// them. The peer's error is an *api.Error; a hang-up is io.ErrUnexpectedEOF.
func (c *Conn) Await(result any, onEvent func(*Message) error) ([]*os.File, error) {
	for {
		message, err := c.Receive()
		if errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, err
		}
		switch {
		case message.Kind == kindResult || message.Kind == kindError:
			if err := decodeEnd(message, result); err != nil {
				message.Close()
				return nil, err
			}
			return message.Files, nil
		case onEvent == nil:
			message.Close()
		default:
			if err := onEvent(message); err != nil {
				return nil, err
			}
		}
	}
}

func decodeEnd(message *Message, result any) error {
	if message.Kind == kindError {
		failure := &api.Error{}
		if err := message.Decode(failure); err != nil {
			return err
		}
		return failure
	}
	if result == nil {
		return nil
	}
	return message.Decode(result)
}

// Open starts an exchange on a socket of its own, which the peer's
// [Conn.Serve] answers. Exchanges therefore never wait for one another, and
// closing the returned Conn cancels just this one.
func (c *Conn) Open(kind string, request any, files ...*os.File) (*Conn, error) {
	exchange, far, err := Pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	if err := c.Send(kind, request, append([]*os.File{far}, files...)...); err != nil {
		return nil, errors.Join(err, exchange.Close())
	}
	return exchange, nil
}

// Call runs an exchange that has no events and no files in its result.
func (c *Conn) Call(kind string, request, result any, files ...*os.File) error {
	exchange, err := c.Open(kind, request, files...)
	if err != nil {
		return err
	}
	defer exchange.Close()
	returned, err := exchange.Await(result, nil)
	CloseFiles(returned)
	return err
}

// Handler answers one exchange. It owns the request's files; the files that
// it returns are sent with the result and then closed.
type Handler func(exchange *Conn, request *Message) (result any, files []*os.File, err error)

// Handle makes a Handler of a function that takes a decoded request and no files.
func Handle[Request, Result any](answer func(*Conn, Request) (Result, error)) Handler {
	return func(exchange *Conn, message *Message) (any, []*os.File, error) {
		message.Close()
		var request Request
		if err := message.Decode(&request); err != nil {
			return nil, nil, err
		}
		result, err := answer(exchange, request)
		return result, nil, err
	}
}

// Serve answers each exchange that the peer opens, in a goroutine of its own,
// and returns as soon as the peer hangs up. Call the returned function to
// wait for handlers that are still at work.
func (c *Conn) Serve(handlers map[string]Handler) (wait func(), err error) {
	var running sync.WaitGroup
	for {
		request, err := c.Receive()
		if errors.Is(err, io.EOF) {
			return running.Wait, nil
		}
		if err != nil {
			return running.Wait, err
		}
		if len(request.Files) == 0 {
			return running.Wait, errors.New("request without a socket for its answer")
		}
		running.Go(func() { answer(request, handlers[request.Kind]) })
	}
}

func answer(request *Message, handler Handler) {
	exchange, err := FromFile(request.Files[0])
	request.Files = request.Files[1:]
	if err != nil {
		request.Close()
		return
	}
	defer exchange.Close()
	if handler == nil {
		request.Close()
		_ = exchange.Reply(nil, api.Errorf(api.KindRequest, "unknown request %q", request.Kind))
		return
	}
	result, files, err := handler(exchange, request)
	defer CloseFiles(files)
	_ = exchange.Reply(result, err, files...) // a peer that has left needs no answer
}
