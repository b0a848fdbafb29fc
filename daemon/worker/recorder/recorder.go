// Package recorder stands between a recorded terminal and its client, in the owner's proxy worker.
//
// Output is in the recording before the client can see it. Keys are passed on and never recorded.
package recorder

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/terminal/cast"
	"github.com/runeward/runeward/client/terminal/master"
	"github.com/runeward/runeward/client/wire"
)

const (
	// CallRecord carries an [api.Stdio] and the terminal's master, the cast, a pipe to the
	// client and a link from it. It ends after MessageEnded, in an error if the cast is incomplete.
	CallRecord = "record"
	// MessageEnded says that the command has ended.
	MessageEnded = "ended"

	maxCastBytes = 64 << 20
	// lastWords is how long a terminal is still read that another command holds open.
	lastWords = 5 * time.Second
	// roomyPipe takes all that a terminal can hold, so that a client which has stalled delays no end.
	roomyPipe = 1 << 20
)

// Handlers serves [CallRecord].
func Handlers() map[string]wire.Handler { return map[string]wire.Handler{CallRecord: record} }

func record(daemon *wire.Conn, message *wire.Message) (any, []*os.File, error) {
	defer message.Close()
	var stdio api.Stdio
	if err := message.Decode(&stdio); err != nil || len(message.Files) != 4 {
		return nil, nil, errors.Join(err, errors.New("want a terminal, a cast, a pipe and a link"))
	}
	terminal, err := wire.Pollable(message.Files[0], "terminal")
	if err != nil {
		return nil, nil, err
	}
	defer terminal.Close()
	_ = message.Files[0].Close() // or closing ours would not hang up
	screen, err := wire.Pollable(message.Files[2], "screen")
	if err != nil {
		return nil, nil, err
	}
	defer screen.Close()
	keyboard, err := wire.FromFile(message.Files[3])
	if err != nil {
		return nil, nil, err
	}
	defer keyboard.Close()

	recording := cast.NewWriter(message.Files[1], stdio.Rows, stdio.Cols, maxCastBytes)
	go relayInput(keyboard, terminal, recording)
	var ending sync.WaitGroup
	ending.Go(func() { awaitEnd(daemon, terminal, screen) })
	relayOutput(terminal, screen, recording)
	ending.Wait() // a command that has only closed its descriptors must not be hung up on
	return nil, nil, recording.Finish()
}

// relayOutput hangs the terminal up if the client no longer reads.
func relayOutput(terminal, screen *os.File, recording *cast.Writer) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := terminal.Read(buffer)
		if err != nil {
			return
		}
		recording.Output(buffer[:n])
		if _, err := screen.Write(buffer[:n]); err != nil {
			_ = terminal.Close()
			return
		}
	}
}

// relayInput hangs the terminal up when the client does.
func relayInput(keyboard *wire.Conn, terminal *os.File, recording *cast.Writer) {
	defer terminal.Close()
	for {
		message, err := keyboard.Receive()
		if err != nil {
			return
		}
		message.Close()
		var input api.TerminalInput
		if message.Decode(&input) != nil {
			continue
		}
		if input.Size != nil && !input.Nudge {
			recording.Resize(input.Size[0], input.Size[1])
		}
		_ = master.Apply(terminal, input) // the last output of a command that has gone is still to be read
	}
}

func awaitEnd(daemon *wire.Conn, terminal, screen *os.File) {
	_, _ = daemon.Receive()
	if raw, err := screen.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, roomyPipe) })
	}
	deadline := time.Now().Add(lastWords)
	_, _ = terminal.SetDeadline(deadline), screen.SetDeadline(deadline)
}
