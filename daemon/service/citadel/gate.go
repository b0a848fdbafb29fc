package citadel

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/hostname"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/service/budget"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/daemon/worker/proxy"
)

const toolEgress = "egress"

// gate judges one sandbox's connections, and tells its running commands of them.
type gate struct {
	citadel *citadel
	sandbox *sandbox.Sandbox // set before its first connection

	mu     sync.Mutex
	terms  *terms // of the latest command; nil before the first
	logs   []*connectionLog
	missed misses
}

// terms are what a command's connections are judged by.
type terms struct {
	caller     Caller
	policy     *policy.Policy
	regime     *regime
	provisions *provisions
	registries func() []hostview.Registry // slow the first time
	prices     func() (api.Prices, error) // likewise
	bill       budget.Bill
	// imageRegistries is slow the first time, and nil for a view of the host.
	imageRegistries func() []policy.Endpoint
}

// watch starts a command's log. Calling the result ends it.
func (g *gate) watch(latest *terms) (finish func() []api.Connection) {
	log := &connectionLog{}
	g.citadel.forgetRequestAnswers()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.terms, g.logs = latest, append(g.logs, log)
	return func() []api.Connection {
		g.citadel.forgetRequestAnswers()
		g.mu.Lock()
		g.logs = slices.DeleteFunc(g.logs, func(other *connectionLog) bool { return other == log })
		sums := g.missed.drain()
		g.mu.Unlock()
		for _, sum := range sums {
			g.recordMiss(sum, "count", strconv.Itoa(sum.Count), "request", sum.Request)
		}
		g.citadel.closeBill(latest.caller, latest)
		return log.finish()
	}
}

func (g *gate) current() *terms {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.terms
}

// grants reads the rules anew each time, so that one counts from the moment it is saved or forgotten.
func (c *citadel) grants(t *terms) policy.Grants {
	folder := c.record().Folder.Path
	rules, _ := c.service.Rules(t.caller, struct{}{}) // unreadable rules allow nothing
	return c.agent.Load().grant(policy.Grants{
		Remembered:      slices.DeleteFunc(rules, func(rule api.Rule) bool { return !covers(rule, folder) }),
		SecretHosts:     t.provisions.opened,
		ImageRegistries: t.imageRegistries,
		Registries: func() (endpoints []policy.Endpoint) {
			for _, registry := range t.registries() {
				endpoints = append(endpoints, policy.Endpoint{Host: registry.Host, Port: registry.Port})
			}
			return endpoints
		},
	})
}

// grant adds the agent's hosts. It accepts a nil engagement.
func (g *engagement) grant(grants policy.Grants) policy.Grants {
	if g != nil {
		grants.Agent = g.launch.Name
		for _, host := range g.launch.Hosts {
			grants.AgentHosts = append(grants.AgentHosts, policy.Endpoint{Host: host.Name, Port: host.Port})
		}
	}
	return grants
}

// Judge implements [proxy.Gate].
func (g *gate) Judge(ctx context.Context, attempt proxy.Attempt) (proxy.Verdict, proxy.Passage) {
	terms := g.current()
	if terms == nil {
		return proxy.Verdict{}, nil
	}
	p := &passage{gate: g, terms: terms, agent: g.citadel.agent.Load(), Attempt: attempt}
	p.program, p.pid = g.sandbox.Opener(attempt.From, attempt.To)
	if p.agent != nil {
		p.stepID = g.citadel.stepID(p.agent.execution.caller)
	}
	verdict, refused := p.admit(ctx)
	if refused != nil {
		return proxy.Verdict{Explanation: p.refuse(*refused)}, nil
	}
	return verdict, p
}

// Witness implements [proxy.Gate].
func (g *gate) Witness(host string, port uint16, outcome api.Outcome, detail string) {
	g.witness(api.Connection{Host: host, Port: port, Outcome: outcome, Detail: detail})
}

// witness records and reports a connection or request that no recorded verdict describes.
func (g *gate) witness(connection api.Connection, meta ...string) {
	g.mu.Lock()
	ownEvent := len(g.logs) == 0 || g.missed.add(connection) // only a command's end records the sums
	g.mu.Unlock()
	if ownEvent {
		g.recordMiss(connection, meta...)
	}
	g.report(connection)
}

func (g *gate) recordMiss(connection api.Connection, meta ...string) {
	caller := g.citadel.service.onBehalfOf(g.citadel)
	if terms := g.current(); terms != nil {
		caller = terms.caller
	}
	event := g.citadel.event(caller, toolEgress, target(connection.Host, connection.Port), append(meta,
		"outcome", string(connection.Outcome), "rule", connection.Rule, "reason", connection.Detail, "program", connection.Program)...)
	switch connection.Outcome {
	case api.Tunneled:
	case api.Refused, api.Cut, api.Private:
		event.Verdict = string(policy.Deny)
	default:
		event.Verdict = "error"
	}
	g.citadel.service.Chronicle.Witness(event)
}

func (g *gate) report(connection api.Connection) {
	g.tell(func(log *connectionLog) { log.add(connection) })
}

func (g *gate) tell(note func(*connectionLog)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, log := range g.logs {
		note(log)
	}
}

// witnessUnanswered reports the connections to the sandbox's own loopback that were likely meant for the host's.
func (g *gate) witnessUnanswered(t *terms) {
	for _, missed := range g.sandbox.Network.Unanswered() {
		if !hostListens(missed.Port) {
			continue
		}
		decision := t.policy.JudgeHost(policy.Localhost, missed.Port, g.citadel.grants(t))
		if decision.Verdict == policy.Allow {
			continue
		}
		missed.Outcome, missed.Rule, missed.Detail = api.Refused, decision.Rule, "nothing listens there in the sandbox, but something does on the host"
		if decision.Grantable {
			missed.Fix = allowCommand(missed.Host, missed.Port, g.citadel.record().Folder.Path)
		}
		g.witness(missed)
	}
}

func allowCommand(host string, port uint16, folder string) string {
	return "runeward rules allow " + target(host, port) + " --yes" + scopeOption(folder)
}

func scopeOption(folder string) string {
	if folder == "" {
		return " --everywhere"
	}
	return " --folder " + shellWord(folder)
}

// registries asks the owner's own tools where they fetch packages.
func (s *Service) registries(c *citadel, caller Caller, view hostview.Request) (found []hostview.Registry) {
	caller.Context = s.stopping
	var registries []hostview.Registry
	if err := s.ask(caller, c.account, hostview.CallRegistries, view, &registries); s.stopping.Err() == nil {
		c.logFailure("find the package registries", err)
	}
	for _, registry := range registries {
		if host, err := hostname.Normalize(registry.Host); err == nil {
			if registry.Host = host; view.Image != nil {
				registry.Secrets = nil // an image does not get the user's logins by naming their server
			}
			found = append(found, registry)
		}
	}
	return found
}

// shellWord quotes text for a command that the user may paste.
func shellWord(text string) string {
	quoted, err := syntax.Quote(text, syntax.LangBash)
	if err != nil {
		return "."
	}
	return quoted
}
