package api

// DefaultSocket is where the installed daemon listens.
const DefaultSocket = "/run/runeward/runeward.sock"

// Version is the release that this program was built from; the Makefile sets it.
var Version = "dev"

// Verbs, each with its request and result. A connection carries one verb:
// the request, any number of events, then the result or an [Error].
const (
	VerbVersion   = "version"   // nothing → VersionInfo
	VerbDoctor    = "doctor"    // DoctorRequest → Readiness
	VerbIsolation = "isolation" // IsolationRequest → Isolation
	VerbGC        = "gc"        // GCRequest → GCResult

	VerbNew      = "new"      // NewRequest → NewResult
	VerbTasks    = "tasks"    // TasksRequest → []Task
	VerbPath     = "path"     // TaskRef → Task, with Path set
	VerbStop     = "stop"     // TaskRef → Task
	VerbRemove   = "remove"   // RemoveRequest → Discard
	VerbExec     = "exec"     // ExecRequest → ExecResult
	VerbStatus   = "status"   // StatusRequest → Status
	VerbCommit   = "commit"   // CommitRequest → CommitResult
	VerbRollback = "rollback" // TaskRef → Discard
	VerbRestore  = "restore"  // TaskRef → RestoreResult
	VerbDiscards = "discards" // nothing → []Discard

	VerbTrust      = "trust"       // CharterFile → nothing
	VerbRules      = "rules"       // nothing → []Rule
	VerbAllowHost  = "allow-host"  // AllowHostRequest → AllowHostResult
	VerbForgetRule = "forget-rule" // the rule's id → Rule
)

// Events that the daemon may send before any result.
const (
	EventNotice   = "notice"   // string: one line for the user's stderr
	EventProgress = "progress" // Progress
)

// Progress describes a long copy, or a pull.
type Progress struct {
	Files      int64 `json:"files"`
	TotalFiles int64 `json:"total_files"`
	Bytes      int64 `json:"bytes"`
	TotalBytes int64 `json:"total_bytes"`
	Pulling    bool  `json:"pulling,omitempty"` // the files are an image's layers
}
