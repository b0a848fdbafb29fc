package citadel

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/service/limit"
)

// never is the wait of a check that has no limit to watch.
const never = time.Duration(math.MaxInt64)

// warden holds one command to its task's limits. While the command runs, only [warden.watch] uses it.
type warden struct {
	execution *execution
	sandbox   *sandbox.Sandbox
	limits    limit.Set
	changed   <-chan struct{}
	growth    growthWatch
	verdict   *api.Error // why watch told the command to halt
}

// newWarden puts the limits in force, before the command starts. Unless it fails, the caller must call close.
func (e *execution) newWarden(box *sandbox.Sandbox) (*warden, error) {
	w := &warden{execution: e, sandbox: box, growth: growthWatch{citadel: e.citadel, sandbox: box}}
	if why := w.renew(); why != nil {
		return nil, why
	}
	why := w.growth.begin(w.limits)
	switch {
	case why == nil:
	case e.agent == nil && why.Kind == api.KindBudget:
		e.caller.notice("%s, so this command may only delete", why.Cause)
	default:
		w.close()
		return nil, why
	}
	return w, nil
}

// reclaimMemory ends an idle sandbox whose /dev/shm leaves no memory for the command that would clear it. It needs c.mu.
func (e *execution) reclaimMemory() {
	c := e.citadel
	limits, _, _ := e.limits() // the warden reports a failure
	allowed := int64(limits[limit.Memory].Value)
	if allowed == 0 || c.resident == nil || c.running.Load() > 0 || c.resident.sandbox.TaskSharedMemory() <= allowed-api.LeastMemory/2 {
		return
	}
	e.caller.notice("/dev/shm is emptied, since it took up all of the task's memory")
	c.logFailure("replace the sandbox", c.sleep())
}

func (w *warden) close() { w.growth.close() }

// renew takes the limits as they now stand, and hands the kernel its part.
func (w *warden) renew() *api.Error {
	limits, changed, err := w.execution.limits()
	if err != nil {
		return api.AsError(err)
	}
	w.limits, w.changed = limits, changed
	wanted := kernelLimits(limits)
	if err = w.sandbox.LimitTask(wanted); err == nil {
		return nil
	} else if api.IsKind(err, api.KindIsolation) {
		return api.AsError(err)
	}
	// Version 1 of cgroups refuses a limit that it could only meet by killing.
	if used, _ := w.sandbox.TaskMemory(); wanted.Memory > 0 && used > wanted.Memory {
		return w.exceeded(limit.Memory, float64(used), "the task holds %s of memory", limit.Memory.Format(float64(used)))
	}
	return api.Errorf(api.KindIsolation, "the task's limits cannot be enforced: %v", err).WithFix("change them with `runeward limits`")
}

func (w *warden) exceeded(field limit.Field, measured float64, format string, args ...any) *api.Error {
	return w.limits.Exceeded(w.execution.citadel.id, field, measured, format, args...)
}

// watch returns when the command has exited, or has been told to halt.
func (w *warden) watch(command *sandbox.Command, exited <-chan struct{}) {
	e := w.execution
	var clock *agentClock
	if e.agent != nil {
		clock = newAgentClock(e.agent, command)
		defer clock.save()
	}
	for {
		untilDeadline, late := e.wallClockLeft()
		untilDisk, full := w.growth.check(w.limits, false)
		untilClock, slow := clock.check(w.limits)
		why := cmp.Or(late, full, slow)
		if why == nil {
			select {
			case <-exited:
				return
			case <-w.changed:
				why = w.renew()
			case <-time.After(min(untilDeadline, untilDisk, untilClock)):
			}
		}
		if why != nil {
			w.verdict = why
			e.halt(why)
			return
		}
	}
}

// conclude finds a limit that a command ran into by itself. It follows watch.
func (w *warden) conclude(exitCode int) (halted *api.Error, stopped string) {
	e := w.execution
	if w.verdict != nil {
		return w.verdict, w.verdict.Cause // it ended before it could be halted
	}
	if _, full := w.growth.check(w.limits, true); full != nil {
		return full, full.Cause
	}
	own := w.limits[limit.Memory].Value
	if own == 0 && exitCode == 0 || !w.sandbox.RanOutOfMemory() {
		return nil, ""
	}
	// A task that has stayed well below its own limit was held by its owner's.
	_, peak := w.sandbox.TaskMemory()
	stopped = fmt.Sprintf("a process was killed at the memory limit of %d MiB", e.config.Load().MemoryLimit(e.citadel.account.patron())>>20)
	if own > 0 && (peak == 0 || float64(peak) > 0.9*own) {
		halted = w.exceeded(limit.Memory, own, "a process was killed as the task asked for more than %s of memory", limit.Memory.Format(own))
		stopped = halted.Cause
	}
	if !e.failed(exitCode) {
		e.caller.notice("%s", stopped)
		return nil, ""
	}
	return halted, stopped
}
