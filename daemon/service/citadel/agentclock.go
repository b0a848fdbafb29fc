package citadel

import (
	"cmp"
	"slices"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/sandbox/cgroup"
	"github.com/runeward/runeward/daemon/service/limit"
	"github.com/runeward/runeward/daemon/store"
)

const (
	// A daemon that is killed loses count of a hundredth of the task's time, within these bounds.
	soonestSave, latestSave = time.Second, 10 * time.Second

	idleSamples = 10 // in the time of the idle limit
	// busyShare of a core is more than the timers of a program that waits take.
	busyShare = 0.02
)

// agentClock holds an agent to the run, task and idle limits.
type agentClock struct {
	agent   *engagement
	citadel *citadel
	command *sandbox.Command

	began, saved time.Time
	alive        time.Time // when a sample last showed life
	sampled      time.Time
	sample       cgroup.Activity
}

func newAgentClock(g *engagement, command *sandbox.Command) *agentClock {
	now := time.Now()
	return &agentClock{agent: g, citadel: g.execution.citadel, command: command, began: now, saved: now, alive: now, sampled: now}
}

// check says how long it can be left alone, or why the agent must stop. It accepts a nil clock.
func (k *agentClock) check(limits limit.Set) (time.Duration, *api.Error) {
	if k == nil {
		return never, nil
	}
	c := k.citadel
	saveEvery := cmp.Or(min(limit.Duration(limits[limit.Task].Value)/100, latestSave), latestSave)
	if saveEvery = max(saveEvery, soonestSave); time.Since(k.saved) >= saveEvery {
		k.save()
	}
	untilTask, usedUp := c.taskTimeLeft(limits, c.tally().AgentTime+time.Since(k.saved))
	untilRun, overran := k.runTimeLeft(limits)
	untilSample, idled := k.checkIdle(limits)
	return min(saveEvery-time.Since(k.saved), untilTask, untilRun, untilSample), cmp.Or(usedUp, overran, idled)
}

// save adds the time that has passed to the task's.
func (k *agentClock) save() {
	since := k.saved
	k.saved = time.Now()
	k.citadel.addToTally(func(tally *store.Tally) { tally.AgentTime += k.saved.Sub(since) })
}

func timeLeft(limits limit.Set, field limit.Field, used time.Duration) time.Duration {
	if allowed := limits[field].Value; allowed > 0 {
		return limit.Duration(allowed) - used
	}
	return never
}

func (c *citadel) taskTimeLeft(limits limit.Set, used time.Duration) (time.Duration, *api.Error) {
	if left := timeLeft(limits, limit.Task, used); left > 0 {
		return left, nil
	}
	return 0, limits.Exceeded(c.id, limit.Task, used.Seconds(), "the task has used its time: its runs took %s together", limit.Minutes(used))
}

func (k *agentClock) runTimeLeft(limits limit.Set) (time.Duration, *api.Error) {
	took := time.Since(k.began)
	if left := timeLeft(limits, limit.Run, took); left > 0 {
		return left, nil
	}
	return 0, limits.Exceeded(k.citadel.id, limit.Run, took.Seconds(), "the run has taken %s", limit.FormatTime(took))
}

// checkIdle spares an interactive agent, which is quiet whenever it waits for its user.
func (k *agentClock) checkIdle(limits limit.Set) (time.Duration, *api.Error) {
	allowed := limit.Duration(limits[limit.Idle].Value)
	if allowed == 0 || k.agent.turn == nil {
		return never, nil
	}
	interval := allowed / idleSamples
	if wait := interval - time.Since(k.sampled); wait > 0 {
		return wait, nil
	}
	if k.showsLife(min(busyShare, cmp.Or(limits[limit.CPU].Value, 1)/2)) || k.awaitsAnswer() {
		k.alive = k.sampled
	}
	if idle := min(time.Since(k.alive), time.Since(k.agent.lastHeard())); idle >= allowed {
		return 0, limits.Exceeded(k.citadel.id, limit.Idle, idle.Seconds(), "the agent has shown no sign of life for %s", limit.FormatTime(idle))
	}
	return interval, nil
}

// showsLife takes a sample, and looks for work or a new process since the last.
func (k *agentClock) showsLife(share float64) bool {
	before, since := k.sample, k.sampled
	k.sample, k.sampled = k.command.Activity(), time.Now()
	return (k.sample.CPU-before.CPU).Seconds() > share*k.sampled.Sub(since).Seconds() ||
		slices.ContainsFunc(k.sample.Processes, func(pid int) bool { return !slices.Contains(before.Processes, pid) })
}

func (k *agentClock) awaitsAnswer() bool {
	c := k.citadel
	return len(c.service.Approvals.List(func(question api.Approval) bool { return question.Task == c.id && isOfARunningCommand(question) })) > 0
}
