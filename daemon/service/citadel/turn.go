package citadel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/session"
	"github.com/runeward/runeward/daemon/worker"
	"github.com/runeward/runeward/daemon/worker/acp"
)

const (
	// cancelGrace is how long an agent gets to stop when asked, and exitGrace to save its state once its turn is over.
	cancelGrace = 10 * time.Second
	exitGrace   = 2 * time.Second
	// killedStatus is also that of an agent which we end, once it has closed its output.
	killedStatus = 128 + int(syscall.SIGKILL)
)

// turn is an agent's work on one prompt. It is its command's [Attachment], and its driver's [acp.Listener].
type turn struct {
	*session.Turn
	engagement *engagement
	prompt     string
	before     int64    // the sequence number of the last event of the turn before
	news       []string // the task's, as they were when the prompt was made
	logPath    string

	driven  chan struct{} // closed when the driver has ended, or could not start
	outcome error         // the driver's; read after driven

	state    sync.Mutex
	started  bool
	driver   *acp.Driver
	canceled bool
}

// run carries the turn to its stored end.
func (t *turn) run(release func()) {
	e := t.engagement.execution
	result, err := e.execute()
	status, failure := t.conclude(result, err)
	report := &result
	if err != nil {
		report = nil
	}
	defer e.citadel.turn.CompareAndSwap(t, nil)
	// Whoever hears of the end may start the next turn at once.
	e.citadel.logFailure("store the end of a turn", t.Finish(status, report, failure, release))
}

func (t *turn) conclude(result api.ExecResult, err error) (api.SessionStatus, *api.Error) {
	t.state.Lock()
	defer t.state.Unlock()
	switch {
	case api.IsKind(err, api.KindNoProgram):
		return api.SessionFailed, api.Errorf(api.KindEnvironment, "agent %s cannot run: %s", t.engagement.launch.Name, api.AsError(err).Cause).
			WithFix("install it, or correct its command; `runeward agents show %s` has that", t.engagement.launch.Name)
	case err != nil && t.canceled && !t.started:
		return api.SessionCanceled, nil
	case err != nil:
		return api.SessionFailed, api.AsError(err)
	case result.Halted != nil:
		return api.SessionFailed, result.Halted
	case t.outcome == nil:
		return api.SessionCompleted, nil
	case t.canceled, result.Stopped == reasonStopped:
		return api.SessionCanceled, nil
	case t.engagement.execution.stopping.Err() != nil:
		return api.SessionInterrupted, session.ErrInterrupted()
	}
	cause := t.outcome.Error()
	if result.Stopped != "" {
		cause = result.Stopped
	} else if errors.Is(t.outcome, acp.ErrEnded) && result.ExitCode != killedStatus {
		cause = fmt.Sprintf("it exited with status %d before its turn was over", result.ExitCode)
	}
	return api.SessionFailed, api.Errorf(api.KindEnvironment, "%s: %s (see %s)", t.engagement.launch.Name, cause, t.logPath).
		WithFix("its work so far is kept: review it, or run again")
}

// Started implements [Attachment].
func (t *turn) Started(_ api.Started, streams []*os.File) error {
	driver, release, err := t.drive(streams)
	t.state.Lock()
	defer t.state.Unlock()
	if t.started, t.driver = true, driver; err != nil {
		t.outcome = err
		close(t.driven)
		return err
	}
	if t.canceled {
		driver.Cancel()
	}
	go func() {
		defer release()
		defer close(t.driven)
		grace := exitGrace
		if t.outcome = driver.Wait(); t.outcome != nil && !errors.Is(t.outcome, acp.ErrCanceled) {
			grace /= 4 // enough for its last words to reach the log
		}
		time.AfterFunc(grace, func() { t.engagement.execution.halt(nil) })
	}()
	return nil
}

func (t *turn) drive(streams []*os.File) (driver *acp.Driver, release func(), err error) {
	e, launch := t.engagement.execution, t.engagement.launch
	c, conversation := e.citadel, t.Record().Conversation
	log, err := c.disk.AgentLog()
	if err != nil {
		return nil, nil, err
	}
	defer log.Close()
	t.logPath = log.Name()
	lease, err := e.Workers.Acquire(worker.Proxy, c.account.owner(e.caller.User).ProxyUser(), nil)
	if err != nil {
		return nil, nil, err
	}
	prompt := t.prompt
	t.news = c.record().News
	if note := describeNews(slices.Concat(t.news, t.Record().Untold)); conversation != "" && note != "" {
		prompt = note + "\n\n" + prompt
		t.Append(api.StreamNote, "the agent is told what has happened since its last run")
	}
	driver, err = acp.Start(lease.Conn,
		acp.Turn{Prompt: prompt, Dir: c.record().Workdir, Conversation: conversation, Mode: launch.Mode, Model: launch.Model, SignIn: launch.SignIn},
		acp.Streams{Stdin: streams[0], Stdout: streams[1], Stderr: streams[2], Log: log}, t)
	if err != nil {
		lease.Release()
		return nil, nil, err
	}
	return driver, lease.Release, nil
}

// Signals implements [Attachment]. A turn gets none.
func (t *turn) Signals() <-chan int { return nil }

// RunUnconfined implements [Attachment].
func (t *turn) RunUnconfined(context.Context, api.Unconfined) (int, error) {
	return 0, errors.ErrUnsupported
}

// await follows the command's end, which ends the driver too.
func (t *turn) await() {
	t.state.Lock()
	started := t.started
	t.state.Unlock()
	if started {
		<-t.driven
	}
}

func (t *turn) barrier(ctx context.Context) {
	t.state.Lock()
	driver := t.driver
	t.state.Unlock()
	if driver != nil {
		driver.Barrier(ctx)
	}
}

// cancel asks the agent to stop, and kills one that does not, or is asked twice.
func (t *turn) cancel() {
	t.state.Lock()
	defer t.state.Unlock()
	grace := cancelGrace
	if t.canceled {
		grace = 0
	} else if t.canceled = true; t.driver != nil {
		t.driver.Cancel()
	}
	time.AfterFunc(grace, func() { t.engagement.execution.halt(nil) })
}

// Say implements [acp.Listener].
func (t *turn) Say(stream, data string) {
	t.engagement.touch()
	t.Append(stream, t.engagement.execution.terms.forTranscript(data))
}

// Ended implements [acp.Listener].
func (t *turn) Ended(call api.ToolCall) {
	// Each text is masked alone: over the JSON, a pattern could take its numbers and quotes.
	mask := t.engagement.execution.terms.forTranscript
	if call.Title = mask(call.Title); call.Step != nil {
		step := *call.Step
		step.Title, step.Effects = mask(step.Title), slices.Clone(step.Effects)
		for i, effect := range step.Effects {
			step.Effects[i].Path, step.Effects[i].From, step.Effects[i].NotKept = mask(effect.Path), mask(effect.From), mask(effect.NotKept)
		}
		call.Step = &step
	}
	if encoded, err := json.Marshal(call); err == nil {
		t.engagement.touch()
		t.Append(api.StreamTool, string(encoded))
	}
}

// Cut implements [acp.Listener].
func (t *turn) Cut(title string, calls int) *api.Step {
	return t.engagement.cut(t.engagement.execution.terms.forTranscript(title), calls)
}

// Conversing implements [acp.Listener]. The prompt comes next, so an agent that fails sooner misses no news.
func (t *turn) Conversing(id string, fresh bool) {
	t.engagement.execution.citadel.dropNews(t.news)
	t.Edit(func(record *session.Record) {
		if record.Conversation, record.Untold = id, nil; fresh {
			record.Cost = 0
		}
	})
}

// Cost implements [acp.Listener].
func (t *turn) Cost(total float64) {
	if total <= 0 {
		return
	}
	more := total // if its total has fallen, the agent has begun to count anew
	t.Edit(func(record *session.Record) {
		if total >= record.Cost {
			more -= record.Cost
		}
		record.Cost = total
	})
	t.engagement.execution.citadel.reportCost(t.engagement, more)
}
