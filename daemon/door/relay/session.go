package relay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

const sessions = "agent-sessions"

func (d *door) session(id string) (session api.Session, err error) {
	err = d.object(http.MethodGet, sessions, id, "", nil, &session)
	return session, err
}

func (d *door) turn(link *wire.Conn, request api.RunRequest) (api.RunResult, error) {
	before, err := d.session(request.Session)
	if err != nil {
		return api.RunResult{}, err
	}
	started, err := d.startTurn(before, request)
	if err != nil {
		return api.RunResult{}, err
	}
	return d.follow(link, started, before.LastSeq)
}

// startTurn gives a conversation its prompt, and a series of commands the command that stands for it.
func (d *door) startTurn(session api.Session, request api.RunRequest) (started api.Session, err error) {
	if len(session.Command) == 0 {
		wanted := map[string]any{"prompt": request.Prompt, "agent": request.Agent, "model": request.Model, "session": session.ID}
		err = d.object(http.MethodPost, "tasks", session.Task, "/run", wanted, &started)
		return started, err
	}
	next, err := session.NextTurn(request.Prompt, request.Agent, request.Model)
	if err == nil {
		wanted := map[string]any{"command": next.Argv, "agent": next.Agent, "model": next.Model, "session_id": session.ID}
		err = d.object(http.MethodPost, "citadels", session.Task, "/agent-sessions", wanted, &started)
	}
	return started, err
}

func (d *door) attach(link *wire.Conn, request api.AttachRequest) (api.RunResult, error) {
	session, err := d.session(request.ID)
	if err != nil {
		return api.RunResult{}, err
	}
	return d.follow(link, session, request.After)
}

// follow passes a session's stream on, to the end of its turn.
func (d *door) follow(link *wire.Conn, session api.Session, after int64) (result api.RunResult, err error) {
	if err := link.Send(api.EventSession, session); err != nil {
		return result, err
	}
	stream, err := d.open(http.MethodGet, fmt.Sprintf("/v1/%s/%s/stream?after=%d", sessions, url.PathEscape(session.ID), after), nil)
	if err != nil {
		return result, err
	}
	defer stream.Close()
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxAnswer)
	for lines.Scan() {
		var event api.SessionEvent
		if data, found := bytes.CutPrefix(lines.Bytes(), []byte("data:")); !found || json.Unmarshal(data, &event) != nil || event.Seq == 0 {
			continue
		}
		if err := link.Send(api.EventTranscript, []api.SessionEvent{event}); err != nil {
			return result, err
		}
	}
	if err := lines.Err(); err != nil {
		return result, d.unreachable(err)
	}
	if result.Session, err = d.session(session.ID); err != nil {
		return result, err
	}
	switch ended := result.Session; {
	case ended.Status.Active() && ended.Turn == session.Turn:
		return result, d.unreachable("the stream ended before the turn")
	case ended.Status == api.SessionDenied:
		result.Failure = api.Errorf(api.KindPolicy, "%s", ended.Error)
	case ended.Status == api.SessionFailed && ended.Error != "":
		result.Failure = api.Errorf(api.KindEnvironment, "%s", ended.Error)
	}
	return result, nil
}

func (d *door) cancel(_ *wire.Conn, ref api.SessionRef) (result api.Cancellation, err error) {
	if err = d.object(http.MethodPost, sessions, ref.ID, "/cancel", nil, &result); err == nil {
		result.Session, err = d.session(ref.ID)
	}
	return result, err
}
