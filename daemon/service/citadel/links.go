package citadel

import (
	"fmt"
	"strconv"

	"github.com/runeward/runeward/client/api"
)

// recordPrompt ties a command, by its request, to the turn of a session and the words that began it.
func (e *execution) recordPrompt(session api.Session, prompt string) error {
	event := e.citadel.event(e.caller, "session", "prompt", "session", session.ID, "turn", strconv.Itoa(session.Turn+1))
	event.Args = []string{prompt}
	return e.Chronicle.Record(event)
}

// stepID names the step that the caller's agent is working towards, before that has a number.
func (c *citadel) stepID(caller Caller) string {
	return fmt.Sprint(caller.RequestID, ".", c.cuts.Load())
}

// links ties a connection's events to its program, step and approval.
func (p *passage) links() []string {
	links := []string{"program", p.program, "approval_id", p.approval, "step_id", p.stepID}
	if p.pid != 0 {
		links = append(links, "pid", strconv.FormatUint(uint64(p.pid), 10))
	}
	return links
}
