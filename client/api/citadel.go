package api

import "time"

// Verbs on Citadels as the control plane sees them. Every task is one.
const (
	VerbLaunch      = "launch"       // LaunchRequest → Citadel
	VerbForkCitadel = "fork-citadel" // ForkCitadelRequest → Citadel
	VerbCitadels    = "citadels"     // nothing → []Citadel, all that the caller reaches
	VerbCitadel     = "citadel"      // SandboxRequest → CitadelStatus
	VerbKill        = "kill"         // TaskRef → nothing; ends its commands and removes it
	VerbSleep       = "sleep"        // TaskRef → bool, false if it slept already
	VerbWake        = "wake"         // SandboxRequest → nothing
	VerbRuns        = "runs"         // an id, or none for all → []CitadelRun

	VerbSnapshot        = "snapshot"         // SnapshotRequest → Snapshot
	VerbSnapshots       = "snapshots"        // nothing → []Snapshot
	VerbRestoreSnapshot = "restore-snapshot" // RestoreSnapshotRequest → Citadel
	VerbRemoveSnapshot  = "remove-snapshot"  // an id → Snapshot
)

// Labels describe a Citadel's run, in its record and events.
type Labels struct {
	RunID    string `json:"run_id,omitempty"`
	Agent    string `json:"agent,omitempty"`
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
}

// LaunchRequest makes a Citadel from a Charter.
type LaunchRequest struct {
	Charter  CharterFile
	CopyFrom string // replaces the Charter's
	Parent   string // a Citadel whose Charter must subsume this one
	Labels
	Env []string
}

// ForkCitadelRequest copies a Citadel's workspace into a new one.
type ForkCitadelRequest struct {
	Task    TaskRef
	Charter *CharterFile // nil keeps the source's
	Labels
	NanoCPUs, MemoryBytes int64
	Env                   []string
}

// States of a Citadel.
const (
	CitadelRunning  = "running" // ready for a call, whether or not it has a process
	CitadelSleeping = "sleeping"
	CitadelWaking   = "waking"
)

// Citadel describes a sandbox.
type Citadel struct {
	ID           string            `json:"id"`
	Profile      string            `json:"profile"`
	Backend      string            `json:"backend"`
	Image        string            `json:"image"`
	Status       string            `json:"status"`
	Isolation    string            `json:"isolation"`
	Evidence     IsolationEvidence `json:"isolation_evidence"`
	Owner        string            `json:"owner,omitempty"` // its tenant
	Capabilities []string          `json:"capabilities,omitempty"`
	Enforcement  *Enforcement      `json:"enforcement,omitempty"`
	ForkedFrom   string            `json:"forked_from,omitempty"`
}

// CitadelStatus adds what it has used, and may use.
type CitadelStatus struct {
	Citadel
	Usage     Usage           `json:"usage"`
	Limits    Rations         `json:"limits"`
	Workspace *WorkspaceState `json:"workspace,omitempty"` // nil unless it persists
}

// Rations are a Charter's budgets. Zero is none.
type Rations struct {
	MaxTokens      int64   `json:"max_tokens"`
	MaxCostUSD     float64 `json:"max_cost_usd"`
	MaxExecs       int     `json:"max_execs"`
	EgressRequests int     `json:"egress_requests"`
	WallClock      string  `json:"wall_clock"`
}

// WorkspaceState describes the sleep of a persistent Citadel.
type WorkspaceState struct {
	CitadelID       string    `json:"citadel_id"`
	State           string    `json:"state"`
	IdleTimeoutSecs int64     `json:"idle_timeout_secs"`
	IdleSecs        int64     `json:"idle_secs"`
	SleptAt         time.Time `json:"slept_at,omitzero"`
	WokeAt          time.Time `json:"woke_at,omitzero"`
	ForkedFrom      string    `json:"forked_from,omitempty"`
}

// Statuses of a [CitadelRun].
const (
	RunRunning     = "running"
	RunCompleted   = "completed"
	RunFailed      = "failed"
	RunInterrupted = "interrupted" // by the daemon's end, and until the next call
)

// Proofs that a child's Charter grants no more than its parent's.
const (
	ProofExact    = "exact"
	ProofSubsumed = "subsumed"
	ProofOverride = "admin-override"
)

// CitadelRun is the life of one Citadel. It outlives it.
type CitadelRun struct {
	ID             string    `json:"id"`
	CitadelID      string    `json:"citadel_id"`
	Charter        string    `json:"charter"`
	Status         string    `json:"status"` // running, completed, failed or interrupted
	CreatedAt      time.Time `json:"created_at"`
	FinishedAt     time.Time `json:"finished_at,omitzero"`
	Error          string    `json:"error,omitempty"`
	Tenant         string    `json:"tenant,omitempty"`
	Actor          string    `json:"actor,omitempty"`
	Agent          string    `json:"agent,omitempty"`
	Provider       string    `json:"provider,omitempty"`
	Model          string    `json:"model,omitempty"`
	ParentRunID    string    `json:"parent_run_id,omitempty"`
	ForkedFrom     string    `json:"forked_from,omitempty"` // a run's id
	CharterLineage []string  `json:"charter_lineage,omitempty"`
	ParentCharter  string    `json:"parent_charter,omitempty"`
	CharterProof   string    `json:"charter_proof,omitempty"` // exact, subsumed or admin-override
}

// SnapshotRequest stores a copy of a workspace.
type SnapshotRequest struct {
	Task TaskRef
	Name string
	Env  []string
}

// Snapshot is a stored workspace.
type Snapshot struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Profile  string    `json:"profile"`
	Backend  string    `json:"backend"`
	Location string    `json:"location"`
	Created  time.Time `json:"created"`
}

// RestoreSnapshotRequest makes a Citadel from a snapshot.
type RestoreSnapshotRequest struct {
	ID      string
	Charter *CharterFile // the snapshot's, as it reads now; nil if it had none
	Env     []string
}
