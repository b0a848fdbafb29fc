package rest

import (
	"context"
	"encoding/json"
	"io"
	"os/exec"
	"slices"
	"time"

	"github.com/coder/websocket"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
)

const (
	maxTerminalFrame = 1 << 20
	// lastOutput is how long a terminal is read after its shell, in case something else still holds it.
	lastOutput = time.Second
)

// terminal upgrades only once the shell runs, so that a refusal gets its own status.
func terminal(r *request) error {
	ctx, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	shell, err := r.caller.Daemon.Exec(ctx, shellOnTerminal(r))
	if err != nil {
		return err
	}
	var (
		socket  *websocket.Conn
		streams client.Streams
		shown   = make(chan struct{})
	)
	_, err = shell.Wait(client.Handlers{Started: func(_ api.Task, started client.Streams) {
		var accepted bool
		streams = started
		if socket, accepted = r.upgrade(); !accepted {
			hangUp()
			return
		}
		go func() {
			defer hangUp()
			typeFrames(ctx, socket, streams)
		}()
		go func() {
			defer close(shown)
			_, _ = io.Copy(binaryFrames{ctx, socket}, streams.Terminal) // a terminal ends with an error
		}()
	}})
	if !r.begun {
		return err
	}
	defer streams.Close()
	if socket != nil {
		_ = streams.Terminal.SetReadDeadline(time.Now().Add(lastOutput))
		<-shown
		r.closeSocket(ctx, socket, err)
	}
	return nil
}

func shellOnTerminal(r *request) api.ExecRequest {
	shell, err := exec.LookPath("/bin/bash")
	if err != nil {
		shell = "/bin/sh"
	}
	return api.ExecRequest{
		Task: r.task(), Argv: []string{shell}, Shell: true, Umask: 0o022, ReportLimit: 1,
		Env:   append(slices.Clip(r.door.Plane.Env), "TERM=xterm-256color"),
		Stdio: api.Stdio{Streams: [3]api.Stream{api.Terminal, api.Terminal, api.Terminal}, Rows: 24, Cols: 80},
	}
}

// typeFrames returns when the client has gone.
func typeFrames(ctx context.Context, socket *websocket.Conn, streams client.Streams) {
	socket.SetReadLimit(maxTerminalFrame)
	for {
		kind, frame, err := socket.Read(ctx)
		if err != nil {
			return
		}
		_ = streams.Send(inputOf(kind, frame)) // a shell that has ended still has output to show
	}
}

func inputOf(kind websocket.MessageType, frame []byte) api.TerminalInput {
	var order struct {
		Type string `json:"type"`
		Rows uint16 `json:"rows"`
		Cols uint16 `json:"cols"`
	}
	if kind == websocket.MessageText && json.Unmarshal(frame, &order) == nil && order.Type == "resize" {
		return api.TerminalInput{Size: &[4]uint16{order.Rows, order.Cols}}
	}
	return api.TerminalInput{Keys: frame}
}

type binaryFrames struct {
	ctx    context.Context
	socket *websocket.Conn
}

func (f binaryFrames) Write(output []byte) (int, error) {
	return len(output), f.socket.Write(f.ctx, websocket.MessageBinary, output)
}
