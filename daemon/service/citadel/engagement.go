package citadel

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/agents"
	"github.com/runeward/runeward/daemon/worker/files"
	"github.com/runeward/runeward/daemon/worker/proxy"
)

// Titles of the steps that no tool call names.
const (
	stepBefore      = "changes from before the agent started"
	stepInteractive = "the agent's work"
	stepAfter       = "changes as the agent ended"
)

// engagement is an agent at work in a task, interactively or on one prompt.
type engagement struct {
	execution *execution
	launch    agents.Launch
	turn      *turn // nil if it is interactive
	began     time.Time
	heard     atomic.Int64 // when it last showed life, in Unix nanoseconds
	spared    atomic.Int32 // its tries of needless hosts
	failure   atomic.Pointer[api.Error]

	mu    sync.Mutex
	steps []api.Step // of an interactive one
}

// agentChoice says which agent to start, and how.
type agentChoice struct {
	name, model string
	interactive bool
}

// engage makes the command an agent's. Unless it fails, the caller must call release.
func (e *execution) engage(choice agentChoice) (release func(), err error) {
	c := e.citadel
	if holes := e.request.Holes; holes.NoSandbox || holes.NoNetwork || holes.OpenNetwork {
		return nil, api.Errorf(api.KindRequest, "an agent reaches its model through the proxy, which holds its key").
			WithFix("drop --no-sandbox, --no-network and --open-network")
	}
	if !c.engaged.CompareAndSwap(false, true) {
		return nil, api.Errorf(api.KindBusy, "an agent is at work in task %s", c.id).
			WithFix("wait for it, follow it with `runeward session attach`, or add --new to make another task")
	}
	release = sync.OnceFunc(func() { c.engaged.Store(false) })
	g := &engagement{execution: e, began: time.Now()}
	if err = e.admitRun(); err == nil {
		g.launch, err = c.prepareAgent(e.caller, choice, e.request.Env)
	}
	if err != nil {
		release()
		return nil, err
	}
	e.agent, e.request.Argv = g, slices.Concat(g.launch.Argv, e.request.Argv)
	return release, nil
}

// work runs the agent's command between its first step and its last. It needs no lock.
func (g *engagement) work(command func()) {
	c, caller := g.execution.citadel, g.execution.caller
	g.cut(stepBefore, 0)
	g.touch()
	defer c.meterRun(caller, g)()
	c.agent.Store(g)
	command()
	c.agent.Store(nil)
	if g.turn == nil {
		g.cut(stepInteractive, 0)
		return
	}
	g.turn.await()
	// An agent may be stopped before it has told of a call that is at work.
	if step := g.cut(stepAfter, 0); step != nil {
		g.turn.Ended(api.ToolCall{Title: stepAfter, Failed: g.turn.outcome != nil, Step: step})
	}
}

func (g *engagement) touch() { g.heard.Store(time.Now().UnixNano()) }

// lastHeard is when the agent last said something or called its model.
func (g *engagement) lastHeard() time.Time { return time.Unix(0, g.heard.Load()) }

// cut makes a step. A failure to must not stop the agent, whose work is in the copy all the same.
func (g *engagement) cut(title string, calls int) *api.Step {
	e := g.execution
	step, err := e.citadel.cutStep(e.caller.uninterrupted(), title, calls)
	if err != nil {
		e.caller.notice("no step was kept here: %v", err)
	}
	if step != nil && g.turn == nil && title != stepBefore {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.steps = append(g.steps, *step)
	}
	return step
}

// barrier is called while a request to the agent's model is held.
func (g *engagement) barrier(ctx context.Context) {
	if g.touch(); g.turn == nil {
		g.cut(stepInteractive, 0)
	} else {
		g.turn.barrier(ctx)
	}
}

// fail gives the reason why the agent cannot go on. An interactive one is left to its user.
func (g *engagement) fail(why *api.Error) {
	if g.failure.CompareAndSwap(nil, why) && g.turn != nil {
		g.turn.cancel()
	}
}

// host finds one of the agent's own. It accepts a nil engagement.
func (g *engagement) host(name string, port uint16) (agents.Host, bool) {
	if g != nil {
		for _, host := range g.launch.Hosts {
			if host.Name == name && host.Port == port {
				return host, true
			}
		}
	}
	return agents.Host{}, false
}

// secretsFor picks those of an agent's credentials that belong to a host.
func secretsFor(credentials []agents.Credential, host string) (secrets []proxy.Secret) {
	for _, each := range credentials {
		if slices.Contains(each.Hosts, host) {
			secrets = append(secrets, proxy.Secret{Name: each.Name, Placeholder: each.Placeholder, Value: each.Value, Inject: each.Inject})
		}
	}
	return secrets
}

// report closes the agent's work. It deepens status to what a ruling needs, and judge adds that ruling. It needs c.mu.
func (g *engagement) report(result *api.ExecResult, status *files.StatusRequest) (judge func(api.Facts)) {
	e := g.execution
	g.mu.Lock()
	defer g.mu.Unlock()
	result.Agent = &api.AgentReport{Agent: g.launch.Name, Steps: g.steps, Spending: e.citadel.spending(e.terms.policy), Took: time.Since(g.began)}
	// An adapter may exit a moment before the agent's own program, which is no work left running.
	own, _, _ := strings.Cut(g.launch.Name, "-")
	result.Leftovers = slices.DeleteFunc(result.Leftovers, func(program string) bool { return program == own })
	if result.Halted == nil {
		result.Halted = g.failure.Load()
	}
	rules, err := e.changeRules(e.caller, e.citadel)
	if err != nil {
		return func(api.Facts) {}
	}
	status.Depth, status.Kinds = files.DepthReview, rules.needsKinds()
	return func(facts api.Facts) { result.Agent.Ruling = new(rules.judge(facts)) }
}
