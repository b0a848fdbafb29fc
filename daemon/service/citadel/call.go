package citadel

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/policy"
)

// call is what an [execution] has besides if its output comes back whole.
type call struct {
	api.CallRequest
	// path is where a file tool works or a program starts: from the top of the workspace, if it lies there.
	path string
	// followed says that path is where a link has led, in a call that is counted already.
	followed bool
	// session is set for a turn of one. Then live hears of the program's start, and returns where its outputs go as they come.
	session string
	live    func() []io.Writer

	decision   policy.Decision
	approvalID string // of its question, whatever the answer

	stdout, stderr string
	leadsTo        string // where path leads, if through a link; nothing was done then
}

// ballast spaces out collections once calls come: the live heap is so small that there would be one every few dozen.
var ballast = sync.OnceValue(func() []byte { return make([]byte, 16<<20) })

// Call judges, records and performs one call. A refusal is in the result.
func (s *Service) Call(caller Caller, request api.CallRequest) (api.CallResult, error) {
	caller, c, err := s.reach(caller, request.Task)
	if err != nil {
		return api.CallResult{}, err
	}
	ballast()
	first := &call{CallRequest: request}
	if err := first.locate(c.record().Workdir); err != nil {
		return api.CallResult{}, err
	}
	result, err := s.makeCall(caller, c, first)
	if err != nil || first.leadsTo == "" {
		return result, err
	}
	// What a link leads to needs a verdict of its own.
	request.Path = first.leadsTo
	second := &call{CallRequest: request, followed: true}
	if err := second.locate(c.record().Workdir); err != nil {
		return api.CallResult{}, err
	}
	if result, err = s.makeCall(caller, c, second); second.leadsTo != "" {
		return api.CallResult{}, api.Errorf(api.KindConflict, "%q changed while it was being opened", first.Path).WithFix("try again")
	}
	return result, err
}

func (s *Service) makeCall(caller Caller, c *citadel, call *call) (api.CallResult, error) {
	// A hang-up ends the call, but once that is answered, not what it has left running.
	client := caller.Context
	var hangUp context.CancelFunc
	caller.Context, hangUp = context.WithCancel(context.WithoutCancel(client))
	defer context.AfterFunc(client, hangUp)()

	e := &execution{
		Service: s, caller: caller, citadel: c, call: call, prices: s.pricesOf(caller, c.account, call.Env), halted: make(chan *api.Error, 1),
		request: api.ExecRequest{Argv: call.argv(), Env: call.Env, Umask: 0o022},
	}
	if err := e.admitCall(); err != nil {
		return e.callRefused(err)
	}
	began := time.Now()
	ended, err := e.execute()
	if err != nil {
		return e.callRefused(err)
	}
	if ended.Stopped != "" {
		call.stderr += "runeward: stopped: " + ended.Stopped + "\n"
	}
	return api.CallResult{
		Verdict: api.Allow, Reason: ended.Stopped, ApprovalID: call.approvalID, ExitCode: ended.ExitCode,
		Stdout: call.stdout, Stderr: call.stderr, DurationMS: time.Since(began).Milliseconds(),
	}, nil
}

func (e *execution) admitCall() (err error) {
	if err := e.checkExec(e.caller, e.request); err != nil {
		return err
	}
	if !e.citadel.awake.Load() {
		e.Sandboxes.ExpectCommand()
		e.Sandboxes.Expect()
	}
	if err := e.prepare(); err != nil {
		return err
	}
	if tool := e.call.Tool; tool == api.CallPython || tool == api.CallNode {
		present, err := e.capabilities()
		if err != nil {
			return err
		}
		if !slices.Contains(present, string(tool)) {
			return api.Errorf(api.KindRequest, "Citadel %s lacks the capability %s", e.citadel.id, tool).
				WithFix("use a Charter whose sandbox has it, and that lists it if it has `capabilities`")
		}
	}
	e.verdict, err = e.judgePrepared()
	return err
}

// callRefused makes a result of an error that is a verdict.
func (e *execution) callRefused(err error) (api.CallResult, error) {
	why, explained := errors.AsType[*api.Error](err)
	if !explained || !slices.Contains([]api.Kind{api.KindPolicy, api.KindBudget, api.KindApproval}, why.Kind) {
		return api.CallResult{}, err
	}
	result := api.CallResult{Verdict: api.Deny, Reason: why.Cause, ApprovalID: e.call.approvalID, ExitCode: -1, Refusal: why.Grounds()}
	result.Refusal.RequestID = e.caller.RequestID
	if decision := e.call.decision; why.Cause == refusal(decision).Cause {
		result.Reason = cmp.Or(decision.Reason, why.Cause)
	}
	if why.Approval != "" {
		result.Verdict, result.Pending, result.ApprovalID = api.RequireApproval, true, why.Approval
	}
	return result, nil
}

// argv is the program that the call runs, or the arguments that a file tool is judged and recorded with.
func (c *call) argv() []string {
	switch c.Tool {
	case api.CallShell:
		return c.Argv
	case api.CallPython:
		return []string{"python3", "-c", c.Text}
	case api.CallNode:
		return []string{"node", "-e", c.Text}
	case api.CallSearch:
		return []string{c.Text, c.Path}
	}
	return []string{c.Path}
}

// action is the call as rules see it.
func (c *call) action() policy.Action {
	switch c.Tool {
	case api.CallShell:
		return policy.Action{Tool: string(c.Tool), Text: strings.Join(c.Argv, " "), Argv: c.Argv}
	case api.CallPython, api.CallNode:
		return policy.Action{Tool: string(c.Tool), Text: c.Text}
	case api.CallWrite:
		return policy.Action{Tool: string(c.Tool), Text: c.Path, Argv: c.argv()}
	}
	return policy.Action{Tool: string(api.CallRead), Text: c.argv()[0], Argv: c.argv()}
}

// runCall is runConfined with no report. It needs c.mu, and gives it up while the call runs.
func (e *execution) runCall() (result api.ExecResult, err error) {
	r, finishLog, err := e.enter()
	if err != nil {
		return result, err
	}
	defer e.citadel.leaveRoom(r)
	e.citadel.whileRunning(func() {
		defer finishLog()
		if e.call.isOfFiles() {
			err = e.useFile(r)
		} else {
			result, err = e.runProgram(r)
		}
	})
	return result, err
}
