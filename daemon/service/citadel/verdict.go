package citadel

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/service/approval"
	"github.com/runeward/runeward/daemon/worker/hostview"
)

// describeHoles lists the holes as Chronicle metadata: keys alternate with values.
func describeHoles(holes api.Holes) (meta []string) {
	lists := map[string][]string{"allow_write": holes.AllowWrite, "hide": holes.Hide, "reveal": holes.Reveal, "env_passed": holes.PassEnv}
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		if len(lists[key]) > 0 {
			meta = append(meta, key, strings.Join(lists[key], "\n"))
		}
	}
	for key, set := range map[string]bool{"no_network": holes.NoNetwork, "open_network": holes.OpenNetwork, "no_sandbox": holes.NoSandbox} {
		if set {
			meta = append(meta, key, "true")
		}
	}
	return meta
}

// prepare plans the command's view, and gathers the terms that it runs under.
func (e *execution) prepare() error {
	c, request := e.citadel, e.request
	view := c.inImage(e.viewRequest(c.account, c.record().Folder.Path, request.Env, request.Holes))
	if e.layout.holes = request.Holes; e.agent != nil {
		view.Tools = append(view.Tools, e.agent.launch.Tools...)
	}
	if err := e.planView(view); err != nil {
		return err
	}
	rules, err := e.policyFor(e.caller, c, e.layout.plan, request.Env)
	if err == nil {
		err = cmp.Or(c.checkRoot(rules, e.layout.plan), c.keepPolicies(rules.policies))
	}
	if err != nil {
		return err
	}
	e.layout.readOnly, e.layout.binaries = rules.readOnly, rules.Binaries()
	e.layout.judgesExecs = rules.JudgesExecs()
	if e.layout.walls, err = c.planWalls(e.caller, rules.Policy, view, e.layout.plan); err != nil {
		refused := c.event(e.caller, "sandbox", "refuse", "reason", api.AsError(err).Cause)
		refused.Args, refused.Verdict = request.Argv, string(policy.Deny)
		e.Chronicle.Witness(refused)
		return err
	}
	e.layout.powers = c.isImageRoot() && !e.layout.walls.Hardened
	e.layout.adapters = e.Layout.HasAdapters(c.account.uid)
	e.terms = &terms{caller: e.caller, policy: rules.Policy, registries: sync.OnceValue(func() []hostview.Registry {
		return e.registries(c, e.caller, view)
	})}
	e.terms.imageRegistries = c.imageRegistries(e.caller)
	e.terms.prices, e.terms.regime = e.prices, rules.regime
	rules.regime.announce(e.caller)
	if e.terms.provisions, err = c.provide(e.caller, rules.Policy, view, e.layout.plan.Home); err == nil && e.agent != nil {
		e.terms.provisions.addAgent(e.agent.launch)
	}
	return err
}

// decide returns the policy's word on the command.
func (e *execution) decide() (tool, action string, decision policy.Decision) {
	request, rules := e.request, e.terms.policy
	if c := e.call; c != nil {
		judged := c.action()
		c.decision = rules.Judge(judged)
		return judged.Tool, judged.Text, c.decision
	}
	tool, action, decision = charter.ToolTerminal, "attach", rules.JudgeTerminal()
	if !request.Shell {
		tool, action, decision = charter.ToolShell, strings.Join(request.Argv, " "), rules.JudgeCommand(request.Argv)
	} else if len(request.Argv) > 1 && decision.Verdict == policy.Allow {
		decision = rules.JudgeCommand(request.Argv) // calling a command a shell must not excuse it
	}
	if decision.Verdict != policy.Deny && (request.Holes.OpenNetwork || request.Holes.NoSandbox) {
		if open := rules.JudgeOpenNetwork(); open.Verdict != policy.Allow {
			decision = open
		}
	}
	if hole := e.config.Load().Holes.Forbidden(request.Holes); hole != "" {
		decision = policy.Decision{Verdict: policy.Deny, Rule: "host:holes", Reason: "this host's administrator does not allow " + hole}
	}
	return tool, action, decision
}

// judge records the verdict on the command, and has any approval that it needs.
func (e *execution) judge() (chronicle.Entry, error) {
	if err := e.prepare(); err != nil {
		return chronicle.Entry{}, err
	}
	return e.judgePrepared()
}

func (e *execution) judgePrepared() (event chronicle.Entry, err error) {
	tool, action, decision := e.decide()
	defer func() { e.citadel.account.counts.addVerdict(tool, verdictOf(err)) }()
	meta := append(describeHoles(e.request.Holes), "agent", e.request.Agent, "model", e.request.Model, "exposed", strings.Join(e.terms.provisions.scope.Exposed, " "))
	record := func(verdict policy.Verdict, more ...string) (chronicle.Entry, error) {
		event := e.citadel.event(e.caller, tool, action, slices.Concat(meta, more, []string{"rule", decision.Rule})...)
		event.Args, event.Verdict = e.request.Argv, string(verdict)
		if e.call != nil {
			event.Args = e.call.action().Argv
			addMeta(&event, append(e.call.meta(), "session", e.call.session)...)
		}
		e.terms.regime.name(&event)
		return event, e.recordVerdict(event)
	}
	// recordWithinRations turns the verdict into a denial if a ration is spent.
	recordWithinRations := func(verdict policy.Verdict, more ...string) (chronicle.Entry, error) {
		rule, why := e.overRation()
		if why == nil {
			rule, why = e.overUsage()
		}
		if why == nil {
			return record(verdict, more...)
		}
		decision.Rule = rule
		event, err := record(policy.Deny, "reason", why.Cause)
		return event, cmp.Or(err, error(why))
	}
	if decision.Verdict == policy.Deny {
		event, err = record(policy.Deny, "reason", decision.Reason)
	} else {
		event, err = recordWithinRations(decision.Verdict, "reason", decision.Reason)
	}
	switch {
	case err != nil:
	case decision.Verdict == policy.Ask && !e.request.Shell: // an approval could not bind what is typed later
		var id string
		if id, err = e.awaitOwnApproval(decision); err == nil {
			event, err = recordWithinRations(policy.Allow, "approval_id", id)
		}
	case decision.Verdict != policy.Allow:
		err = refusal(decision)
	}
	if err != nil {
		return event, err
	}
	for _, notice := range e.layout.plan.Notices {
		e.caller.notice("%s", notice)
	}
	if !e.request.Holes.NoSandbox {
		for _, notice := range e.terms.provisions.notices {
			e.caller.notice("%s", notice)
		}
	}
	return event, nil
}

// verdictOf says what has become of an action whose judging ended so.
func verdictOf(err error) api.Verdict {
	switch {
	case err == nil:
		return api.Allow
	case api.AsError(err).Approval != "":
		return api.Ask
	}
	return api.Deny
}

// recordVerdict counts a command that is allowed in the same transaction, so that two cannot both take the last place.
func (e *execution) recordVerdict(event chronicle.Entry) error {
	var counters []policy.Counter
	if event.Verdict == string(policy.Allow) {
		counters = e.execCounters()
	}
	spent, err := e.citadel.spendCalls(counters, event)
	if spent != nil {
		why := errMaxExecs(spent.Max)
		event.Verdict, event.Meta["rule"], event.Meta["reason"] = string(policy.Deny), spent.Key, why.Cause
		return cmp.Or(e.recordVerdict(event), error(why))
	}
	if _, explained := errors.AsType[*api.Error](err); err == nil || explained {
		return err
	}
	return errUnrecorded("nothing ran", err)
}

// commandLine is what an approval of a command is bound to, beside its holes.
type commandLine struct {
	argv []string
	dir  string // from the top of the copy, if it lies there
	// These are set for an exec within a running command.
	path, starter string
}

// awaitApproval returns the id of an approval of this very command line.
func (e *execution) awaitApproval(ctx context.Context, line commandLine, grounds policy.Decision) (string, error) {
	action := e.spell(line, e.terms.provisions.redact)
	question := approval.Question{
		Binding:  fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %#v %q%s", line.argv, e.request.Holes, line.dir, line.path))),
		Approval: api.Approval{Subject: api.SubjectCommand, Action: action, Program: line.starter},
	}
	return e.putQuestion(ctx, question, action != e.spell(line, strings.Clone), grounds)
}

// putQuestion returns the id of an approval, or the refusal.
func (e *execution) putQuestion(ctx context.Context, question approval.Question, censored bool, grounds policy.Decision) (string, error) {
	// The owner chooses what is a secret, and so could choose what the approver does not see.
	if censored && e.terms.policy.ApprovedByOther() {
		return "", api.Errorf(api.KindPolicy, "the command needs approval, but holds a secret's value, which its approver cannot be shown").
			WithFix("have it read the secret's variable instead")
	}
	question.Rule, question.Reason = grounds.Rule, grounds.Reason
	if !isOfARunningCommand(question.Approval) { // those are followed all along
		defer e.followQuestions(func(asked api.Approval) bool {
			return asked.Subject == api.SubjectCommand && asked.Action == question.Action
		})()
	}
	decision, err := e.citadel.ask(ctx, question, e.terms.policy.ApprovedByOther(), e.patience(question))
	if e.call != nil && !isOfARunningCommand(question.Approval) {
		e.call.approvalID = decision.Approval.ID
	}
	refused := refusal(grounds)
	switch {
	case err != nil && decision.Approval.ID == "", ctx.Err() != nil:
		return "", cmp.Or(err, ctx.Err())
	case decision.Answer == api.Approved && err == nil:
		return decision.Approval.ID, nil
	case decision.Answer == "":
		refused.Approval, refused.ByOther = decision.Approval.ID, decision.Approval.ByOther
	default:
		refused.Cause = unapproved(decision.Answer)
	}
	return "", refused
}

// spell writes the command as an approver should see it, with the options that change its sandbox.
func (e *execution) spell(line commandLine, censor func(string) string) string {
	var words []string
	for pair := range slices.Chunk(describeHoles(e.request.Holes), 2) {
		option := "--" + strings.ReplaceAll(strings.Replace(pair[0], "env_passed", "pass_env", 1), "_", "-")
		for value := range strings.SplitSeq(pair[1], "\n") {
			words = append(words, strings.TrimSuffix(option+"="+shellWord(value), "=true"))
		}
	}
	if slices.Sort(words); len(words) > 0 {
		words = append(words, "--")
	}
	for _, argument := range line.argv {
		words = append(words, shellWord(censor(argument))) // first, since quoting respells a value
	}
	text := censor(strings.Join(words, " "))
	if line.dir != "." {
		return "(in " + shellWord(line.dir) + ") " + text
	}
	return text
}

func refusal(decision policy.Decision) *api.Error {
	kind, cause := api.KindPolicy, policy.ReasonDenied
	if decision.Verdict == policy.Ask {
		kind, cause = api.KindApproval, policy.ReasonApproval
	}
	if decision.Reason != "" && decision.Reason != cause {
		cause += ": " + decision.Reason
	}
	return api.Errorf(kind, "%s", cause)
}
