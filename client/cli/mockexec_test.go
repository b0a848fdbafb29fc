package cli

import (
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/creack/pty"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// execOnHost plays the daemon's part of an exec with a plain child process.
func (w *world) execOnHost(conn *wire.Conn, request api.ExecRequest) (api.ExecResult, error) {
	return runOnHost(conn, request, w.dir)
}

func runOnHost(conn *wire.Conn, request api.ExecRequest, dir string) (api.ExecResult, error) {
	result := api.ExecResult{Task: someTask}
	if request.Holes.NoSandbox {
		if err := conn.Send(api.EventUnconfined, api.Unconfined{Task: someTask, Dir: "/usr"}); err != nil {
			return result, err
		}
		exited, err := conn.Receive()
		if err == nil {
			err = exited.Decode(&result.ExitCode)
		}
		return result, err
	}
	near, far, err := makeStreams(request.Stdio)
	if err != nil {
		return result, err
	}
	cmd := exec.Command(request.Argv[0], request.Argv[1:]...)
	cmd.Dir, cmd.Env = dir, slices.Concat(request.Env, []string{"PS1=inner> "})
	cmd.Stdin, cmd.Stdout, cmd.Stderr = near[0], near[1], near[2]
	controlling := slices.Index(request.Stdio.Streams[:], api.Terminal)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: controlling >= 0, Ctty: max(controlling, 0)}
	if err = cmd.Start(); err == nil {
		_ = conn.Send(api.EventStarted, api.Started{Task: someTask}, far...) // a hang-up shows below
	}
	wire.CloseFiles(append(far, near[:]...))
	if err != nil {
		return result, api.Errorf(api.KindNoProgram, "could not run %s", request.Argv[0])
	}
	ended := make(chan struct{})
	go relaySignals(conn, cmd.Process.Pid, ended)
	_ = cmd.Wait()
	close(ended)
	result.ExitCode = cmd.ProcessState.ExitCode()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		result.ExitCode = 128 + int(status.Signal())
	}
	return result, nil
}

func relaySignals(conn *wire.Conn, group int, ended <-chan struct{}) {
	for signal := syscall.Signal(0); signal != syscall.SIGKILL; {
		if message, err := conn.Receive(); err != nil || message.Decode(&signal) != nil {
			signal = syscall.SIGKILL
		}
		select {
		case <-ended:
			return
		default:
			_ = syscall.Kill(-group, signal)
		}
	}
}

func makeStreams(stdio api.Stdio) (near [3]*os.File, far []*os.File, err error) {
	var master, slave *os.File
	if slices.Contains(stdio.Streams[:], api.Terminal) {
		if master, slave, err = pty.Open(); err == nil {
			err = pty.Setsize(master, &pty.Winsize{Rows: stdio.Rows, Cols: stdio.Cols})
		}
		if err != nil {
			return near, nil, err
		}
	}
	for i, stream := range stdio.Streams {
		switch stream {
		case api.Terminal:
			near[i] = slave
		case api.SameAsStdout:
			near[i] = near[1]
		case api.Pipe:
			var ends [2]int
			if err := syscall.Pipe2(ends[:], syscall.O_CLOEXEC); err != nil {
				return near, nil, err
			}
			inside := min(i, 1)
			near[i], far = os.NewFile(uintptr(ends[inside]), "near"), append(far, os.NewFile(uintptr(ends[1-inside]), "far"))
		}
	}
	if master != nil {
		far = append(far, master)
	}
	return near, far, nil
}
