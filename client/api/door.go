package api

// Arguments that make [ToolsProgram] a door, in the client's place.
const (
	ToolsServe     = "serve"
	ToolsMCP       = "mcp"
	ToolsDashboard = "dashboard"
)

// Variables of the doors.
const (
	// DoorOptionsEnv carries [DoorOptions] as JSON, since anyone can read a command line.
	DoorOptionsEnv = "RUNEWARD_DOOR_OPTIONS"
	TokenEnv       = "RUNEWARD_API_TOKEN"
)

// DoorOptions are the flags of `serve`, `mcp` and `dashboard`.
type DoorOptions struct {
	Socket    string
	ConfigDir string // absolute, or empty for the default search

	Bind              string
	Port              int
	Token             string
	TLSCert, TLSKey   string
	AllowInsecureHTTP bool
	Hardened          bool

	NoUI   bool // of serve
	HTTP   bool // of mcp
	NoOpen bool // of dashboard
}
