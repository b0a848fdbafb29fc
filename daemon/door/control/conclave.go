package control

import (
	"cmp"
	"context"
	"time"

	"github.com/runeward/runeward/client/api"
)

// Approval is an open question.
type Approval struct {
	ID      string    `json:"id"`
	Sandbox string    `json:"sandbox"`
	Tool    string    `json:"tool"`
	Action  string    `json:"action"`
	Reason  string    `json:"reason"`
	Detail  string    `json:"detail,omitempty"` // what else the call is bound to, such as its content's digest
	Created time.Time `json:"created"`
}

var toolOfSubject = map[api.Subject]string{api.SubjectCommand: "shell", api.SubjectConnection: "egress", api.SubjectRequest: "egress"}

// ApprovalOf gives a question the API's shape.
func ApprovalOf(asked api.Approval) Approval {
	return Approval{
		ID: asked.ID, Sandbox: asked.Task, Tool: cmp.Or(asked.Tool, toolOfSubject[asked.Subject], string(asked.Subject)),
		Action: asked.Action, Reason: cmp.Or(asked.Reason, asked.Rule), Detail: asked.Detail, Created: asked.Created.UTC(),
	}
}

// Conclave lists the questions that the caller may answer, oldest first.
func (c *Caller) Conclave(ctx context.Context) ([]Approval, error) {
	if !c.CanApprove && !c.Admin {
		return nil, api.Errorf(api.KindPermission, "%s may not see approvals", c.Name).WithFix("ask for can_approve")
	}
	open, err := c.Daemon.Approvals(ctx, false)
	approvals := make([]Approval, len(open))
	for i, asked := range open {
		approvals[i] = ApprovalOf(asked)
	}
	return approvals, err
}
