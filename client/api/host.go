package api

import "time"

// VersionInfo describes the daemon.
type VersionInfo struct {
	Version     string `json:"version"`
	StateFormat int    `json:"state_format"`
}

// DoctorRequest checks the host, and a Charter if one is given.
type DoctorRequest struct {
	Charter *CharterFile `json:"charter,omitempty"`
	Env     []string     `json:"env,omitempty"` // for the Charter's references
}

// CheckStatus is the result of one check.
type CheckStatus string

// Results of a check.
const (
	CheckOK   CheckStatus = "ok"
	CheckWarn CheckStatus = "warn"
	CheckFail CheckStatus = "fail"
)

// Check is one line of doctor's report.
type Check struct {
	Name    string      `json:"name"`
	Status  CheckStatus `json:"status"`
	Message string      `json:"message"`
	Fix     string      `json:"fix,omitempty"`
}

// Readiness is doctor's report. Ready means that no check failed.
type Readiness struct {
	Ready  bool    `json:"ready"`
	Checks []Check `json:"checks"`
}

// IsolationRequest reads the host's protections. An administrator may set AcceptWeaker.
type IsolationRequest struct {
	AcceptWeaker *bool `json:"accept_weaker,omitempty"`
}

// Isolation lists the protections of this host; one that it lacks is not CheckOK.
type Isolation struct {
	Tier         string  `json:"tier"`
	Protections  []Check `json:"protections"`
	AcceptWeaker bool    `json:"accept_weaker"`
	Ready        bool    `json:"ready"` // commands may run
}

// Rule is what the user has allowed: a connection, or the changes to one path
// or one kind of file that a change rule would hold.
type Rule struct {
	ID       string    `json:"id"`
	Host     string    `json:"host,omitempty"`
	Port     uint16    `json:"port,omitempty"`
	ReadOnly bool      `json:"read_only,omitempty"` // a request that writes asks each time
	Path     string    `json:"path,omitempty"`      // relative to Folder, or else to each task's folder
	Kind     string    `json:"kind,omitempty"`      // see [FileKind]
	Lifts    string    `json:"rule,omitempty"`      // the change rule
	Folder   string    `json:"folder,omitempty"`    // empty means everywhere
	Created  time.Time `json:"created"`
}

// AllowHostRequest previews a rule, and with Save stores it.
type AllowHostRequest struct {
	Target   string `json:"target"`           // HOST:PORT
	Folder   string `json:"folder,omitempty"` // absolute and free of symlinks; empty means everywhere
	ReadOnly bool   `json:"read_only,omitempty"`
	Save     bool   `json:"save,omitempty"`
}

// AllowHostResult answers an [AllowHostRequest].
type AllowHostResult = AllowResult

// AllowResult is the rule, and how many past refusals it would have admitted.
type AllowResult struct {
	Rule     Rule `json:"rule"`
	Saved    bool `json:"saved"`
	Admitted int  `json:"admitted"`
}
