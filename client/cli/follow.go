package cli

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/render"
	"github.com/runeward/runeward/client/terminal"
)

// following shows one session as it goes, over as many connections as that takes.
type following struct {
	v        *invocation
	numbered bool // show each turn and status, as the session verbs do
	// owns is set if we began the turn, so that an interrupt cancels it. Otherwise that only stops the following.
	owns  bool
	holes api.Holes

	view    *liveView // nil until the daemon has named the session
	session api.Session
	seen    int64 // the last sequence number
	asking  *asker
	cancels atomic.Int32
}

func (f *following) answers() bool { return !f.v.flags.Bool("no-ask") && canAsk() }

// over follows through one connection, whose questions end with it.
func (f *following) over(call func(client.Follower) (api.RunResult, error)) (api.RunResult, error) {
	f.asking = &asker{v: f.v, session: terminal.NewSession(terminal.Stdin, terminal.Stdout, terminal.Stderr), prompts: f.answers()}
	defer f.asking.pause()
	return call(client.Follower{
		Session: f.begin,
		Transcript: func(events []api.SessionEvent) {
			if f.view != nil && len(events) > 0 {
				f.seen = events[len(events)-1].Seq
				f.view.events(events)
			}
		},
		Questions: f.asking.questions(),
	})
}

func (f *following) begin(session api.Session) {
	if f.view != nil {
		return
	}
	v := f.v
	f.session, f.view = session, &liveView{
		asJSON:     v.flags.Bool(jsonFlag),
		transcript: render.Transcript{Text: v.stdout, Rest: v.stderr, Agent: cmp.Or(session.Agent, "the command"), Numbered: f.numbered},
	}
	if f.owns {
		v.signals.target.Store(&signalTarget{send: f.signalled})
	}
	v.signals.catch()
	f.asking.aside(func() {
		v.live = f.view
		f.view.say(func(out *render.Printer) { out.Holes(f.holes) })
		if session.Status.Active() {
			f.view.animate(session.Started)
		}
	})
}

func (f *following) signalled(signal syscall.Signal) {
	if signal != syscall.SIGINT && signal != syscall.SIGTERM {
		f.v.signals.abort(signalStatus(signal))
		return
	}
	// Neither the request nor the next signal may wait for a reader of our output.
	switch f.cancels.Add(1) {
	case 1:
		go f.cancel("canceling; the work so far is kept. Ctrl-C again kills the agent at once")
	case 2:
		go f.cancel("killing the agent")
	default:
		f.v.signals.abort(signalStatus(signal))
	}
}

func (f *following) cancel(notice string) {
	go f.view.notice("%s", notice)
	daemon := client.Client{Socket: f.v.daemon.Socket, Remote: f.v.daemon.Remote}
	if _, err := daemon.CancelSession(f.v.ctx, api.SessionRef{ID: f.session.ID}); err != nil && f.v.ctx.Err() == nil {
		f.view.notice("could not cancel: %v", err)
	}
}

// end gives the terminal back, reports on the turn, and returns the verb's outcome.
func (f *following) end(result api.RunResult, err error) error {
	v := f.v
	if f.view == nil {
		return err
	}
	v.signals.target.Store(nil)
	f.view.close()
	if v.live = nil; err != nil {
		return f.leave(err)
	}
	switch {
	case v.flags.Bool(jsonFlag) && !f.numbered:
		err = v.stdout.JSONLine(result)
	case !v.flags.Bool(jsonFlag):
		v.stderr.TurnReport(result)
	}
	switch status := result.Session.Status; {
	case status == api.SessionCompleted:
		return err
	case result.Failure != nil:
		return result.Failure
	case status == api.SessionCanceled:
		v.stderr.Notice("canceled; the work so far is kept in task %s", result.Session.Task)
		return signalStatus(syscall.SIGINT)
	default:
		return api.Errorf(api.KindEnvironment, "session %s is %s", render.ShortSession(result.Session.ID), status)
	}
}

// leave says how to come back to a session that we no longer follow.
func (f *following) leave(why error) error {
	id := render.ShortSession(f.session.ID)
	if _, signalled := errors.AsType[exitStatus](why); signalled {
		f.v.stderr.Notice("the agent is left at work: `runeward session attach %s --after %d` follows it, `runeward session cancel %[1]s` stops it", id, f.seen)
		return why
	}
	if failure := api.AsError(why); failure.Kind == api.KindEnvironment {
		return failure.WithFix("the task keeps its work, and the agent may still be at it: runeward session attach %s --after %d", id, f.seen)
	}
	return why
}

const (
	// reconnectPatience is enough for a daemon to restart and recover.
	reconnectPatience = time.Minute
	reconnectInterval = 250 * time.Millisecond
)

// attach follows a session from the last event seen, and again whenever the connection drops.
func (f *following) attach(ctx context.Context, session api.SessionRef) (api.RunResult, error) {
	var giveUp time.Time
	for {
		reached := false
		result, err := f.over(func(follower client.Follower) (api.RunResult, error) {
			follower.Session = func(found api.Session) {
				reached, session = true, api.SessionRef{ID: found.ID}
				f.begin(found)
			}
			return f.v.daemon.Attach(ctx, api.AttachRequest{SessionRef: session, After: f.seen, Answers: f.answers()}, follower)
		})
		if f.view == nil || !api.IsKind(err, api.KindEnvironment) {
			return result, err
		}
		if reached {
			giveUp = time.Now().Add(reconnectPatience)
			f.view.notice("lost the daemon after event %d; reconnecting", f.seen)
		} else if time.Now().After(giveUp) {
			return result, err
		}
		select {
		case <-time.After(reconnectInterval):
		case <-ctx.Done():
			return result, context.Cause(ctx)
		}
	}
}
