package mcp

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

// refused is the outcome of a call that policy has denied, or that waits for approval.
type refused struct {
	Verdict    api.Verdict  `json:"verdict"`
	Code       string       `json:"code"`
	ApprovalID string       `json:"approval_id,omitempty"`
	Reason     string       `json:"reason"`
	Refusal    *api.Grounds `json:"refusal"`
	Ruling     *api.Ruling  `json:"ruling,omitempty"` // on a commit
}

func refusal(pending bool, reason, approvalID string, grounds *api.Grounds) refused {
	verdict, code := api.Deny, "policy_denied"
	if pending {
		verdict, code = control.RequireApproval, "approval_required"
	}
	return refused{Verdict: verdict, Code: code, ApprovalID: approvalID, Reason: reason, Refusal: grounds}
}

// failure is the outcome of a call that went wrong.
type failure struct {
	Code      string         `json:"code"`
	Error     string         `json:"error"`
	Refusal   *api.Grounds   `json:"refusal,omitempty"`
	Conflicts []api.Conflict `json:"conflicts,omitempty"`
}

func outcomeOf(err error, requestID string) any {
	failed := control.FailureOf(err, requestID)
	if failed.Verdict != "" {
		return refusal(failed.Pending, failed.Reason, failed.ApprovalID, failed.Refusal)
	}
	if failed.Code != "authz_denied" && failed.Code != "not_found" {
		failed.Code = "tool_error"
	}
	if failed.Fix != "" {
		failed.Error += "; " + failed.Fix
	}
	if failed.RequestID != "" {
		failed.Error += " in request " + failed.RequestID
	}
	return failure{Code: failed.Code, Error: failed.Error, Refusal: failed.Refusal, Conflicts: failed.Conflicts[:min(len(failed.Conflicts), maxListed)]}
}

// result holds a body twice: as text for a model, and as structure for a program.
func result(body any) (*sdk.CallToolResult, error) {
	text, err := compact(body)
	if err != nil {
		return nil, err
	}
	answer := &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(text)}}, StructuredContent: json.RawMessage(text)}
	switch body := body.(type) {
	case failure:
		answer.IsError = true
	case refused:
		answer.IsError = body.Verdict != control.RequireApproval
	}
	return answer, nil
}

func newRequestID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}
