package api

import "cmp"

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

// NextTurn asks a series of commands for a prompt's turn. The agent and model default to the session's.
func (s Session) NextTurn(prompt, agent, model string) (TurnRequest, error) {
	if agent == "" || agent == s.Agent {
		agent, model = s.Agent, cmp.Or(model, s.Model)
	}
	argv, err := HeadlessArgv(agent, model, prompt)
	return TurnRequest{Session: s.ID, Argv: argv, Agent: agent, Model: model}, err
}

// HeadlessArgv is the command by which an agent in the sandbox works on one prompt.
func HeadlessArgv(agent, model, prompt string) ([]string, error) {
	withModel := func(option string, argv ...string) []string {
		if model == "" {
			return argv
		}
		return append(argv, option, model)
	}
	switch agent {
	case "cursor":
		return withModel("--model", "agent", "-p", prompt, "--force", "--output-format", "text"), nil
	case "codex":
		return append(withModel("-m", "codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"), prompt), nil
	case "claude", "claude-code":
		return withModel("--model", "claude", "-p", prompt, "--dangerously-skip-permissions"), nil
	}
	return nil, Errorf(KindRequest, "no headless agent is called %.40q", agent).WithFix("give --agent cursor, codex or claude")
}
