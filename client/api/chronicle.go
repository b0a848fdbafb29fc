package api

// Verbs for the Chronicle.
const (
	// VerbChronicle takes a RecordRequest. The file comes as EventRecord, and its last bytes as the result.
	VerbChronicle = "chronicle"
	VerbPublicKey = "public-key" // nothing → PublicKey
	// VerbVerifyChronicle takes nothing, and gives a ChainCheck.
	VerbVerifyChronicle = "verify-chronicle"
	// CallExport is VerbChronicle for [ToolsProgram]. It takes a StoredRecordRequest.
	CallExport = "export-record"
)

// EventRecord carries the next bytes of an export.
const EventRecord = "record"

// Where the daemon keeps everything, and the variable that moves it.
const (
	DefaultStateDir = "/var/lib/runeward"
	StateDirEnv     = "RUNEWARD_STATE_DIR"
)

// Files in the state directory.
const (
	DatabaseFile  = "state.db"
	PublicKeyFile = "ledger.pub" // anyone may read it
)

// RecordRequest selects events: All, or else those of Task, or else those of the tasks under Charter.
type RecordRequest struct {
	All     bool     `json:"all,omitempty"`
	Task    *TaskRef `json:"task,omitempty"`
	Charter string   `json:"charter,omitempty"` // a name
	// Source, if set, is the path that the Charter of the caller's own tasks must have had.
	Source string `json:"source,omitempty"`
	// Evidence asks for the policies too, in an evidence file.
	Evidence bool `json:"evidence,omitempty"`
}

// StoredRecordRequest reads a state directory that no daemon is using.
type StoredRecordRequest struct {
	RecordRequest
	StateDir string `json:"state_dir"`
}

// PublicKey is the one that verifies the Chronicle.
type PublicKey struct {
	Key string `json:"public_key"` // standard base64
	ID  string `json:"key_id"`
}

// ChainCheck says whether the stored Chronicle verifies.
type ChainCheck struct {
	OK     bool   `json:"ok"`
	Events uint64 `json:"events,omitempty"`
	Error  string `json:"error,omitempty"`
}
