package render

import (
	"cmp"
	"strconv"
	"time"

	"github.com/runeward/runeward/client/api"
)

// ShortSession is enough of a session's id to name it.
func ShortSession(id string) string {
	const digits = 12
	return id[:min(len(id), digits)]
}

// Sessions adds a table of a task's sessions.
func (p *Printer) Sessions(sessions []api.Session) {
	if len(sessions) == 0 {
		p.Line("no sessions")
		return
	}
	rows := [][]string{{"ID", "STATUS", "AGENT", "MODEL", "TURNS", "EVENTS", "LATEST"}}
	for _, session := range sessions {
		if len(session.Command) > 0 {
			session.Turn++ // it counts from zero
		}
		rows = append(rows, []string{
			ShortSession(session.ID), string(session.Status), cmp.Or(session.Agent, "-"), cmp.Or(session.Model, "-"),
			strconv.Itoa(session.Turn), strconv.FormatInt(session.LastSeq, 10), moment(session.Started),
		})
	}
	p.table(rows)
}

// Cancellation adds whether there was a turn to cancel.
func (p *Printer) Cancellation(result api.Cancellation) {
	if session := result.Session; result.Canceled {
		p.Line("canceled session %s; the work so far is kept in task %s", ShortSession(session.ID), session.Task)
	} else {
		p.Line("nothing to cancel: session %s is %s", ShortSession(session.ID), session.Status)
	}
}

// TurnReport adds what follows an agent's turn, but for why it failed.
func (p *Printer) TurnReport(result api.RunResult) {
	if result.Session.Truncated {
		p.Notice("the session's transcript is full, so the rest is not shown; `runeward run --fresh` starts another")
	}
	if result.Report != nil {
		report := *result.Report
		report.Stopped, report.Halted = "", nil // the turn's failure has them
		p.Report(report)
	}
}

// agentReport is [Printer.Report] after an agent, which always says where the task stands.
func (p *Printer) agentReport(result api.ExecResult) {
	steps := result.Agent.Steps
	if hidden := len(steps) - ListLimit; hidden > 0 {
		p.Line("… %s before these; `runeward steps %s` lists them", count(hidden, "step"), result.Task.ID)
		steps = steps[hidden:]
	}
	for _, step := range steps {
		p.Line("%s", stepOutcome(step))
	}
	if changes := result.Changes; changes != nil {
		if changes.Total() == 0 {
			p.Line("no file changes")
		}
		p.changes(result.Task, changes, result.Outline, symbolLimit)
	}
	p.connections(result.Connections)
	p.homeWrites(result.Task, result.Home)
	p.aftermath(result)
	if ruling := result.Agent.Ruling; ruling != nil {
		p.Ruling(result.Task, *ruling, ListLimit)
	}
	p.Spending(result.Agent.Spending)
	p.Line("took: %v", elapsed(result.Agent.Took))
}

func elapsed(duration time.Duration) time.Duration {
	if duration < time.Second {
		return duration.Round(time.Millisecond)
	}
	return duration.Round(time.Second)
}
