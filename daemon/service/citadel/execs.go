package citadel

import (
	"cmp"
	"context"
	"crypto/sha256"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/sandbox/guest"
)

const (
	// maxHeldExecs leaves room for a command's other processes to go on.
	maxHeldExecs = sandbox.MaxExecs / 2
	// maxAskedBytes bounds a command line that a person is to read, and that the queue stores.
	maxAskedBytes = 64 << 10
	// maxRemembered bounds each table of an execGuard.
	maxRemembered = 4096
)

type digest = [sha256.Size]byte

// execGuard puts each program that one command executes to the shell rules.
type execGuard struct {
	*execution
	held     atomic.Int32
	refusals execRefusals

	mu sync.Mutex
	// passes counts how often an action may still run on an approval that showed it.
	passes map[digest]int
	// searches has each process's last refusal, which stands for the rest of its PATH.
	searches map[uint32]search
}

type search struct {
	argv digest
	path string
}

// guardExecs returns nil if no rule could refuse an exec.
func (e *execution) guardExecs() *execGuard {
	if !e.layout.judgesExecs {
		return nil
	}
	g := &execGuard{execution: e, refusals: execRefusals{execution: e}, passes: map[digest]int{}, searches: map[uint32]search{}}
	if e.verdict.Meta["approval_id"] != "" {
		g.grant(policy.Visible(e.request.Argv), math.MaxInt32)
	}
	return g
}

// admit judges the interpreter of a command that is a script, and returns the judge of all that follows. It accepts a nil guard.
func (g *execGuard) admit(box *sandbox.Sandbox, command guest.Command) (sandbox.ExecJudge, error) {
	if g == nil {
		return nil, nil
	}
	exec := sandbox.Exec{Path: command.Argv[0], Argv: command.Argv, Dir: command.Dirs[0], Caller: "runeward-init"}
	exec.Interpreter, exec.Unreadable = box.Interpreter(command)
	decision := g.judgeCarriers(exec, policy.Decision{Verdict: policy.Allow})
	if decision.Verdict == policy.Ask && g.verdict.Meta["approval_id"] != "" {
		return g.judgeExec, nil
	}
	if refused := g.enforce(g.caller.Context, exec, decision); refused != nil {
		g.refusals.record(exec, decision, refused)
		return nil, refused
	}
	return g.judgeExec, nil
}

// finish follows the command's end. It accepts a nil guard.
func (g *execGuard) finish() []api.Refusal {
	if g == nil {
		return nil
	}
	return g.refusals.finish()
}

func (g *execGuard) judgeExec(ctx context.Context, exec sandbox.Exec) bool {
	if g.continuesSearch(exec) {
		return false
	}
	decision := policy.Decision{Verdict: policy.Allow}
	if exec.Unreadable == nil {
		decision = g.terms.policy.JudgeExec(exec.Path, exec.Argv, exec.Direct && g.request.Shell)
	}
	decision = g.judgeCarriers(exec, decision)
	refused := g.enforce(ctx, exec, decision)
	if refused == nil {
		return true
	}
	g.noteRefused(exec)
	// A full-screen agent would be drawn over, and a script's report comes soon enough.
	if line, own := g.refusals.record(exec, decision, refused); own && (g.request.Shell || g.agent != nil && g.agent.turn != nil) {
		g.caller.notice("refused %s: %s%s", line.Path, line.Reason, strings.TrimSuffix(" · "+line.Fix, " · "))
	}
	return false
}

// judgeCarriers adds to a decision those on the programs that run with no execve of their own.
func (g *execGuard) judgeCarriers(exec sandbox.Exec, decision policy.Decision) policy.Decision {
	if exec.Unreadable != nil {
		return policy.Decision{Verdict: policy.Deny, Rule: policy.RuleError, Reason: "the shell rules cannot read this command: " + exec.Unreadable.Error()}
	}
	for _, argv := range [][]string{exec.Interpreter, loaded(exec.Path, exec.Argv)} {
		if len(argv) == 0 || decision.Verdict == policy.Deny {
			continue
		}
		if own := g.terms.policy.JudgeExec(argv[0], argv, false); own.Verdict == policy.Deny || decision.Verdict == policy.Allow {
			decision = own
		}
	}
	return decision
}

// loaded returns the command that the dynamic loader is told to run, if program is that loader.
func loaded(program string, argv []string) []string {
	if isLoader, _ := path.Match(`ld[.\-]*so*`, path.Base(program)); !isLoader {
		return nil
	}
	const takeValues = "--library-path --preload --audit --argv0 --inhibit-rpath --glibc-hwcaps-prepend --glibc-hwcaps-mask"
	for argv = argv[1:]; len(argv) > 0 && strings.HasPrefix(argv[0], "--"); argv = argv[1:] {
		if argv[0] == "--list" || argv[0] == "--verify" { // as ldd does
			return nil
		}
		if len(argv) > 1 && slices.Contains(strings.Fields(takeValues), argv[0]) {
			argv = argv[1:]
		}
	}
	return argv
}

// enforce returns nil for an exec that may go on, once any approval of it is recorded.
func (g *execGuard) enforce(ctx context.Context, exec sandbox.Exec, decision policy.Decision) *api.Error {
	switch {
	case decision.Verdict == policy.Allow, decision.Verdict == policy.Ask && g.usePass(exec.Argv):
		return nil
	case decision.Verdict != policy.Ask:
		return refusal(decision)
	}
	id, err := g.hold(ctx, exec, decision)
	if err != nil {
		return api.AsError(err)
	}
	if err := g.Chronicle.Record(g.execEvent(exec, "rule", decision.Rule, "approval_id", id)); err != nil {
		return api.AsError(errUnrecorded("it did not run", err))
	}
	if visible := policy.Visible(exec.Argv); len(visible) > 1 {
		g.grant(visible[1:], 1)
	}
	return nil
}

// hold returns the id of an approval of this very exec: its program, arguments, directory and holes.
func (g *execGuard) hold(ctx context.Context, exec sandbox.Exec, grounds policy.Decision) (string, error) {
	defer g.held.Add(-1)
	if g.held.Add(1) > maxHeldExecs {
		return "", api.Errorf(api.KindApproval, "%s, but %d programs wait for it already", policy.ReasonApproval, maxHeldExecs)
	}
	if len(strings.Join(exec.Argv, " ")) > maxAskedBytes {
		return "", api.Errorf(api.KindApproval, "%s, but the command is too long to be shown", policy.ReasonApproval)
	}
	dir, err := filepath.Rel(g.citadel.record().Workdir, exec.Dir)
	if err != nil || !filepath.IsLocal(dir) {
		dir = exec.Dir
	}
	// An approver must not take one program for another.
	shown := exec.Argv
	if path.Base(exec.Argv[0]) != path.Base(exec.Path) {
		shown = slices.Concat([]string{"exec", "-a", exec.Argv[0], exec.Path}, exec.Argv[1:])
	}
	id, err := g.awaitApproval(ctx, commandLine{argv: shown, dir: dir, path: exec.Path, starter: cmp.Or(exec.Caller, "?")}, grounds)
	if err != nil && ctx.Err() != nil {
		err = api.Errorf(api.KindApproval, "it ended before an answer came")
	}
	return id, err
}

func (e *execution) execEvent(exec sandbox.Exec, meta ...string) chronicle.Entry {
	event := e.citadel.event(e.caller, charter.ToolShell, strings.Join(exec.Argv, " "), append(meta, "phase", "exec", "path", exec.Path, "program", exec.Caller)...)
	event.Args = exec.Argv
	return event
}

func (g *execGuard) grant(actions []string, times int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, action := range actions[:min(len(actions), maxRemembered-len(g.passes))] {
		g.passes[sha256.Sum256([]byte(action))] += times
	}
}

func (g *execGuard) usePass(argv []string) bool {
	action := sha256.Sum256([]byte(strings.Join(argv, " ")))
	g.mu.Lock()
	defer g.mu.Unlock()
	left := g.passes[action]
	if g.passes[action] = left - 1; left <= 1 {
		delete(g.passes, action)
	}
	return left > 0
}

func digestOf(argv []string) digest { return sha256.Sum256([]byte(strings.Join(argv, "\x00"))) }

func (g *execGuard) noteRefused(exec sandbox.Exec) {
	refused := search{argv: digestOf(exec.Argv), path: exec.Path}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.searches) >= maxRemembered {
		clear(g.searches)
	}
	g.searches[exec.PID] = refused
}

// continuesSearch reports whether a process tries a refused command again in the next directory, as dash and Python do.
func (g *execGuard) continuesSearch(exec sandbox.Exec) bool {
	g.mu.Lock()
	last, refused := g.searches[exec.PID]
	g.mu.Unlock()
	return refused && last.path != exec.Path && path.Base(last.path) == path.Base(exec.Path) && last.argv == digestOf(exec.Argv)
}
