package api

// Verbs on sessions whose turns are plain commands.
const (
	VerbTurn         = "turn"          // TurnRequest → Session, once the turn is queued
	VerbFindSessions = "find-sessions" // SessionQuery → []Session
	VerbTranscript   = "transcript"    // AttachRequest → Transcript, without following
)

// TurnRequest runs a governed command in the background. A refusal shows in the session's status.
type TurnRequest struct {
	Task         TaskRef
	Session      string // to continue; Task may then be empty
	Argv         []string
	Agent, Model string
	Env          []string
}

// SessionQuery selects among all sessions that the caller reaches. One that names an unknown ID fails.
type SessionQuery struct {
	ID, Cohort string
}

// Transcript is a session and its stored events.
type Transcript struct {
	Session Session        `json:"session"`
	Events  []SessionEvent `json:"events"`
}
