package citadel

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/session"
)

// commandTurns are a task's turns that are plain commands, while they are under way.
type commandTurns struct {
	mu      sync.Mutex
	cancels map[string]context.CancelFunc // by session
}

// begin holds the lock over start, so that whoever sees a turn can cancel it.
func (all *commandTurns) begin(id string, cancel context.CancelFunc, start func() error) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	if err := start(); err != nil {
		return err
	}
	if all.cancels == nil {
		all.cancels = map[string]context.CancelFunc{}
	}
	all.cancels[id] = cancel
	return nil
}

func (all *commandTurns) end(id string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.cancels, id)
}

func (all *commandTurns) busy() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.cancels) > 0
}

func (all *commandTurns) cancel(id string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	cancel, found := all.cancels[id]
	if found {
		cancel()
	}
	return found
}

func (all *commandTurns) cancelAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, cancel := range all.cancels {
		cancel()
	}
}

// reachSession is [Service.reach] for a session. Another account's is found only by its full id.
func (s *Service) reachSession(caller Caller, id string) (Caller, session.Record, error) {
	record, err := s.Sessions.Find(caller.UID, id)
	if !api.IsKind(err, api.KindNotFound) {
		return caller, record, err
	}
	for _, a := range s.reachable(caller) {
		if found, err := s.Sessions.Find(a.uid, id); err == nil && found.Session.ID == id {
			return s.Toward(caller, api.TaskRef{Name: found.Session.Task}), found, nil
		}
	}
	return caller, record, err
}

// Turn runs a governed command in the background, as a new session or the next turn of one.
func (s *Service) Turn(caller Caller, request api.TurnRequest) (api.Session, error) {
	begun, err := s.queueTurn(caller, request)
	return begun.Session, err
}

func (s *Service) queueTurn(caller Caller, request api.TurnRequest) (record session.Record, err error) {
	if request.Session != "" {
		if caller, record, err = s.reachSession(caller, request.Session); err != nil {
			return record, err
		}
		request.Task.Name = cmp.Or(request.Task.Name, record.Session.Task)
	}
	caller, c, err := s.reach(caller, request.Task)
	if err != nil {
		return record, err
	}
	command := &call{CallRequest: api.CallRequest{Tool: api.CallShell, Argv: request.Argv, Env: request.Env, Wait: true}}
	switch {
	case request.Session == "":
		record = session.New(c.account.uid, c.id)
	case record.Session.Task != c.id:
		return record, api.Errorf(api.KindRequest, "session %s belongs to another Citadel, %s", record.Session.ID, record.Session.Task)
	case len(record.Session.Command) == 0:
		return record, api.Errorf(api.KindRequest, "session %s takes prompts, not commands", record.Session.ID).WithFix("start another session")
	}
	if err := cmp.Or(checkText("a label", request.Agent, request.Model), s.checkExec(caller, api.ExecRequest{Argv: request.Argv}), command.locate(c.record().Workdir)); err != nil {
		return record, err
	}
	t := &commandTurn{citadel: c}
	if t.scrub, err = c.scrubber(caller, request.Env); err != nil {
		return record, err
	}
	shown := make([]string, len(request.Argv))
	for i, argument := range request.Argv {
		shown[i] = t.scrub(argument)
	}
	ctx, cancel := context.WithCancel(s.stopping)
	err = c.commandTurns.begin(record.Session.ID, cancel, func() (err error) {
		t.Turn, err = s.Sessions.Queue(record, func(next *api.Session) {
			next.Tenant, next.Actor, next.Cohort, next.Command = c.account.tenant(), caller.actor(), c.record().Cohort, shown
			next.Agent, next.Model = cmp.Or(request.Agent, next.Agent), cmp.Or(request.Model, next.Model)
		})
		return err
	})
	if err != nil {
		cancel()
		return record, err
	}
	record = t.Record()
	caller.Context, caller.Emit = ctx, func(string, any) {}
	s.turns.Go(func() {
		defer cancel()
		t.run(caller, command)
	})
	return record, nil
}

// runHeadless gives a series of commands its next prompt, and follows the turn.
func (s *Service) runHeadless(caller Caller, request api.RunRequest, previous api.Session) (api.RunResult, error) {
	if request.Budget != "" || request.Fresh || len(describeHoles(request.Holes)) > 0 {
		return api.RunResult{}, api.Errorf(api.KindRequest, "session %s is a series of commands, which takes only a prompt, an agent and a model", previous.ID)
	}
	next, err := previous.NextTurn(request.Prompt, request.Agent, request.Model)
	if err != nil {
		return api.RunResult{}, err
	}
	next.Env = request.Env
	begun, err := s.queueTurn(caller, next)
	if err != nil || request.Detach {
		return begun.RunResult, err
	}
	return s.follow(caller, begun, previous.LastSeq, request.Answers)
}

// FindSessions selects among all sessions that the caller reaches, oldest first.
func (s *Service) FindSessions(caller Caller, query api.SessionQuery) ([]api.Session, error) {
	if query.ID != "" {
		_, record, err := s.reachSession(caller, query.ID)
		return []api.Session{record.Session}, err
	}
	found := []api.Session{}
	for _, a := range s.reachable(caller) {
		for _, record := range s.Sessions.List(a.uid, "") {
			if query.Cohort == "" || record.Session.Cohort == query.Cohort {
				found = append(found, record.Session)
			}
		}
	}
	slices.SortFunc(found, func(x, y api.Session) int { return x.Created.Compare(y.Created) })
	return found, nil
}

// Transcript returns what a session has stored so far.
func (s *Service) Transcript(caller Caller, request api.AttachRequest) (api.Transcript, error) {
	if request.After < 0 {
		return api.Transcript{}, errNegativeSequence()
	}
	record, err := s.findSession(caller, request.SessionRef)
	if err != nil {
		return api.Transcript{}, err
	}
	return s.Sessions.Transcript(record, request.After)
}
