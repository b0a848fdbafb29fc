package citadel

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/sandbox"
)

// maxShownCommand bounds a refused command in a report. The Chronicle has more of it.
const maxShownCommand = 200

// execRefusals records the execs of one command that the shell rules refuse, and sums them up for its report.
type execRefusals struct {
	*execution

	mu     sync.Mutex
	lines  []execRefusal
	events int
}

type execRefusal struct {
	api.Refusal
	rule   string
	summed int // of Count, with no event of their own
}

// record stores a refusal before its process hears of it, and reports whether it
// got an event of its own: those of a loop are only counted until the command ends.
func (l *execRefusals) record(exec sandbox.Exec, decision policy.Decision, why *api.Error) (line api.Refusal, own bool) {
	command := l.terms.provisions.redact(cmp.Or(strings.Join(exec.Argv, " "), exec.Path))
	if len(command) > maxShownCommand {
		command = strings.ToValidUTF8(command[:maxShownCommand], "") + "…"
	}
	line = api.Refusal{Operation: api.RefusedCommand, Path: command, Program: exec.Caller, Reason: why.Cause}
	if why.Approval != "" {
		line.Fix = "runeward approve " + why.Approval
	}
	if !l.count(line, decision.Rule) {
		return line, false
	}
	event := l.execEvent(exec, "rule", decision.Rule, "reason", why.Cause, "approval_id", why.Approval)
	event.Verdict = string(policy.Deny)
	l.citadel.logFailure("record a refused command", l.Chronicle.Record(event))
	return line, true
}

func (l *execRefusals) count(line api.Refusal, rule string) (own bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	same := func(other execRefusal) bool {
		other.Count = 0
		return other.Refusal == line
	}
	if len(l.lines) >= maxRefusalLines && !slices.ContainsFunc(l.lines, same) {
		line, rule = api.Refusal{Operation: api.RefusedCommand, Path: others}, ""
	}
	index := slices.IndexFunc(l.lines, same)
	if index < 0 {
		index, l.lines = len(l.lines), append(l.lines, execRefusal{Refusal: line, rule: rule})
	}
	seen := &l.lines[index]
	if seen.Count++; l.events >= maxRepeats || seen.Count > maxProgramRepeats && seen.Path != others {
		seen.summed++
		return false
	}
	l.events++
	return true
}

func (l *execRefusals) finish() (refusals []api.Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.lines {
		if refusals = append(refusals, line.Refusal); line.summed == 0 {
			continue
		}
		event := l.execEvent(sandbox.Exec{Caller: line.Program}, "rule", line.rule, "reason", line.Reason, "count", strconv.Itoa(line.summed))
		event.Action, event.Verdict = line.Path, string(policy.Deny)
		l.Chronicle.Witness(event)
	}
	return refusals
}
