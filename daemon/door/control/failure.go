package control

import (
	"log/slog"
	"net/http"

	"github.com/runeward/runeward/client/api"
)

// Kinds of error that only a door raises.
const (
	KindUnauthenticated api.Kind = "unauthenticated"
	KindMethod          api.Kind = "method"
	KindRateLimited     api.Kind = "rate-limited"
	KindShed            api.Kind = "shed"
)

// RequireApproval is how the API spells the verdict [api.Ask].
const RequireApproval = api.RequireApproval

// Failure is an error as a door reports it.
type Failure struct {
	Status     int            `json:"-"`
	Error      string         `json:"error"`
	Code       string         `json:"code"`
	Fix        string         `json:"fix,omitempty"`
	Verdict    api.Verdict    `json:"verdict,omitempty"` // with Reason, if a rule or a budget refused
	Reason     string         `json:"reason,omitempty"`
	ApprovalID string         `json:"approval_id,omitempty"`
	Pending    bool           `json:"pending,omitempty"`
	Paths      []string       `json:"paths,omitempty"`
	Conflicts  []api.Conflict `json:"conflicts,omitempty"`
	RequestID  string         `json:"request_id,omitempty"` // only of an internal error
	Refusal    *api.Grounds   `json:"refusal,omitempty"`
}

// reports has no row for an internal error. An empty reason is the daemon's own.
var reports = map[api.Kind]struct {
	status int
	code   string
	reason api.Kind
}{
	api.KindRequest:     {http.StatusBadRequest, "invalid_request", ""},
	api.KindAmbiguous:   {http.StatusBadRequest, "invalid_request", ""},
	api.KindNoProgram:   {http.StatusBadRequest, "invalid_request", ""},
	api.KindIsolation:   {http.StatusBadRequest, "invalid_request", ""},
	api.KindEnvironment: {http.StatusBadRequest, "invalid_request", ""},
	KindMethod:          {http.StatusMethodNotAllowed, "invalid_request", api.KindRequest},
	KindUnauthenticated: {http.StatusUnauthorized, "authentication_required", api.KindPermission},
	api.KindPermission:  {http.StatusForbidden, "authz_denied", ""},
	api.KindPolicy:      {http.StatusForbidden, "policy_denied", ""},
	api.KindBudget:      {http.StatusForbidden, "policy_denied", ""},
	api.KindApproval:    {http.StatusForbidden, "policy_denied", ""},
	api.KindNotFound:    {http.StatusNotFound, "not_found", ""},
	api.KindConflict:    {http.StatusConflict, "conflict", ""},
	api.KindBusy:        {http.StatusConflict, "citadel_busy", ""},
	api.KindCapacity:    {http.StatusTooManyRequests, "rate_limited", ""},
	KindRateLimited:     {http.StatusTooManyRequests, "rate_limited", api.KindCapacity},
	KindShed:            {http.StatusServiceUnavailable, "shed", ""},
}

// FailureOf describes an error to a door's caller. An internal one's text goes to the log instead.
func FailureOf(err error, requestID string) Failure {
	cause := api.AsError(err)
	report, known := reports[cause.Kind]
	if !known {
		slog.Error("a request failed", "request_id", requestID, "error", err)
		return Failure{Status: http.StatusInternalServerError, Error: "internal error", Code: "internal_error", RequestID: requestID}
	}
	failure := Failure{
		Status: report.status, Error: cause.Cause, Code: report.code, Fix: cause.Fix,
		ApprovalID: cause.Approval, Paths: cause.Paths, Conflicts: cause.Conflicts, Refusal: cause.Grounds(),
	}
	failure.Refusal.RequestID = requestID
	if report.reason != "" {
		failure.Refusal.Reason = string(report.reason)
	}
	failure.Refusal.Retryable = failure.Refusal.Reason == string(api.KindCapacity) || cause.Kind == KindShed
	if report.code == "policy_denied" {
		failure.Verdict, failure.Reason = api.Deny, cause.Cause
	}
	if cause.Kind == api.KindApproval && cause.Approval != "" {
		failure.Status, failure.Code, failure.Verdict, failure.Pending = http.StatusAccepted, "approval_required", RequireApproval, true
	}
	return failure
}
