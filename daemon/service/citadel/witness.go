package citadel

import (
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/sandbox/guest"
	refused "github.com/runeward/runeward/daemon/worker/refusal"
	"github.com/runeward/runeward/ebpf/witness"
)

const (
	toolExec = "exec"
	// others stands for what a bound has left no line of its own.
	others = "(others)"

	// What one command can add to the Chronicle by executing programs.
	maxPrograms       = 2000
	maxProgramRepeats = 20
	maxRepeats        = 1000
)

// testimony records what the witness sees of one command. The witness calls it from one goroutine at a time.
type testimony struct {
	*execution
	scene    refused.Scene
	refusals *refusalLog

	programs map[string]*program
	order    []string
	repeats  int // that have an event of their own
}

type program struct{ recorded, summed int }

// witness must precede the command's start, and finish must follow its end.
func (e *execution) witness(r *room) (finish func() []api.Refusal) {
	t := &testimony{
		execution: e, scene: refused.Scene{Plan: e.layout.plan, Workdir: e.citadel.record().Workdir},
		refusals: &refusalLog{execution: e, sandbox: r.sandbox}, programs: map[string]*program{},
	}
	e.observer = t
	return func() []api.Refusal {
		t.sumUpPrograms()
		return t.refusals.finish()
	}
}

// Places implements [sandbox.Observer].
func (t *testimony) Places() map[string]witness.Place { return t.scene.Places() }

// See implements [sandbox.Observer].
func (t *testimony) See(event witness.Event) {
	if event.Path == guest.Launcher {
		return
	}
	if event.Errno == 0 {
		t.executed(event)
	} else if t.layout.judgesExecs && event.Operation == witness.Execute && event.Errno == unix.EPERM {
		return // a shell rule's refusal has a record of its own
	} else if attempt, suspect := t.scene.Suspect(event); suspect {
		t.refusals.suspect(attempt)
	}
}

// Missed implements [sandbox.Observer].
func (t *testimony) Missed(loss witness.Loss, err error) {
	if err != nil {
		t.recordLoss("count", "unknown", "reason", err.Error())
	}
	if loss.Executions > 0 {
		t.recordLoss("count", strconv.FormatUint(loss.Executions, 10), "of", toolExec)
	}
	t.refusals.lose(int(loss.Failures))
}

func (e *execution) recordLoss(meta ...string) {
	event := e.citadel.event(e.caller, "chronicle", "witnesses-lost", meta...)
	event.Verdict = "error"
	e.Chronicle.Witness(event)
}

func (t *testimony) executed(event witness.Event) {
	path := event.Path
	if t.programs[path] == nil && len(t.programs) >= maxPrograms {
		path = others
	}
	seen := t.programs[path]
	if seen == nil {
		seen = &program{}
		t.programs[path], t.order = seen, append(t.order, path)
	}
	if path == others || seen.recorded > 0 && (seen.recorded >= maxProgramRepeats || t.repeats >= maxRepeats) {
		seen.summed++
		return
	}
	if seen.recorded++; seen.recorded > 1 {
		t.repeats++
	}
	t.Chronicle.Witness(t.citadel.event(t.caller, toolExec, path, "pid", strconv.Itoa(int(event.PID)), "parent", strconv.Itoa(int(event.Parent))))
}

func (t *testimony) sumUpPrograms() {
	for _, path := range t.order {
		if count := t.programs[path].summed; count > 0 {
			t.Chronicle.Witness(t.citadel.event(t.caller, toolExec, path, "count", strconv.Itoa(count)))
		}
	}
}
