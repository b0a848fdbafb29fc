package api

import "time"

// TaskRef names a task.
type TaskRef struct {
	// Name is an id, a unique prefix of one, or a task's name. Left empty,
	// it means the task of the nearest folder that holds Cwd.
	Name string `json:"name,omitempty"`
	// Cwd is the caller's working directory, absolute and free of symlinks.
	Cwd string `json:"cwd,omitempty"`
}

// Task describes a sandbox and its disk.
type Task struct {
	ID      string    `json:"id"`
	Name    string    `json:"name,omitempty"`
	Cohort  string    `json:"cohort,omitempty"`
	Owner   uint32    `json:"owner"`
	Folder  string    `json:"folder,omitempty"` // empty for a Citadel that has no folder
	Charter string    `json:"charter,omitempty"`
	Exclude []string  `json:"exclude,omitempty"`
	Created time.Time `json:"created"`
	Awake   bool      `json:"awake"`
	Running int       `json:"running"`        // commands
	Path    string    `json:"path,omitempty"` // where the owner can reach the copy
}

// CharterFile is a Charter as the client read it, with the caller's rights.
type CharterFile struct {
	Name    string `json:"name"`
	Path    string `json:"path"` // absolute; its extension gives the format
	Content []byte `json:"content"`
	// InProject marks a file found in a project's .runeward directory,
	// which can only narrow the defaults until it is trusted.
	InProject bool `json:"in_project,omitempty"`
	// Signature is the content of the .sig file beside it, if there is one.
	Signature []byte `json:"signature,omitempty"`
}

// NewRequest makes a task, or with no Folder a Citadel from Charter alone.
type NewRequest struct {
	Folder  string       `json:"folder,omitempty"` // absolute and free of symlinks
	Name    string       `json:"name,omitempty"`
	Cohort  string       `json:"cohort,omitempty"`
	Exclude []string     `json:"exclude,omitempty"` // gitignore patterns
	Charter *CharterFile `json:"charter,omitempty"`
	Env     []string     `json:"-" cbor:"env"` // the caller's whole environment
	// Lenient leaves out, with a notice, a secret whose reference fails.
	Lenient bool `json:"lenient,omitempty"`
}

// NewResult describes a new task.
type NewResult struct {
	Task    Task      `json:"task"`
	Skipped []Skipped `json:"skipped,omitempty"`
	// Suggestions are directories that the owner may want to reveal.
	Suggestions []Suggestion `json:"suggestions,omitempty"`
}

// Skipped is a path of the folder that the copy lacks.
type Skipped struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// TasksRequest lists the caller's tasks; with All, an administrator's list has everyone's.
type TasksRequest struct {
	All bool `json:"all,omitempty"`
}

// RemoveRequest removes a task.
type RemoveRequest struct {
	Task TaskRef `json:"task"`
}

// Discard is work that rollback or rm set aside and that restore brings back.
type Discard struct {
	Task    Task      `json:"task"`
	Removed bool      `json:"removed"` // the whole task, rather than its changes
	Changes int       `json:"changes"`
	Time    time.Time `json:"time"`
	Expires time.Time `json:"expires"` // zero if there was nothing to set aside
}

// RestoreResult describes what came back.
type RestoreResult struct {
	Restored Discard `json:"restored"`
	// Displaced holds the changes that the copy had, which restore comes to after all older ones.
	Displaced *Discard `json:"displaced,omitempty"`
}

// GCRequest deletes what no task needs. With Discards it also deletes, for
// good, all of the caller's work that restore could still bring back.
type GCRequest struct {
	Discards bool `json:"discards,omitempty"`
	// Env locates the caller's agent profiles. Without it, no agent's package is deleted.
	Env []string `json:"env,omitempty"`
}

// GCResult counts what gc deleted.
type GCResult struct {
	Discards int      `json:"discards"`
	Layers   int      `json:"layers"`
	Packages int      `json:"packages,omitempty"` // of agents
	Bytes    int64    `json:"bytes"`
	Warnings []string `json:"warnings,omitempty"`
}
