package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/render"
	"github.com/runeward/runeward/client/terminal"
)

// execute runs a command on our standard descriptors and prints its report.
func (v *invocation) execute(ctx context.Context, request api.ExecRequest) (api.ExecResult, error) {
	return v.executeOn(ctx, terminal.NewSession(terminal.Stdin, terminal.Stdout, terminal.Stderr), request, v.stderr.Report)
}

func (v *invocation) executeOn(ctx context.Context, session *terminal.Session, request api.ExecRequest, report func(api.ExecResult)) (api.ExecResult, error) {
	request.Env, request.Umask, request.Stdio, request.ReportLimit = os.Environ(), umask(), session.Stdio(), render.ListLimit
	execution, err := v.daemon.Exec(ctx, request)
	if err != nil {
		return api.ExecResult{}, err
	}
	v.signals.catch()
	v.session = session

	// Holes are announced on admission, so that a refusal stays one line.
	announce := func() {
		v.stderr.Holes(request.Holes)
		v.stderr.Flush()
	}
	asking := &asker{v: v, session: session, prompts: request.Answers}
	v.daemon.OnNotice = func(text string) { asking.aside(func() { v.notice(text) }) } // never within a prompt
	defer func() { v.daemon.OnNotice = v.notice }()
	var startErr error
	result, err := execution.Wait(client.Handlers{
		Started: func(_ api.Task, streams client.Streams) {
			v.signals.target.Store(&signalTarget{
				send:    func(signal syscall.Signal) { _ = execution.Signal(signal) }, // Wait reports a lost daemon
				isShell: isInteractiveShell(request),
			})
			asking.aside(func() {
				announce()
				session.Attach(streams)
			})
		},
		Unconfined: func(where api.Unconfined) (status int) {
			asking.pause()
			announce()
			status, startErr = v.runUnconfined(ctx, where, request)
			return status
		},
		Questions: asking.questions(),
	})
	v.signals.release(result.ExitCode)
	asking.pause()
	lost := session.Finish(ctx)
	if err = cmp.Or(startErr, err); err != nil {
		return result, err
	}
	report(result)
	if lost != nil {
		return result, lostOutput(lost)
	}
	return result, context.Cause(ctx) // a signal may have cut the last output short
}

func umask() uint32 {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return uint32(mask)
}

func isInteractiveShell(request api.ExecRequest) bool {
	if request.Agent != "" {
		return false
	}
	shells := []string{"sh", "bash", "dash", "ash", "ksh", "zsh", "fish", "csh", "tcsh"}
	runsScript := slices.ContainsFunc(request.Argv[1:], func(word string) bool { return word == "" || word[0] != '-' })
	return request.Shell || slices.Contains(shells, filepath.Base(request.Argv[0])) && !runsScript
}

// runUnconfined runs the command as our own child, in the copy.
func (v *invocation) runUnconfined(ctx context.Context, where api.Unconfined, request api.ExecRequest) (int, error) {
	child := exec.CommandContext(ctx, request.Argv[0], request.Argv[1:]...)
	child.Dir = where.Dir
	child.Env = append(child.Environ(), "RUNEWARD_TASK="+where.Task.ID)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr

	defer v.signals.target.Store(nil)
	if err := v.startChild(child, isInteractiveShell(request)); err != nil {
		if lookup, ok := errors.AsType[*exec.Error](err); ok {
			err = lookup.Err
		}
		return notRunnable, api.Errorf(api.KindNoProgram, "could not run %s: %v", request.Argv[0], reason(err)).
			WithFix("check that it is on your PATH and executable")
	}
	if err := child.Wait(); child.ProcessState == nil {
		return 1, err
	}
	if status := child.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return int(signalStatus(status.Signal())), nil
	}
	return child.ProcessState.ExitCode(), nil
}

// startChild makes child the target of our signals, and starts it.
func (v *invocation) startChild(child *exec.Cmd, isShell bool) error {
	started := make(chan struct{})
	defer close(started)
	v.signals.target.Store(&signalTarget{isShell: isShell, send: func(signal syscall.Signal) {
		<-started
		// The child shares our process group, so the keyboard has signalled it already.
		typed := (signal == syscall.SIGINT || signal == syscall.SIGQUIT) && canAsk()
		if child.Process != nil && !typed {
			_ = child.Process.Signal(signal) // it may have ended
		}
	}})
	return child.Start()
}
