package citadel

import (
	"cmp"
	"context"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/approval"
	"github.com/runeward/runeward/daemon/service/session"
)

// Run starts an agent's turn, which goes on whether or not the caller stays, and follows it.
func (s *Service) Run(caller Caller, request api.RunRequest) (api.RunResult, error) {
	if strings.TrimSpace(request.Prompt) == "" {
		return api.RunResult{}, api.Errorf(api.KindRequest, "the prompt is empty").WithFix("say what the agent should do, in quotes")
	}
	if len(request.Prompt) > api.MaxPromptBytes {
		return api.RunResult{}, api.Errorf(api.KindRequest, "a prompt may be at most %d KiB", api.MaxPromptBytes>>10).
			WithFix("put the rest in a file of the folder, and name that")
	}
	var previous session.Record
	if request.Session != "" {
		var err error
		if caller, previous, err = s.reachSession(caller, request.Session); err != nil {
			return api.RunResult{}, err
		}
		if len(previous.Session.Command) > 0 {
			return s.runHeadless(caller, request, previous.Session)
		}
		request.Task, request.New = api.TaskRef{Name: previous.Session.Task}, false
	} else if !request.New {
		previous, _ = s.findSession(caller, api.SessionRef{Task: request.Task}) // it may well have none
		if len(previous.Session.Command) > 0 {
			previous = session.Record{}
		}
	}
	command := api.ExecRequest{
		Task: request.Task, New: request.New, Agent: cmp.Or(request.Agent, previous.Session.Agent), Model: request.Model, Budget: request.Budget,
		Env: request.Env, Umask: request.Umask, Holes: request.Holes, Answers: request.Answers, ReportLimit: request.ReportLimit,
	}
	var err error
	if command.Agent, err = s.pickAgent(caller, command, false); err != nil {
		return api.RunResult{}, err
	}
	if command.Agent == previous.Session.Agent {
		command.Model = cmp.Or(command.Model, previous.Session.Model)
	}
	e, release, err := s.admitCommand(caller, command, false)
	if err != nil {
		return api.RunResult{}, err
	}
	// Whatever follows the word that the turn has begun must find its command running.
	if err := s.lockSettled(caller, e.citadel); err != nil {
		release()
		return api.RunResult{}, err
	}
	e.locked = true
	t, err := e.beginTurn(request, previous.Session.ID)
	if err != nil {
		e.citadel.mu.Unlock()
		release()
		return api.RunResult{}, err
	}
	begun := t.Record()
	s.turns.Go(func() { t.run(release) })
	if request.Detach {
		return begun.RunResult, nil
	}
	return s.follow(caller, begun, t.before, request.Answers)
}

// beginTurn continues a session or starts one. From here on the command is the daemon's own.
func (e *execution) beginTurn(request api.RunRequest, continued string) (*turn, error) {
	// A caller that has left cannot cancel a session of which it never heard.
	if err := context.Cause(e.caller.Context); err != nil {
		return nil, err
	}
	c, name := e.citadel, e.agent.launch.Name
	record := session.New(c.account.uid, c.id)
	// Read again, now that no other turn can be under way.
	for _, known := range e.Sessions.List(c.account.uid, c.id) {
		if known.Session.ID == continued && (request.Session != "" || !request.Fresh && known.Session.Agent == name) {
			record = known
		}
	}
	t := &turn{engagement: e.agent, prompt: request.Prompt, before: record.Session.LastSeq, driven: make(chan struct{})}
	record.Untold = withRefused(record.Untold, record.Report)
	if record.Session.Agent != name || request.Fresh {
		record.Conversation, record.Cost = "", 0
	}
	record.Session.Agent, record.Session.Model = name, e.request.Model
	record.Session.Tenant, record.Session.Actor, record.Session.Cohort, record.Session.Error = c.account.tenant(), e.caller.actor(), c.record().Cohort, ""
	err := e.recordPrompt(record.Session, request.Prompt)
	if err == nil {
		t.Turn, err = e.Sessions.Begin(record, e.terms.forTranscript(request.Prompt))
	}
	if err != nil {
		return nil, errUnrecorded("the agent did not start", err)
	}
	e.agent.turn, e.attachment, e.request.Answers = t, t, false
	e.verdict.Meta["session"] = record.Session.ID
	e.caller.Context = context.Background()
	e.caller.Emit = func(kind string, body any) {
		if notice, ok := body.(string); ok && kind == api.EventNotice {
			t.Append(api.StreamNote, e.terms.forTranscript(notice))
		}
	}
	c.turn.Store(t)
	return t, nil
}

func (s *Service) findSession(caller Caller, ref api.SessionRef) (session.Record, error) {
	if ref.ID != "" {
		_, record, err := s.reachSession(caller, ref.ID)
		return record, err
	}
	caller, c, err := s.reach(caller, ref.Task)
	if err != nil {
		return session.Record{}, err
	}
	all := s.Sessions.List(caller.UID, c.id)
	if len(all) == 0 {
		return session.Record{}, api.Errorf(api.KindNotFound, "no agent has run in task %s", c.id).WithFix("start one with `runeward run PROMPT`")
	}
	return all[len(all)-1], nil
}

// ListSessions lists a task's sessions, the one with the latest turn last.
func (s *Service) ListSessions(caller Caller, ref api.TaskRef) ([]api.Session, error) {
	caller, c, err := s.reach(caller, ref)
	if err != nil {
		return nil, err
	}
	sessions := []api.Session{}
	for _, record := range s.Sessions.List(caller.UID, c.id) {
		sessions = append(sessions, record.Session)
	}
	return sessions, nil
}

// Attach replays a session's transcript and follows it to the end of its turn.
func (s *Service) Attach(caller Caller, request api.AttachRequest) (api.RunResult, error) {
	if request.After < 0 {
		return api.RunResult{}, errNegativeSequence()
	}
	record, err := s.findSession(caller, request.SessionRef)
	if err != nil {
		return api.RunResult{}, err
	}
	return s.follow(caller, record, request.After, request.Answers)
}

func errNegativeSequence() error {
	return api.Errorf(api.KindRequest, "sequence numbers start at 1").WithFix("give --after 0 or more")
}

func (s *Service) follow(caller Caller, record session.Record, after int64, answers bool) (api.RunResult, error) {
	caller.Emit(api.EventSession, record.Session)
	if record.Session.Status.Active() {
		defer s.Approvals.Listen(approval.Audience{
			Follows: func(question api.Approval) bool {
				return question.Task == record.Session.Task && isOfARunningCommand(question)
			},
			Answers: func(question api.Approval) bool { return answers && !question.ByOther },
			Backlog: true, Emit: caller.Emit,
		})()
	}
	return s.Sessions.Follow(caller.Context, record, after, func(events []api.SessionEvent) { caller.Emit(api.EventTranscript, events) })
}

// cancelTurn reports whether the session had a turn under way.
func (c *citadel) cancelTurn(id string) bool {
	if t := c.turn.Load(); t != nil && t.Record().Session.ID == id {
		t.cancel()
		return true
	}
	return c.commandTurns.cancel(id)
}

// CancelSession stops a session's turn, and returns once it has ended. The work so far stays.
func (s *Service) CancelSession(caller Caller, ref api.SessionRef) (api.Cancellation, error) {
	record, err := s.findSession(caller, ref)
	if err != nil {
		return api.Cancellation{}, err
	}
	if c := s.anyonesTask(record.Session.Task); c == nil || !c.cancelTurn(record.Session.ID) {
		return api.Cancellation{Session: record.Session}, nil
	}
	const noEvent = 1 << 62
	ended, err := s.Sessions.Follow(caller.Context, record, noEvent, nil)
	return api.Cancellation{Session: ended.Session, Canceled: ended.Session.Status == api.SessionCanceled}, err
}
