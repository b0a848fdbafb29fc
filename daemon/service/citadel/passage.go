package citadel

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/request"
	"github.com/runeward/runeward/daemon/service/approval"
	"github.com/runeward/runeward/daemon/worker/proxy"
)

const (
	ruleApproval = "approval-" // followed by its id
	// maxSpared is how often an agent tries a needless host by itself. Later tries are some command's.
	maxSpared    = 2
	reasonNobody = "would wait for approval; the command line asks no one"
)

// passage is one connection, from its verdict to its end. Only billed changes once that is given.
type passage struct {
	proxy.Attempt
	gate             *gate
	terms            *terms
	agent            *engagement // at work when it was opened, if any
	program          string
	pid              uint32 // of its program, as the sandbox sees it
	stepID, approval string
	decision         policy.Decision
	inspected        *proxy.Inspection
	billed           atomic.Pointer[terms] // those that admitted its latest request to a model
	verdicts         atomic.Int64          // that count as egress
}

// objection is why a connection or a request goes no further.
type objection struct {
	code              request.Code
	rule, detail, fix string
	request           string   // for the report
	meta              []string // for the Chronicle
	unreported        bool     // only the Chronicle and the client hear of it
}

func (p *passage) target() string { return target(p.Host, p.Port) }
func (p *passage) folder() string { return p.gate.citadel.record().Folder.Path }

// admit gives the connection's verdict, and has recorded one that allows it.
func (p *passage) admit(ctx context.Context) (proxy.Verdict, *objection) {
	c := p.gate.citadel
	p.decision = p.terms.policy.JudgeHost(p.Host, p.Port, c.grants(p.terms))
	if p.decision.Verdict == policy.Deny {
		return proxy.Verdict{}, &objection{code: request.Denied, rule: p.decision.Rule, detail: p.decision.Reason}
	}
	if refused := p.checkBinaries(); refused != nil {
		return proxy.Verdict{}, refused
	}
	if p.decision.Verdict == policy.Ask {
		if refused := p.askToConnect(ctx); refused != nil {
			return proxy.Verdict{}, refused
		}
	}
	// A Charter that opens a registry has not asked for the user's login, so it does not publish with it.
	if !p.decision.ReadOnly && len(p.registrySecrets()) > 0 {
		p.decision.ReadOnly = p.terms.policy.GrantsOnlyReads(p.Host, p.Port, c.grants(p.terms))
	}
	inspection, err := p.inspection()
	if err != nil {
		c.logFailure("issue a certificate", err)
		return proxy.Verdict{}, &objection{code: request.Denied, detail: "no certificate could be issued for it"}
	}
	p.inspected = inspection
	if refused := p.record(p.decision.Rule, append(p.egressCounters(), policy.ConnectionCounters(p.decision)...)); refused != nil {
		return proxy.Verdict{}, refused
	}
	return proxy.Verdict{
		Allow: true, AllowPrivate: p.decision.AllowPrivate, Inspect: inspection,
		AllowLinkLocal: p.decision.AllowPrivate && c.service.config.Load().Network.AllowLinkLocal,
	}, nil
}

func (p *passage) checkBinaries() *objection {
	for _, endpoint := range p.decision.Endpoints {
		if len(endpoint.Binaries) == 0 {
			continue
		}
		if holder, ok := p.gate.sandbox.HeldOnlyBy(p.From, p.To, endpoint.Binaries); !ok {
			return &objection{
				code: request.Binary, rule: endpoint.Charter.Name + ":" + endpoint.Place + ".binaries",
				detail: "only " + strings.Join(endpoint.Binaries, ", ") + " may connect to it",
				meta:   []string{"endpoint", endpoint.Name, "binary", holder, "binaries", strings.Join(endpoint.Binaries, "\n")},
			}
		}
	}
	return nil
}

func (p *passage) askToConnect(ctx context.Context) *objection {
	if p.agent != nil && slices.Contains(p.agent.launch.Needless, p.Host) && p.agent.spared.Add(1) <= maxSpared {
		return &objection{code: request.Denied, rule: p.decision.Rule, detail: reasonNobody, fix: allowCommand(p.Host, p.Port, p.folder()), unreported: true}
	}
	question := approval.Question{Binding: p.target(), Lasting: true, Approval: api.Approval{
		Subject: api.SubjectConnection, Action: p.target(), Rememberable: p.decision.Grantable && !p.terms.policy.ApprovedByOther(),
	}}
	question.Offer = api.Rule{Host: p.Host, Port: p.Port, Folder: p.folder(), ReadOnly: p.decision.ReadOnly}
	rule, refused := p.ask(ctx, question, p.decision)
	if refused != nil {
		if question.Rememberable {
			refused.fix = allowCommand(p.Host, p.Port, p.folder())
		}
		return refused
	}
	// Whoever approves a name has not seen the address that it will resolve to.
	p.decision.Verdict, p.decision.Rule = policy.Allow, rule
	p.decision.AllowPrivate = p.decision.AllowPrivate || p.Host == policy.Localhost || net.ParseIP(p.Host) != nil
	if now := p.terms.policy.JudgeHost(p.Host, p.Port, p.gate.citadel.grants(p.terms)); now.Verdict == policy.Allow {
		p.decision = now // the answer was remembered
	}
	return nil
}

// ask holds an action until its question is answered, and returns the name of its approval.
func (p *passage) ask(ctx context.Context, question approval.Question, grounds policy.Decision) (rule string, _ *objection) {
	c := p.gate.citadel
	question.Program, question.Rule, question.Reason = p.program, grounds.Rule, grounds.Reason
	decision, err := c.ask(ctx, question, p.terms.policy.ApprovedByOther(), approval.GiveUp)
	refused := &objection{code: request.Approval, rule: grounds.Rule, meta: []string{"approval_id", decision.Approval.ID}}
	switch {
	case ctx.Err() != nil && decision.Approval.ID != "":
		refused.detail = "its program left before an answer came; `runeward approve " + decision.Approval.ID + "` lets the next try pass"
	case err != nil && c.service.stopping.Err() != nil:
		refused.detail = "the daemon stopped before an answer came"
	case err != nil:
		refused.detail = err.Error()
	case decision.Answer == api.Approved:
		if question.Subject == api.SubjectConnection { // its requests, which may be many at once, have only their rule
			p.approval = decision.Approval.ID
		}
		return ruleApproval + decision.Approval.ID, nil
	case decision.Answer != "":
		refused.detail = unapproved(decision.Answer)
	case grounds.Reason == policy.ReasonUnlisted:
		refused.detail = reasonNobody
	default:
		refused.detail = grounds.Reason + "; " + reasonNobody
	}
	return "", refused
}

// record stores a verdict that allows something, and spends its budgets.
func (p *passage) record(rule string, counters []policy.Counter, meta ...string) *objection {
	c := p.gate.citadel
	event := c.event(p.terms.caller, toolEgress, p.target(), slices.Concat(meta, p.links(), []string{"rule", rule})...)
	spent, err := c.spendCalls(counters, event)
	switch {
	case err != nil:
		return &objection{code: request.Denied, rule: rule, detail: "it could not be recorded"}
	case spent != nil && spent.Key == ruleEgress:
		return p.refuseEgress()
	case spent != nil:
		return &objection{code: request.Budget, rule: rule, detail: describeSpent(*spent)}
	}
	return nil
}

// refuse witnesses an objection, and returns what to tell the client.
func (p *passage) refuse(why objection) (explanation string) {
	line := p.line(api.Refused, why.detail)
	line.Rule, line.Fix, line.Request = why.rule, why.fix, why.request
	witness := p.gate.witness
	if why.unreported {
		witness = p.gate.recordMiss
	}
	witness(line, slices.Concat(p.links(), why.meta, []string{"reason_code", string(why.code)})...)
	if explanation = why.detail; explanation == reasonNobody {
		explanation = "the sandbox's policy does not allow it"
	}
	if why.fix != "" {
		explanation += ".\nTo allow it, run outside the sandbox: " + why.fix
	}
	return explanation
}

func (p *passage) line(outcome api.Outcome, detail string) api.Connection {
	return api.Connection{Host: p.Host, Port: p.Port, Outcome: outcome, Rule: p.decision.Rule, Detail: detail, Program: p.program}
}

// Witness implements [proxy.Passage].
func (p *passage) Witness(outcome api.Outcome, detail string) {
	line := p.line(outcome, detail)
	switch outcome {
	case api.Tunneled:
		p.gate.report(line) // its verdict is its record
		return
	case api.Private:
		if strings.HasPrefix(line.Rule, ruleApproval) && !p.decision.AllowPrivate {
			line.Fix = allowCommand(p.Host, p.Port, p.folder())
		}
	case api.Unresolved, api.Unreachable:
		if p.Host != policy.Localhost && p.terms.provisions.usesProxy && p.gate.citadel.service.config.Load().Network.UpstreamProxy == "" {
			line.Detail += "; your own programs go through a proxy, which the administrator must set as upstream_proxy in /etc/runeward/host.toml"
		}
	}
	p.gate.witness(line, p.links()...)
}

// WitnessSecret implements [proxy.Passage].
func (p *passage) WitnessSecret(name string) {
	c := p.gate.citadel
	c.service.Chronicle.Witness(c.event(p.terms.caller, toolEgress, p.target(), append(p.links(), "secrets", name, "rule", p.decision.Rule)...))
	p.gate.tell(func(log *connectionLog) { log.addSecret(p.target(), name) })
}
