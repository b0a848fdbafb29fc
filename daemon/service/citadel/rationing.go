package citadel

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/request"
	"github.com/runeward/runeward/daemon/service/limit"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/proxy"
)

// The rules that refuse for a ration. Those that count are the keys of their counters too.
const (
	ruleWallClock = "rationing.wall_clock"
	ruleMaxExecs  = "rationing.max_execs"
	ruleEgress    = "rationing.egress_requests"
	ruleLoop      = "rationing.loop_threshold"
	ruleRationing = "rationing"
	ruleTaskTime  = "limits.task"
)

const (
	reasonEgress = "policy: egress budget exceeded"
	rationFix    = "raise %s in the Charter, or make another task"
)

// rationBook is what a task has used of its rations, besides its [callCounts].
type rationBook struct {
	mu       sync.Mutex
	tally    *store.Tally                      // nil until it is loaded
	failures map[[sha256.Size]byte][]time.Time // the recent ones, by action
}

// loadTally needs c.rations.mu.
func (c *citadel) loadTally() *store.Tally {
	if c.rations.tally == nil {
		stored, _ := store.Tallies.Get(c.service.Store, c.account.uid, c.id)
		c.rations.tally = &stored
	}
	return c.rations.tally
}

func (c *citadel) tally() store.Tally {
	c.rations.mu.Lock()
	defer c.rations.mu.Unlock()
	return *c.loadTally()
}

// addToTally keeps a change that cannot be stored for as long as the daemon runs.
func (c *citadel) addToTally(add func(*store.Tally), events ...chronicle.Entry) {
	c.rations.mu.Lock()
	defer c.rations.mu.Unlock()
	tally := c.loadTally()
	add(tally)
	c.logFailure("store what the task has used",
		c.service.transact(func(tx *bbolt.Tx) error { return store.Tallies.Put(tx, c.account.uid, c.id, *tally) }, events...))
}

func rationCounter(key string, most int) []policy.Counter {
	if most == 0 {
		return nil
	}
	return []policy.Counter{{Key: key, Max: most}}
}

func (e *execution) execCounters() []policy.Counter {
	if e.call != nil && e.call.followed {
		return nil
	}
	return rationCounter(ruleMaxExecs, e.terms.policy.Rationing().MaxExecs)
}

// egressCounters is spent by a connection's verdict and by each request's. The first request rides on its connection's.
func (p *passage) egressCounters() []policy.Counter {
	const firstRequest = 2
	if p.verdicts.Add(1) == firstRequest {
		return nil
	}
	return rationCounter(ruleEgress, p.terms.policy.Rationing().EgressRequests)
}

// unjudgedEgress is egressCounters for a request to a model, unless a rule's verdict has counted it.
func (p *passage) unjudgedEgress() []policy.Counter {
	if p.inspected.Ask == proxy.AskAll {
		return nil
	}
	return p.egressCounters()
}

// refuseEgress also ends the run of an agent that can no longer reach its model.
func (p *passage) refuseEgress() *objection {
	if host, _ := p.agent.host(p.Host, p.Port); host.Model {
		p.agent.fail(api.Errorf(api.KindBudget, reasonEgress).WithFix(rationFix, ruleEgress))
	}
	return &objection{code: request.Budget, rule: ruleEgress, detail: reasonEgress}
}

func errMaxExecs(most int) *api.Error {
	return api.Errorf(api.KindBudget, "policy: max execs exceeded").WithFix("it has run its %d; "+rationFix, most, ruleMaxExecs)
}

// wallClockLeft is [never] without a wall clock. Once none is left, it says so.
func (e *execution) wallClockLeft() (time.Duration, *api.Error) {
	allowed, age := e.terms.policy.Rationing().WallClock, time.Since(e.citadel.record().Created)
	switch {
	case allowed == 0:
		return never, nil
	case age < allowed:
		return allowed - age, nil
	}
	return 0, api.Errorf(api.KindBudget, "policy: wall-clock deadline exceeded").
		WithFix("the task is %s old and may live %s; "+rationFix, limit.FormatTime(age), limit.FormatTime(allowed), ruleWallClock)
}

// overRation names the ration or limit that keeps the command from starting, if one does.
func (e *execution) overRation() (rule string, why *api.Error) {
	c, holes, rations := e.citadel, e.request.Holes, e.terms.policy.Rationing()
	if _, why := e.wallClockLeft(); why != nil {
		return ruleWallClock, why
	}
	if c.tally().Looped {
		return ruleLoop, api.Errorf(api.KindPolicy, "policy: runaway loop detected").
			WithFix("task %s runs nothing more; its work can still be committed, and --new makes another", c.id)
	}
	if counters := e.execCounters(); counters != nil && c.refuseSpent(counters, ruleMaxExecs) != nil {
		return ruleMaxExecs, errMaxExecs(rations.MaxExecs)
	}
	if rations.EgressRequests > 0 && (holes.OpenNetwork || holes.NoSandbox) ||
		holes.NoSandbox && (rations.Memory > 0 || rations.CPUs > 0 || rations.WallClock > 0) {
		return ruleRationing, api.Errorf(api.KindPolicy, "%s: the Charter's [rationing] could not hold this command", policy.ReasonDenied).
			WithFix("drop --no-sandbox and --open-network")
	}
	if e.agent == nil {
		return "", nil
	}
	set, _, err := e.limits()
	if err != nil {
		return ruleTaskTime, api.AsError(err)
	}
	_, why = c.taskTimeLeft(set, c.tally().AgentTime)
	return ruleTaskTime, why
}

// failed tells whether a command that has ended did not succeed. An agent is killed once its turn is over, so its status says nothing.
func (e *execution) failed(exitCode int) bool {
	if e.agent == nil || e.agent.turn == nil {
		return exitCode != 0
	}
	t := e.agent.turn
	t.await()
	t.state.Lock()
	defer t.state.Unlock()
	return t.outcome != nil && !t.canceled
}

// watchForLoop blocks the task once one action has failed too often.
func (e *execution) watchForLoop(result api.ExecResult, err error) {
	c, loops := e.citadel, e.terms.policy.Rationing().Loops
	if len(loops) == 0 || err != nil && !api.IsKind(err, api.KindNoProgram) && (e.call == nil || !api.IsKind(err, api.KindRequest)) {
		return
	}
	action := fmt.Appendf(nil, "%s %q", e.verdict.Tool, e.request.Argv)
	if e.agent != nil && e.agent.turn != nil {
		action = append(action, e.agent.turn.prompt...)
	}
	if c.rations.note(sha256.Sum256(action), err != nil || e.failed(result.ExitCode), loops, time.Now()) {
		event := c.event(e.caller, "workspace", "block", "rule", ruleLoop, "reason", "the same command has failed too often")
		c.addToTally(func(tally *store.Tally) { tally.Looped = true }, event)
	}
}

// note counts a failure, or clears the count, and reports whether that makes a loop.
func (b *rationBook) note(action [sha256.Size]byte, failed bool, loops []charter.Loop, now time.Time) (looped bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !failed {
		delete(b.failures, action)
		return false
	}
	if b.failures == nil {
		b.failures = map[[sha256.Size]byte][]time.Time{}
	}
	b.failures[action] = append(b.failures[action], now)
	times := b.failures[action]
	b.failures[action] = times[max(len(times)-charter.MaxLoopThreshold, 0):]
	maps.DeleteFunc(b.failures, func(_ [sha256.Size]byte, times []time.Time) bool {
		return !slices.ContainsFunc(loops, func(loop charter.Loop) bool { return now.Sub(times[len(times)-1]) <= loop.Window })
	})
	return slices.ContainsFunc(loops, func(loop charter.Loop) bool {
		return len(times) >= loop.Threshold && now.Sub(times[len(times)-loop.Threshold]) <= loop.Window
	})
}

// describeRations lists those that the task has, and uses up.
func (c *citadel) describeRations(rations charter.Rationing) (described []api.Limit) {
	if allowed, age := rations.WallClock, time.Since(c.record().Created); allowed > 0 {
		described = append(described, api.Limit{
			Field: ruleWallClock, Value: allowed.Minutes(), Unit: "minutes", Text: limit.FormatTime(allowed),
			Origin: api.FromCharter, Used: age.Minutes(), UsedText: limit.FormatTime(age),
		})
	}
	counts, _ := store.Calls.Get(c.service.Store, c.account.uid, c.id)
	for _, counter := range slices.Concat(rationCounter(ruleMaxExecs, rations.MaxExecs), rationCounter(ruleEgress, rations.EgressRequests)) {
		used := counts[counter.Key]
		described = append(described, api.Limit{
			Field: counter.Key, Value: float64(counter.Max), Unit: "calls", Text: strconv.Itoa(counter.Max),
			Origin: api.FromCharter, Used: float64(used), UsedText: strconv.Itoa(used),
		})
	}
	return described
}
