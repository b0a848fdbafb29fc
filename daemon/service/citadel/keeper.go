package citadel

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
)

const (
	keeperKey = "host.command"
	// keeperGrace is how long a new task's host.command must last.
	keeperGrace = 300 * time.Millisecond
	// keptOutput is how much of what it first says goes into an error.
	keptOutput = 400
)

// keeper is a Charter's host.command, which runs for as long as the resident sandbox is awake.
// It is its own [Attachment].
type keeper struct {
	from    *charter.Charter
	started chan struct{}
	ended   chan struct{}
	reading sync.WaitGroup

	// These may be read once it has ended.
	output   []byte
	result   api.ExecResult
	err      error
	reported bool // under citadel.mu
}

func (m *mason) addKeeper(layer policy.Layer) error {
	switch c := layer.Charter; {
	case c.Host.OnlySleeps():
	case c.Host.Command[0] == "":
		return c.Blame(keeperKey, "names no program").WithFix("put one first in the list")
	case !layer.Trusted:
		return needsTrust(c, keeperKey, "run a program in the background")
	case m.keeper != nil && m.keeper.Digest != c.Digest:
		return c.Blame(keeperKey, "is also set in %s, and a sandbox runs one", m.keeper.Path).WithFix("keep one")
	default:
		m.keeper = c
	}
	return nil
}

// startKeeper judges and records host.command, which cannot wait for approval.
func (e *execution) startKeeper(r *room, from *charter.Charter) error {
	k := &keeper{from: from, started: make(chan struct{}), ended: make(chan struct{})}
	own := &execution{
		Service: e.Service, caller: e.onBehalfOf(e.citadel), citadel: e.citadel, terms: e.terms, layout: e.layout, attachment: k,
		request: api.ExecRequest{Argv: from.Host.Command, Umask: 0o022, Stdio: api.Stdio{Streams: [3]api.Stream{api.Pipe, api.Pipe, api.SameAsStdout}}},
		prices:  e.prices, halted: make(chan *api.Error, 1),
	}
	decision := e.terms.policy.JudgeHostCommand(from)
	own.verdict = e.citadel.event(e.caller, charter.ToolShell, strings.Join(from.Host.Command, " "), "rule", decision.Rule, "reason", decision.Reason, "key", keeperKey)
	own.verdict.Args, own.verdict.Verdict = from.Host.Command, string(decision.Verdict)
	if err := e.Chronicle.Record(own.verdict); err != nil {
		return errUnrecorded("nothing ran", err)
	}
	if decision.Verdict != policy.Allow {
		refused := from.Blame(keeperKey, "cannot start: %s", refusal(decision).Cause)
		refused.Kind = api.KindPolicy
		return refused.WithFix("add a [[policy]] rule that allows it")
	}
	e.background.Go(func() {
		began, finishWitness := time.Now(), own.witness(r)
		k.result, k.err = own.supervise(r)
		finishWitness()
		own.recordEnd(k.result, k.err, began)
		k.reading.Wait()
		close(k.ended)
	})
	select {
	case <-k.started:
	case <-k.ended:
		if k.err != nil {
			return k.failure()
		}
	}
	r.keeper = k
	return nil
}

// outlastGrace accepts a nil keeper.
func (k *keeper) outlastGrace() error {
	if k == nil {
		return nil
	}
	select {
	case <-k.ended:
		return k.failure()
	case <-time.After(keeperGrace):
		return nil
	}
}

// reportEnd tells the first caller after its end. It accepts a nil keeper, and needs c.mu.
func (k *keeper) reportEnd(caller Caller) {
	if k == nil || k.reported {
		return
	}
	select {
	case <-k.ended:
		k.reported = true
		caller.notice("%s; after `runeward stop` the next command starts it again", k.failure().Cause)
	default:
	}
}

func (k *keeper) failure() *api.Error {
	if k.err != nil {
		return k.from.Blame(keeperKey, "cannot start: %v", k.err).WithFix("name a program that the sandbox has")
	}
	said := cmp.Or(k.result.Stopped, strings.TrimSpace(string(k.output)))
	return k.from.Blame(keeperKey, "ended with code %d: %q", k.result.ExitCode, said).WithFix("name a program that stays in the foreground")
}

// Started implements [Attachment]. Its input is empty, and its output is dropped but for the beginning.
func (k *keeper) Started(_ api.Started, streams []*os.File) error {
	defer close(k.started)
	fd, err := unix.FcntlInt(streams[len(streams)-1].Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	output := os.NewFile(uintptr(fd), "output")
	k.reading.Go(func() {
		defer output.Close()
		k.output, _ = io.ReadAll(io.LimitReader(output, keptOutput))
		_, _ = io.Copy(io.Discard, output)
	})
	return nil
}

// Signals implements [Attachment].
func (*keeper) Signals() <-chan int { return nil }

// RunUnconfined implements [Attachment].
func (*keeper) RunUnconfined(context.Context, api.Unconfined) (int, error) {
	return 0, errors.ErrUnsupported
}
