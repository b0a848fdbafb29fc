package citadel

import (
	"crypto/sha256"
	"fmt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/service/approval"
)

// awaitOwnApproval returns the id of an approval of the command or call itself.
func (e *execution) awaitOwnApproval(grounds policy.Decision) (string, error) {
	c := e.call
	if c == nil || c.Tool == api.CallShell {
		return e.awaitApproval(e.caller.Context, commandLine{argv: e.request.Argv, dir: e.subdirectory()}, grounds)
	}
	text, detail := c.action().Text, ""
	switch c.Tool {
	case api.CallWrite:
		detail = fmt.Sprintf("%d bytes, sha256:%x", len(c.Text), sha256.Sum256([]byte(c.Text)))
	case api.CallSearch:
		detail = "search in " + c.Path
	case api.CallList:
		detail = "list"
	default:
		if !c.isOfFiles() && c.path != "." {
			detail = "in " + c.path
		}
	}
	redact := e.terms.provisions.redact
	question := approval.Question{
		Binding:  fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %q %q", c.Tool, text, detail))),
		Approval: api.Approval{Subject: api.SubjectCommand, Tool: c.action().Tool, Action: redact(text), Detail: redact(detail)},
	}
	return e.putQuestion(e.caller.Context, question, question.Action != text || question.Detail != detail, grounds)
}

// patience is a call's own choice. A program that it runs waits only for somebody who is there.
func (e *execution) patience(question approval.Question) approval.Patience {
	switch {
	case e.call == nil || isOfARunningCommand(question.Approval):
		return approval.Leave
	case e.call.Wait:
		return approval.AlwaysWait
	}
	return approval.NeverWait
}
