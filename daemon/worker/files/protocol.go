// Package files is the worker that reads and writes one owner's files.
//
// It runs as the owner with no capabilities, so it can do nothing that the
// owner could not. It keeps no state that matters: the daemon's records name
// the layers, and a layer is durable before its name is returned.
//
// A layer is a directory in the owner's layer store, which the daemon hands
// over as a descriptor. Its [TreeDir] is what overlayfs mounts; anything
// beside that is the worker's own. The daemon deletes layers that no record
// names, so a failed call need not tidy up.
package files

import (
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
	"github.com/runeward/runeward/daemon/worker/tree/freeze"
)

// TreeDir is the directory of a layer that holds its files.
const TreeDir = tree.FilesDir

// Requests, each with its body and result.
const (
	CallCreate  = "create"  // CreateRequest → Built
	CallReset   = "reset"   // Copy → Built, the same base under an empty upper
	CallStatus  = "status"  // StatusRequest → Status
	CallSync    = "sync"    // RebaseRequest → Synced
	CallStage   = "stage"   // StageRequest → Staged
	CallInstall = "install" // CommitRef → nothing
	CallSettle  = "settle"  // CommitRef → Settled
	CallRebase  = "rebase"  // RebaseRequest → Built
)

// EventMarks asks the daemon for the overlayfs marks of upper directories,
// which only root can read. It carries their descriptors, open for reading,
// and the daemon replies on the same exchange with one [Mark] for each.
// Calls that copy also send api.EventProgress.
const EventMarks = "marks"

// EventHold asks the daemon to keep the copy from changing for the rest of
// the call. It replies with whether it does.
const EventHold = "hold"

// Mark is what overlayfs has noted on an upper directory: Opaque and Redirect.
type Mark = tree.Mark

// Folder is the real folder of a task.
type Folder struct {
	Path    string // absolute and free of symlinks; empty for a Citadel with no folder
	Exclude []string
}

// Base names the frozen layers under a copy: Full, and Delta, which may be empty.
type Base = freeze.Base

// Copy names all the layers of a task's copy.
type Copy struct {
	Base  Base
	Upper string
}

// CreateRequest freezes the folder as it is now, under an empty upper.
type CreateRequest struct {
	Folder Folder
	Latest Base // the folder's newest shared base, if it has one
	// Reserve is how many bytes must stay free on the layer store's disk.
	Reserve int64
}

// Built is a new copy.
type Built struct {
	Copy Copy
	// Latest is the base to offer as Latest next time.
	Latest  Base
	Skipped []api.Skipped
}

// StatusRequest compares a copy with its base. Commands may be running in it.
type StatusRequest struct {
	Folder Folder
	Copy   Copy
	Limit  int
	Drift  DriftCheck
}

// DriftCheck says how much of the real folder to compare with the base.
type DriftCheck uint8

// Drift checks.
const (
	DriftNone DriftCheck = iota
	DriftOfChanges
	DriftOfFolder
)

// Status answers a StatusRequest.
type Status struct {
	Changes api.Changes
	Drift   api.Drift
}

// RebaseRequest builds a copy on the folder as it is now, and carries over
// what the old copy has not committed, each path with its old ancestor.
// The old copy stays as it was, and no command runs in it meanwhile.
type RebaseRequest struct {
	CreateRequest
	Copy Copy
	// Checkpoint names the commit that has just been applied, for CallRebase.
	Checkpoint string
}

// Synced answers CallSync, which rebases only a copy that is behind its
// folder and has no changes but ignored or held ones.
type Synced struct {
	Built *Built // nil if the copy was left as it is
	// Behind counts the folder's changes, outside .git, that the old copy lacks.
	Behind int
}

// CommitRef names a commit under way. The daemon picks the checkpoint's layer
// name and records it before CallStage, so that recovery can find the commit.
type CommitRef struct {
	Folder     Folder
	Checkpoint string
}

// StageRequest prepares a commit without changing any file of the folder.
// A conflict is an api.KindConflict error with its Paths.
type StageRequest struct {
	CommitRef
	Copy           Copy
	IncludeIgnored bool
	Limit          int
}

// Staged is a commit that CallInstall can apply.
type Staged struct {
	Empty   bool // there is nothing to commit
	Changes api.Changes
	Digest  string // hex SHA-256 over the staged paths, modes and bytes
}

// Settled answers CallSettle, which ends a commit however far it came: after
// success, failure or a crash, any number of times. The folder is then wholly
// before or wholly after it, and the checkpoint holds what was displaced.
type Settled struct {
	Applied bool
	// Kept lists files saved beside their path because they were edited meanwhile.
	Kept []string
}
