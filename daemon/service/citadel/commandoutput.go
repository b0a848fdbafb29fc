package citadel

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/session"
)

// longestLine is how much output is held back for its line's end, so that no secret is cut in two.
const longestLine = 256 << 10

// commandTurn is one command of a session, and that command's [Attachment].
type commandTurn struct {
	*session.Turn
	citadel *citadel
	scrub   func(string) string
	reading sync.WaitGroup
}

// run carries the turn to its stored end.
func (t *commandTurn) run(caller Caller, command api.ExecRequest) {
	c, id := t.citadel, t.Record().Session.ID
	var result api.ExecResult
	e, release, err := c.service.admitCommand(caller, command, false)
	if err == nil {
		e.attachment, e.verdict.Meta["session"] = t, id
		if err = caller.Context.Err(); err == nil {
			result, err = e.execute()
		}
		release()
	}
	t.reading.Wait()
	status, failure := concludeCommand(result, err)
	switch cut := err != nil || result.Stopped != ""; {
	case cut && c.service.stopping.Err() != nil:
		status, failure = api.SessionInterrupted, session.ErrInterrupted()
	case cut && caller.Context.Err() != nil:
		status, failure = api.SessionCanceled, nil
	case err == nil:
		t.Edit(func(record *session.Record) { record.Session.ExitCode = &result.ExitCode })
	}
	if failure != nil {
		failure.Cause = t.scrub(failure.Cause)
	}
	c.logFailure("store the end of a turn", t.Finish(status, nil, failure, func() { c.commandTurns.end(id) }))
}

func concludeCommand(result api.ExecResult, err error) (api.SessionStatus, *api.Error) {
	switch {
	case api.IsKind(err, api.KindPolicy), api.IsKind(err, api.KindApproval), api.IsKind(err, api.KindBudget):
		return api.SessionDenied, new(*api.AsError(err))
	case err != nil:
		return api.SessionFailed, new(*api.AsError(err))
	case result.Stopped != "":
		return api.SessionFailed, api.Errorf(api.KindEnvironment, "%s", result.Stopped)
	case result.ExitCode != 0:
		return api.SessionFailed, api.Errorf(api.KindEnvironment, "the command exited with status %d", result.ExitCode)
	}
	return api.SessionCompleted, nil
}

// Started implements [Attachment]. The command's input is empty.
func (t *commandTurn) Started(_ api.Started, streams []*os.File) error {
	t.Start()
	for i, name := range []string{api.StreamText, api.StreamErrors} {
		fd, err := unix.FcntlInt(streams[i+1].Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		output := os.NewFile(uintptr(fd), name)
		t.reading.Go(func() {
			defer output.Close()
			t.transcribe(name, output)
		})
	}
	return nil
}

// transcribe stores whole lines as they come.
func (t *commandTurn) transcribe(stream string, output io.Reader) {
	buffer, held := make([]byte, longestLine), 0
	for {
		n, err := output.Read(buffer[held:])
		held += n
		whole := bytes.LastIndexByte(buffer[:held], '\n') + 1
		if err != nil || whole == 0 && held == len(buffer) {
			whole = held
		}
		if whole > 0 && !t.Record().Session.Truncated {
			t.Append(stream, t.scrub(string(buffer[:whole])))
		}
		if held = copy(buffer, buffer[whole:held]); err != nil {
			return
		}
	}
}

// Signals implements [Attachment].
func (*commandTurn) Signals() <-chan int { return nil }

// RunUnconfined implements [Attachment].
func (*commandTurn) RunUnconfined(context.Context, api.Unconfined) (int, error) {
	return 0, errors.ErrUnsupported
}
