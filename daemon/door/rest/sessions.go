package rest

import (
	"cmp"
	"strconv"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
)

type turnRequest struct {
	Command []string `json:"command"`
	Model   string   `json:"model,omitempty"`
}

type sessionRequest struct {
	turnRequest
	Agent     string `json:"agent,omitempty"`
	CohortID  string `json:"cohort_id,omitempty"`
	TaskID    string `json:"task_id,omitempty"`
	SessionID string `json:"session_id,omitempty"`
}

func startSession(r *request, wanted sessionRequest) (api.Session, error) {
	if id := cmp.Or(wanted.CohortID, wanted.TaskID); id != "" {
		return api.Session{}, api.Errorf(api.KindRequest, "the Citadel is in no Cohort, so %.80q names nothing", id).WithFix("leave out cohort_id and task_id")
	}
	return r.turn(api.TurnRequest{Task: r.task(), Session: wanted.SessionID, Argv: wanted.Command, Agent: wanted.Agent, Model: wanted.Model})
}

func nextTurn(r *request, wanted turnRequest) (api.Session, error) {
	return r.turn(api.TurnRequest{Session: r.PathValue("id"), Argv: wanted.Command, Model: wanted.Model})
}

func (r *request) turn(wanted api.TurnRequest) (api.Session, error) {
	wanted.Env = r.door.Plane.Env
	session, err := r.caller.Daemon.Turn(r.Context(), wanted)
	if api.IsKind(err, api.KindBusy) && wanted.Session != "" {
		err = codedError{err, "session_busy"}
	}
	return session, err
}

type sessionList struct {
	Sessions []api.Session `json:"sessions"`
}

func listSessions(r *request, _ none) (sessionList, error) {
	all, err := r.caller.Daemon.FindSessions(r.Context(), api.SessionQuery{Cohort: r.query("cohort_id")})
	return sessionList{list(all)}, err
}

func describeSession(r *request, _ none) (api.Session, error) {
	found, err := r.caller.Daemon.FindSessions(r.Context(), api.SessionQuery{ID: r.PathValue("id")})
	return theOne(r, "session", found, err)
}

// session names the path's session with its task, by which the daemon finds it in any account that the caller reaches.
func (r *request) session() (api.SessionRef, error) {
	found, err := describeSession(r, none{})
	return api.SessionRef{ID: found.ID, Task: api.TaskRef{Name: found.Task}}, err
}

func sessionEvents(r *request, _ none) (api.Transcript, error) {
	after, badAfter := r.number("after")
	session, err := r.session()
	if err = cmp.Or(err, badAfter); err != nil {
		return api.Transcript{}, err
	}
	whole := api.Transcript{Events: []api.SessionEvent{}}
	for { // the daemon gives a long one in parts
		part, err := r.caller.Daemon.Transcript(r.Context(), api.AttachRequest{SessionRef: session, After: after})
		whole = api.Transcript{Session: part.Session, Events: append(whole.Events, part.Events...)}
		if err != nil || len(part.Events) == 0 {
			return whole, err
		}
		if after = part.Events[len(part.Events)-1].Seq; after >= part.Session.LastSeq {
			return whole, nil
		}
	}
}

func followSession(r *request) error {
	after, badAfter := r.number("after")
	seen, badSeen := parseNumber("Last-Event-ID", r.Header.Get("Last-Event-ID"))
	session, err := r.session()
	if err = cmp.Or(err, badAfter, badSeen); err != nil {
		return err
	}
	stream := r.events()
	defer stream.close()
	_, err = r.caller.Daemon.Attach(r.Context(), api.AttachRequest{SessionRef: session, After: max(after, seen)}, client.Follower{
		Transcript: func(events []api.SessionEvent) {
			for _, event := range events {
				stream.send(strconv.FormatInt(event.Seq, 10), "agent-output", event)
			}
		},
	})
	return err
}

type cancellation struct {
	Canceled bool `json:"canceled"`
}

func cancelSession(r *request, _ none) (cancellation, error) {
	session, err := r.session()
	if err != nil {
		return cancellation{}, err
	}
	result, err := r.caller.Daemon.CancelSession(r.Context(), session)
	return cancellation{result.Canceled}, err
}
