package api

// Messages within [VerbExec].
const (
	// EventStarted carries [Started] and the descriptors that it lists.
	EventStarted = "started"
	// EventUnconfined carries [Unconfined] in place of EventStarted when
	// NoSandbox is set. The client runs the command and sends MessageExited.
	EventUnconfined = "unconfined"

	// MessageSignal carries a signal number for the command's process group.
	MessageSignal = "signal"
	// MessageExited carries the exit code of an unconfined command.
	MessageExited = "exited"
)

// ExecRequest runs a command. Hanging up kills it and all that it started.
type ExecRequest struct {
	// Task's folder gets a task if it has none and Task.Name is empty.
	Task TaskRef `json:"task"`
	New  bool    `json:"new,omitempty"` // make another task on the folder

	// Agent starts that agent's own interface, with Model if it is set. Argv then has only further arguments.
	Agent string `json:"agent,omitempty"`
	Model string `json:"model,omitempty"`
	// Budget, in dollars, becomes the task's before its agent starts.
	Budget string `json:"budget,omitempty"`

	Argv  []string `json:"argv"`
	Shell bool     `json:"shell,omitempty"` // an interactive shell, judged as a terminal
	Env   []string `json:"-" cbor:"env"`    // the caller's whole environment; the daemon filters it
	Umask uint32   `json:"umask"`
	Stdio Stdio    `json:"stdio"`
	Holes Holes    `json:"holes"`

	// Answers says that a person is there to answer each [EventAsked].
	Answers bool `json:"answers,omitempty"`

	ReportLimit int `json:"report_limit,omitempty"` // entries per list; 0 means all
}

// Holes change the sandbox for one command. Paths are absolute.
type Holes struct {
	AllowWrite  []string `json:"allow_write,omitempty"`
	Hide        []string `json:"hide,omitempty"`
	Reveal      []string `json:"reveal,omitempty"`
	PassEnv     []string `json:"pass_env,omitempty"`
	NoNetwork   bool     `json:"no_network,omitempty"`
	OpenNetwork bool     `json:"open_network,omitempty"`
	NoSandbox   bool     `json:"no_sandbox,omitempty"`
}

// Stream says what one of the command's standard descriptors is.
type Stream uint8

// Streams.
const (
	Pipe         Stream = iota
	Terminal            // the command's own pseudo-terminal
	SameAsStdout        // for stderr alone: keeps the order of 2>&1
)

// Stdio shapes the command's descriptors. The caller's own never enter the sandbox.
type Stdio struct {
	Streams [3]Stream `json:"streams"` // stdin, stdout, stderr
	Rows    uint16    `json:"rows,omitempty"`
	Cols    uint16    `json:"cols,omitempty"`
}

// Started says that the command runs. Its descriptors are the far end of
// each Pipe stream in order, then the terminal's master if any stream is a
// Terminal. All are in blocking mode. The client resizes the master itself.
type Started struct {
	Task Task `json:"task"`
	// Recorded says that a relay has the master. In its place come a pipe with the output, and a link for [MessageTerminal].
	Recorded bool `json:"recorded,omitempty"`
}

// Unconfined tells the client where to run a command outside the sandbox.
type Unconfined struct {
	Task Task   `json:"task"`
	Dir  string `json:"dir"`
}

// ExecResult is a command's end and the closing report.
type ExecResult struct {
	Task     Task `json:"task"`
	ExitCode int  `json:"exit_code"` // 128+N after signal N
	// Stopped says why Runeward ended the command, if it did.
	Stopped string `json:"stopped,omitempty"`
	// Halted is set if that was for a limit or a budget.
	Halted *Error `json:"halted,omitempty"`
	// Leftovers names the processes that outlived the command and were ended.
	Leftovers   []string     `json:"leftovers,omitempty"`
	Connections []Connection `json:"connections,omitempty"`
	Refusals    []Refusal    `json:"refusals,omitempty"`
	// Changes is nil for a Citadel with no folder, and when ReportError is set.
	Changes     *Changes     `json:"effects,omitempty"`
	Outline     []Outline    `json:"outline,omitempty"`
	Home        *HomeChanges `json:"home,omitempty"`
	Agent       *AgentReport `json:"agent,omitempty"`
	ReportError string       `json:"report_error,omitempty"`
}

// Outcome is what became of a connection.
type Outcome string

// Outcomes of a connection.
const (
	Tunneled    Outcome = "tunneled"
	Refused     Outcome = "refused"
	Cut         Outcome = "cut"
	Failed      Outcome = "failed"
	Unresolved  Outcome = "unresolved"
	Private     Outcome = "private"
	Unreachable Outcome = "unreachable"
	// Audited is a request that passed only because its endpoint is in audit mode.
	Audited Outcome = "audit-would-deny"
)

// Connection sums up equal connections of one command.
type Connection struct {
	Host    string  `json:"host"`
	Port    uint16  `json:"port"`
	Outcome Outcome `json:"outcome"`
	Rule    string  `json:"rule,omitempty"`
	Detail  string  `json:"detail,omitempty"`  // follows the outcome, after a comma
	Fix     string  `json:"fix,omitempty"`     // the command that would allow it
	Program string  `json:"program,omitempty"` // that opened it, by the name that it gives itself
	// Request is the method and path of an inspected request that did not simply pass.
	Request string `json:"request,omitempty"`
	Secrets string `json:"secrets,omitempty"` // the names of those that were sent, joined by ", "
	// Expose is the command that would unmask the password of a service of the host.
	Expose string `json:"expose,omitempty"`
	Count  int    `json:"count"`
}

// RefusedCommand is the operation of a [Refusal] by a shell rule, whose Path is the command line.
const RefusedCommand = "command"

// Refusal sums up equal operations of one command that the sandbox refused.
type Refusal struct {
	Operation string `json:"operation"` // such as file-read-data or file-write-create
	Path      string `json:"path,omitempty"`
	Program   string `json:"program"`
	Reason    string `json:"reason,omitempty"`
	Fix       string `json:"fix,omitempty"` // the option or the approval that would allow it
	Count     int    `json:"count"`
}
