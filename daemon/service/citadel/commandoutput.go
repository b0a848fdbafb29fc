package citadel

import (
	"bytes"
	"io"
	"regexp"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/session"
)

// longestLine is how much output is held back for its line's end, so that no secret is cut in two.
const longestLine = 256 << 10

const longestKey = 16 << 10

var openKey = regexp.MustCompile(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\r?\n(?:(?:[A-Za-z0-9+/=]*|[A-Za-z-]+: .*)\r?\n)*$`)

// commandTurn is one command of a session.
type commandTurn struct {
	*session.Turn
	citadel        *citadel
	scrub          func(string) string
	stdout, stderr transcriber
}

// run carries the turn to its stored end.
func (t *commandTurn) run(caller Caller, command *call) {
	c, id := t.citadel, t.Record().Session.ID
	t.stdout, t.stderr = transcriber{turn: t, stream: api.StreamText}, transcriber{turn: t, stream: api.StreamErrors}
	command.session, command.live = id, func() []io.Writer {
		t.Start()
		return []io.Writer{&t.stdout, &t.stderr}
	}
	result, err := c.service.makeCall(caller, c, command)
	t.stdout.store(len(t.stdout.held))
	t.stderr.store(len(t.stderr.held))
	canceled := caller.Context.Err() != nil
	if !canceled {
		t.Append(api.StreamErrors, validText(result.Stderr)) // what Runeward has to add
	}
	status, failure := concludeCommand(result, err)
	switch cut := err != nil || result.Reason != ""; {
	case cut && c.service.stopping.Err() != nil:
		status, failure = api.SessionInterrupted, session.ErrInterrupted()
	case cut && canceled:
		status, failure = api.SessionCanceled, nil
	case result.Verdict == api.Allow:
		t.Edit(func(record *session.Record) { record.Session.ExitCode = &result.ExitCode })
	}
	if failure != nil {
		failure.Cause = t.scrub(failure.Cause)
	}
	c.logFailure("store the end of a turn", t.Finish(status, nil, failure, func() { c.commandTurns.end(id) }))
}

func concludeCommand(result api.CallResult, err error) (api.SessionStatus, *api.Error) {
	switch {
	case err != nil:
		return api.SessionFailed, new(*api.AsError(err))
	case result.Refusal != nil:
		return api.SessionDenied, api.Errorf(api.Kind(result.Refusal.Reason), "%s", result.Refusal.Message)
	case result.Reason != "":
		return api.SessionFailed, api.Errorf(api.KindEnvironment, "%s", result.Reason)
	case result.ExitCode != 0:
		return api.SessionFailed, api.Errorf(api.KindEnvironment, "the command exited with status %d", result.ExitCode)
	}
	return api.SessionCompleted, nil
}

// transcriber stores one stream's whole lines as they come.
type transcriber struct {
	turn   *commandTurn
	stream string
	held   []byte
}

func (w *transcriber) Write(data []byte) (int, error) {
	w.held = append(w.held, data...)
	if end := bytes.LastIndexByte(data, '\n'); end >= 0 {
		w.store(beforeOpenKey(w.held[:len(w.held)-len(data)+end+1]))
	} else if len(w.held) >= longestLine {
		w.store(len(w.held))
	}
	return len(data), nil
}

// beforeOpenKey is the length of lines, less a private key whose end is still to come: only its first line gives it away.
func beforeOpenKey(lines []byte) int {
	from := max(len(lines)-longestKey, 0)
	if found := openKey.FindIndex(lines[from:]); found != nil {
		return bytes.LastIndexByte(lines[:from+found[0]], '\n') + 1
	}
	return len(lines)
}

func (w *transcriber) store(size int) {
	if size > 0 && !w.turn.Record().Session.Truncated {
		w.turn.Append(w.stream, w.turn.scrub(string(w.held[:size])))
	}
	w.held = w.held[:copy(w.held, w.held[size:])]
}
