package api

import "time"

// Verbs of the approval queue.
const (
	VerbApprovals = "approvals" // ApprovalsRequest → []Approval
	VerbDecide    = "decide"    // DecideRequest → Decision
)

// Events within a watching [VerbApprovals], and within [VerbExec] for that task's questions.
const (
	EventAsked    = "asked"    // Approval
	EventAnswered = "answered" // Decision
)

// Subject is the kind of action that an approval is about.
type Subject string

// Subjects.
const (
	SubjectConnection Subject = "connection" // Action is HOST:PORT
	SubjectRequest    Subject = "request"    // Action is METHOD HOST:PORT/PATH, and any MCP tool
	SubjectCommand    Subject = "command"    // Action is the command, quoted as for a shell
	SubjectCommit     Subject = "commit"     // Action names what holds the changes
)

// Approval is a question about one exact action.
type Approval struct {
	ID      string  `json:"id"`
	Task    string  `json:"task"`
	Owner   uint32  `json:"owner"`
	Tenant  string  `json:"tenant,omitempty"`
	Charter string  `json:"charter,omitempty"`
	Folder  string  `json:"folder,omitempty"`
	Subject Subject `json:"subject"`
	Action  string  `json:"action"`
	Tool    string  `json:"tool,omitempty"`    // of a command that is a call of another tool than the shell
	Detail  string  `json:"detail,omitempty"`  // what else that call is bound to, such as its content's digest
	Program string  `json:"program,omitempty"` // that first asked to connect, or to execute
	Rule    string  `json:"rule,omitempty"`
	Reason  string  `json:"reason,omitempty"`
	// Rememberable says that the answer can become a rule.
	Rememberable bool `json:"rememberable"`
	// ByOther says that only an administrator who is not the owner may approve.
	ByOther bool      `json:"by_other,omitempty"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	Waiting int       `json:"waiting"` // actions that are held at this moment
}

// ApprovalsRequest lists the open questions, oldest first. With All, an administrator's list has everyone's.
type ApprovalsRequest struct {
	All bool `json:"all,omitempty"`
	// Watch sends each open question as an event, and each later one and its
	// answer, until the caller hangs up. Meanwhile actions that ask are held.
	Watch bool `json:"watch,omitempty"`
}

// DecideRequest answers a question. ID may be a unique prefix, or empty if only one is open.
type DecideRequest struct {
	ID       string `json:"id,omitempty"`
	Approve  bool   `json:"approve"`
	Remember bool   `json:"remember,omitempty"`
}

// Answer is how a question ended.
type Answer string

// Answers.
const (
	Approved  Answer = "approved"
	Denied    Answer = "denied"
	Expired   Answer = "expired"
	Withdrawn Answer = "withdrawn"
)

// Decision is a question and its end. If it is approved while nothing is
// Waiting, the next attempt at the same action passes.
type Decision struct {
	Approval   Approval `json:"approval"`
	Answer     Answer   `json:"answer"`
	Remembered *Rule    `json:"remembered,omitempty"`
}
