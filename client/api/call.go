package api

// Verbs for governed calls, whose output comes back whole.
const (
	VerbCall  = "call"  // CallRequest → CallResult
	VerbUsage = "usage" // UsageReport → Usage, the totals
)

// CallTool says what a call does.
type CallTool string

// Tools, and the fields of a [CallRequest] that each takes.
const (
	CallShell  CallTool = "shell"       // Argv, Workdir
	CallPython CallTool = "python"      // Text
	CallNode   CallTool = "node"        // Text
	CallRead   CallTool = "file.read"   // Path
	CallWrite  CallTool = "file.write"  // Path, Text
	CallList   CallTool = "file.list"   // Path
	CallSearch CallTool = "file.search" // Text, Path
)

// MaxCallBytes bounds a call's request, and each stream of its output.
const MaxCallBytes = 16 << 20

// CallRequest is one governed call. What it starts in the background lives until the Citadel sleeps.
type CallRequest struct {
	Task    TaskRef
	Tool    CallTool
	Argv    []string
	Workdir string
	Path    string // relative to the workspace, or absolute and inside it
	Text    string
	// Wait holds a call that needs approval until it is answered, or the host's timeout.
	Wait bool
	Env  []string // the caller's whole environment
}

// RequireApproval is the verdict of a call whose question is still open.
const RequireApproval Verdict = "require-approval"

// CallResult is a verdict, and what the call did if that was Allow. A refusal is no error.
type CallResult struct {
	Verdict    Verdict  `json:"verdict"`
	Reason     string   `json:"reason,omitempty"`
	ApprovalID string   `json:"approval_id,omitempty"`
	Pending    bool     `json:"pending,omitempty"`
	ExitCode   int      `json:"exit_code"` // -1 if nothing ran
	Stdout     string   `json:"stdout"`    // also what a file tool has read
	Stderr     string   `json:"stderr"`
	DurationMS int64    `json:"duration_ms"`
	Refusal    *Grounds `json:"refusal,omitempty"`
}

// Grounds say why nothing ran.
type Grounds struct {
	Refused   bool   `json:"refused"`
	Reason    string `json:"reason"`
	Retryable bool   `json:"retryable"`
	RequestID string `json:"request_id"`
	Message   string `json:"message"`
}

// Grounds describes the error as a refusal.
func (e *Error) Grounds() *Grounds {
	reason := e.Kind
	switch e.Kind {
	case KindBusy:
		reason = KindCapacity
	case KindNotFound, KindAmbiguous, KindConflict, KindNoProgram:
		reason = KindRequest
	}
	return &Grounds{Refused: true, Reason: string(reason), Retryable: reason == KindCapacity, RequestID: e.RequestID, Message: e.Cause}
}

// Usage is what models have been used for.
type Usage struct {
	Tokens  int64   `json:"tokens"`
	CostUSD float64 `json:"cost_usd"`
}

// UsageReport adds to a task's usage.
type UsageReport struct {
	Task TaskRef
	Usage
}
