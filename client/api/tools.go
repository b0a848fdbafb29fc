package api

// ToolsProgram holds the policy engines and the registry client. It lies beside runewardd.
const ToolsProgram = "runeward-tools"

// ToolsOffline is the argument that has [ToolsProgram] answer the client, as the user and with no daemon.
const ToolsOffline = "offline"

// Severities of a finding.
const (
	SeverityError = "error"
	SeverityWarn  = "warn"
)

// Finding is something that validate says about a Charter.
type Finding struct {
	Severity string `json:"severity"`
	Field    string `json:"field"` // such as policy[2]
	Message  string `json:"message"`
	Line     int    `json:"line,omitempty"`
	Fix      string `json:"fix,omitempty"`
}
