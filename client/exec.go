package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/terminal/master"
	"github.com/runeward/runeward/client/wire"
)

// Streams are the caller's ends of a command's descriptors; an unused one is nil.
// They support deadlines, and Close interrupts a pending read or write.
type Streams struct {
	Pipes    [3]*os.File // stdin, stdout, stderr
	Terminal *os.File    // the master side, or only its output if there is a Relay
	Relay    *wire.Conn  // takes the input of a recorded terminal
}

// Close closes every stream.
func (s Streams) Close() {
	wire.CloseFiles(s.Pipes[:])
	s.HangUp()
}

// HangUp closes the terminal.
func (s Streams) HangUp() {
	if _ = s.Terminal.Close(); s.Relay != nil {
		_ = s.Relay.Close()
	}
}

// Send types keys at the terminal, or resizes it.
func (s Streams) Send(input api.TerminalInput) error {
	if s.Relay != nil {
		return s.Relay.Send(api.MessageTerminal, input)
	}
	return master.Apply(s.Terminal, input)
}

// Handlers take over when the daemon has admitted a command.
type Handlers struct {
	// Started owns the streams. It must return without waiting for them to end.
	Started func(api.Task, Streams)
	// Unconfined runs the command of a request with NoSandbox, and returns its exit code.
	Unconfined func(api.Unconfined) int
	// Questions come before the command starts, and while it runs.
	Questions Questions
}

// Execution is a command that has been asked for.
type Execution struct {
	exchange *exchange
	request  api.ExecRequest
}

// Exec asks for a command and returns at once. The caller must call [Execution.Wait].
func (c *Client) Exec(ctx context.Context, request api.ExecRequest) (*Execution, error) {
	x, err := c.open(ctx, api.VerbExec, request)
	if err != nil {
		return nil, err
	}
	return &Execution{exchange: x, request: request}, nil
}

// Signal sends a signal to the process group of a started command.
func (e *Execution) Signal(signal syscall.Signal) error {
	return e.exchange.conn.Send(api.MessageSignal, int(signal))
}

// Wait returns when the command has ended. Its last output may still be in the streams.
func (e *Execution) Wait(handlers Handlers) (api.ExecResult, error) {
	var result api.ExecResult
	err := e.exchange.await(&result, func(event *wire.Message) error {
		defer event.Close()
		switch event.Kind {
		case api.EventStarted:
			return e.start(event, handlers)
		case api.EventUnconfined:
			return e.runUnconfined(event, handlers)
		}
		return handlers.Questions.hear(event)
	})
	return result, err
}

func (e *Execution) start(event *wire.Message, handlers Handlers) error {
	var started api.Started
	if err := event.Decode(&started); err != nil {
		return err
	}
	files := event.Files
	if started.Recorded && len(files) > 0 {
		files = files[:len(files)-1]
	}
	streams, err := adoptStreams(e.request.Stdio, files)
	if err == nil && len(files) < len(event.Files) {
		streams.Relay, err = wire.FromFile(event.Files[len(files)])
	}
	if err != nil {
		streams.Close()
		return err
	}
	handlers.Started(started.Task, streams)
	return nil
}

func (e *Execution) runUnconfined(event *wire.Message, handlers Handlers) error {
	if !e.request.Holes.NoSandbox {
		return errors.New("the daemon offered to run the command without the sandbox, which was not asked for")
	}
	var unconfined api.Unconfined
	if err := event.Decode(&unconfined); err != nil {
		return err
	}
	err := e.exchange.conn.Send(api.MessageExited, handlers.Unconfined(unconfined))
	if isHangUp(err) {
		return nil // the next read gives the daemon's reason, if it left one
	}
	return err
}

func adoptStreams(stdio api.Stdio, files []*os.File) (Streams, error) {
	var streams Streams
	var slots []**os.File
	for i, stream := range stdio.Streams {
		if stream == api.Pipe {
			slots = append(slots, &streams.Pipes[i])
		}
	}
	if slices.Contains(stdio.Streams[:], api.Terminal) {
		slots = append(slots, &streams.Terminal)
	}
	if len(files) != len(slots) {
		return Streams{}, fmt.Errorf("the daemon sent %d streams for a command that has %d", len(files), len(slots))
	}
	for i, slot := range slots {
		var err error
		if *slot, err = wire.Pollable(files[i], "command stream"); err != nil {
			streams.Close()
			return Streams{}, fmt.Errorf("adopt the command's streams: %w", err)
		}
	}
	return streams, nil
}
