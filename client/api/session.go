package api

import "time"

// Verbs on agents' sessions.
const (
	VerbRun           = "run"            // RunRequest → RunResult
	VerbAttach        = "attach"         // AttachRequest → RunResult
	VerbCancelSession = "cancel-session" // SessionRef → Cancellation
	VerbSessions      = "sessions"       // TaskRef → []Session, oldest first
)

// Events within [VerbRun] and [VerbAttach], besides [EventAsked] and [EventAnswered].
const (
	EventSession    = "session"    // Session, before any of its transcript
	EventTranscript = "transcript" // []SessionEvent
)

// RunRequest gives an agent a prompt. Hanging up leaves the agent at work.
type RunRequest struct {
	// Task's folder gets a task if it has none and Task.Name is empty.
	Task TaskRef `json:"task"`
	New  bool    `json:"new,omitempty"`
	// Session, an id or a prefix of one, names the session to continue, and with it the task.
	// Without it the task's latest is continued, unless that is another agent's or Fresh is set.
	Session string `json:"session,omitempty"`
	Fresh   bool   `json:"fresh,omitempty"`

	Prompt string `json:"prompt"`
	// Agent and Model default to the session's, and then to the first agent that can start.
	Agent string `json:"agent,omitempty"`
	Model string `json:"model,omitempty"`
	// Budget, in dollars, becomes the task's before the agent starts.
	Budget string `json:"budget,omitempty"`

	Detach  bool     `json:"detach,omitempty"` // return as soon as the agent has started
	Answers bool     `json:"answers,omitempty"`
	Env     []string `json:"-" cbor:"env"` // the caller's whole environment
	Umask   uint32   `json:"umask"`
	Holes   Holes    `json:"holes"`

	ReportLimit int `json:"report_limit,omitempty"`
}

// MaxPromptBytes is the size of the largest prompt.
const MaxPromptBytes = 512 << 10

// SessionRef names a session by its id or a prefix of that. With none, it means Task's latest.
type SessionRef struct {
	ID   string  `json:"id,omitempty"`
	Task TaskRef `json:"task"`
}

// AttachRequest replays the events after a sequence number, and follows until the session is finished.
type AttachRequest struct {
	SessionRef
	After   int64 `json:"after,omitempty"`
	Answers bool  `json:"answers,omitempty"`
}

// Cancellation says whether there was a turn to cancel.
type Cancellation struct {
	Session  Session `json:"session"`
	Canceled bool    `json:"canceled"`
}

// SessionStatus is that of a session's latest turn.
type SessionStatus string

// Statuses.
const (
	SessionQueued      SessionStatus = "queued" // a command that awaits its verdict
	SessionDenied      SessionStatus = "denied"
	SessionRunning     SessionStatus = "running"
	SessionCompleted   SessionStatus = "completed"
	SessionFailed      SessionStatus = "failed"
	SessionCanceled    SessionStatus = "canceled"
	SessionInterrupted SessionStatus = "interrupted" // by the daemon's end
)

// Active reports whether a turn is under way.
func (s SessionStatus) Active() bool { return s == SessionQueued || s == SessionRunning }

// Session is one conversation with an agent, or one series of commands, in one task.
type Session struct {
	ID        string        `json:"id"`
	Task      string        `json:"citadel_id"`
	Status    SessionStatus `json:"status"`
	Agent     string        `json:"agent,omitempty"`
	Model     string        `json:"model,omitempty"`
	Turn      int           `json:"turn,omitempty"` // a series of commands counts from zero
	LastSeq   int64         `json:"last_seq"`
	Created   time.Time     `json:"created_at"`
	Started   time.Time     `json:"started_at,omitzero"` // of the latest turn, like Finished
	Finished  time.Time     `json:"finished_at,omitzero"`
	Truncated bool          `json:"transcript_truncated,omitempty"`

	Tenant string `json:"tenant,omitempty"`
	Actor  string `json:"actor,omitempty"`
	Cohort string `json:"cohort_id,omitempty"`
	// These are of the latest in a series of commands.
	Command  []string `json:"command,omitempty"` // scrubbed
	ExitCode *int     `json:"exit_code,omitempty"`
	Error    string   `json:"error,omitempty"`
}

// SessionEvent is one piece of a transcript. Seq counts from 1, across turns.
type SessionEvent struct {
	Seq    int64     `json:"seq"`
	Time   time.Time `json:"time"`
	Stream string    `json:"stream"`
	Data   string    `json:"data"`
}

// Streams of a transcript, and what their Data is.
const (
	StreamTurn   = "turn"   // the prompt, which opens a turn
	StreamStatus = "status" // the new [SessionStatus]
	StreamText   = "stdout" // a piece of the agent's answer
	StreamErrors = "stderr" // a piece of a command's standard error
	StreamBusy   = "busy"   // what the agent is doing now, in a few words
	StreamTool   = "tool"   // a [ToolCall] that has ended, as JSON
	StreamPlan   = "plan"   // the entries of the agent's plan, a line each
	StreamNote   = "note"   // a line from Runeward or the agent
)

// ToolCall is something that an agent has done.
type ToolCall struct {
	Title  string `json:"title"`
	Failed bool   `json:"failed,omitempty"`
	// Step is nil for a call that became none. Calls that overlap have the same.
	Step *Step `json:"step,omitempty"`
}

// RunResult is a session at the end of a turn, or of a detached one at its start.
type RunResult struct {
	Session Session `json:"session"`
	// Report is nil if the agent never started, or is still at work.
	Report *ExecResult `json:"report,omitempty"`
	// Failure says why a turn that was not canceled did not complete.
	Failure *Error `json:"failure,omitempty"`
}

// AgentReport is what closes an agent's work, beyond any command's report.
type AgentReport struct {
	Agent    string        `json:"agent"`
	Steps    []Step        `json:"steps,omitempty"` // those of an interactive agent, which no transcript has
	Ruling   *Ruling       `json:"ruling,omitempty"`
	Spending Spending      `json:"spending"`
	Took     time.Duration `json:"took_ns"`
}
