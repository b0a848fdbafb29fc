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
//
// A base holds real bytes, and a copy sees it only under its [Veil]. What goes
// into an upper is read through that; what goes into a base or the folder is not.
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
	CallCreate    = "create"     // CreateRequest → Built
	CallReset     = "reset"      // Copy → Built, the same base under an empty upper
	CallStatus    = "status"     // StatusRequest → Status
	CallDiff      = "diff"       // DiffRequest → api.DiffResult, with the patch's descriptor
	CallSync      = "sync"       // SyncRequest → Synced
	CallCatchUp   = "catch-up"   // RebaseRequest → Synced; rebases only a copy that is behind and has nothing to commit
	CallStageUndo = "stage-undo" // UndoRequest → Staged
	CallStage     = "stage"      // StageRequest → Staged
	CallInstall   = "install"    // CommitRef → nothing
	CallSettle    = "settle"     // CommitRef → Settled
	CallRebase    = "rebase"     // RebaseRequest → Built

	CallBeginSteps = "begin-steps" // nothing → Steps
	CallCutStep    = "cut-step"    // CutRequest → *api.Step, which is not durable yet
	CallSealSteps  = "seal-steps"  // the layer of Steps → nothing; makes them durable
	CallSteps      = "steps"       // Steps → []api.Step
	CallRewind     = "rewind"      // RevisitRequest → Revisited
	CallFork       = "fork"        // RevisitRequest → Revisited

	CallRemask        = "remask"         // RebaseRequest → Remasked
	CallKeysForPort   = "keys-for-port"  // PortRequest → []string
	CallSearchHistory = "search-history" // HistoryRequest → []string, the keys whose values git's history holds
)

// EventMarks asks the daemon for the overlayfs marks of upper directories,
// which only root can read. It carries their descriptors, open for reading,
// and the daemon replies on the same exchange with one [Mark] for each.
// Calls that copy also send api.EventProgress.
const EventMarks = tree.EventMarks

// EventHold asks the daemon to keep the copy from changing for the rest of
// the call. It replies with whether it does.
const EventHold = "hold"

// EventJudge carries a commit's api.Facts. The daemon replies with an api.Verdict.
const EventJudge = "judge"

// EventMasking carries a folder's path. The daemon replies with its mask.Rules.
const EventMasking = "masking"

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
	Veil  Veil
	Upper string
	Span  Span
	// Unpinned is the folder's own base, if Base differs from that by old ancestors of carried changes.
	Unpinned     Base
	UnpinnedVeil Veil
	// Postponed says that such an ancestor hides a change of the folder's that is not ignored.
	Postponed bool
	// Steps go with the copy: one that is built anew has none, and one that is set aside keeps them.
	Steps Steps
}

// Steps names the states that a copy has been in.
type Steps struct {
	Layer string
	// Rewound is the number of the last rewind that took effect.
	Rewound int
}

// ErrNoSteps refuses what needs a step.
func ErrNoSteps() error {
	return api.Errorf(api.KindRequest, "the task has no steps").WithFix("an agent's work makes them; commit, rollback, undo and sync clear them")
}

// CopyRequest is a request that stores more of a copy.
type CopyRequest struct {
	Folder  Folder
	Copy    Copy
	Reserve int64 // how many bytes must stay free on the layer store's disk
}

// CutRequest adds a step. With no Calls, it does so only if there is something new to keep.
type CutRequest struct {
	CopyRequest
	Title string
	Calls int
}

// RevisitRequest builds a copy as another was at a step. No command runs in that meanwhile.
type RevisitRequest struct {
	CopyRequest
	Step *int // nil forks the copy as it is
}

// Revisited is such a copy. A rewind also has its own Step, and may have Saved one before.
type Revisited struct {
	Copy        Copy
	Saved, Step *api.Step
	Left        []api.Skipped
}

// Layers lists every layer that the copy names; some names may be empty.
func (c Copy) Layers() []string {
	return []string{c.Upper, c.Base.Delta, c.Base.Full, c.Unpinned.Delta, c.Veil.Layer, c.UnpinnedVeil.Layer, c.Steps.Layer}
}

// Veil is the layer between a base and an upper that has the base's masked files.
type Veil struct {
	Layer string // empty if nothing is masked
	Stamp string // of the rules that it was made by
	// Needless says that the base has no file that any rules would mask.
	Needless bool
	Sum      string // equal for veils that show the same

	// Masked and Withheld name files for users. A withheld one is empty.
	Masked, Withheld string
	// Unmaskable is a withheld file without which no command should run.
	Unmaskable, Reason string
}

// Remasked is a copy under the present rules, unless it could not be held.
type Remasked struct {
	Copy Copy
	// Stricter says that it was not held, and shows what those rules hide.
	Stricter bool
}

// PortRequest asks which masked keys may hold the password of a local service.
type PortRequest struct {
	Copy Copy
	Port uint16
}

// HistoryRequest asks for a bounded search of the folder's repository.
type HistoryRequest struct {
	Folder Folder
	Copy   Copy
}

// Span is zero if a copy's trees start at its folder. A linked worktree or a
// submodule has its git directory elsewhere, so its trees start at Top, the
// nearest real directory above both, and hold just the two.
type Span struct {
	Top                         string
	WorkTree, CommonDir, GitDir string // relative to Top
}

// CreateRequest freezes the folder as it is now, under an empty upper.
type CreateRequest struct {
	Folder     Folder
	Latest     Base // the folder's newest shared base, if it has one
	LatestVeil Veil
	// Reserve is how many bytes must stay free on the layer store's disk.
	Reserve int64
}

// Built is a new copy.
type Built struct {
	Copy Copy
	// Latest is the base to offer as Latest next time.
	Latest     Base
	LatestVeil Veil
	Skipped    []api.Skipped
	Undone     *Copy // after an undo: has as its changes the files that were taken back
}

// StatusRequest compares a copy with its base. Commands may be running in it.
type StatusRequest struct {
	Folder   Folder
	Copy     Copy
	Limit    int
	Depth    Depth
	Kinds    bool // fill in api.Fact.KindTracked
	Siblings []Sibling
}

// Sibling is another task of the same folder.
type Sibling struct {
	ID   string
	Copy Copy
}

// Depth says how much a status finds out. Each includes those before it.
type Depth uint8

// Depths.
const (
	DepthChanges Depth = iota
	DepthOutline
	DepthReview // facts, digest, overlap, and drift at the changed paths
	DepthFolder // drift anywhere
)

// Status answers a StatusRequest.
type Status struct {
	Changes api.Changes
	Outline []api.Outline
	Facts   api.Facts
	Digest  string
	Overlap []api.Overlap
	Drift   api.Drift
}

// DiffRequest asks for a patch. The paths of its selection are relative to the folder.
type DiffRequest struct {
	Folder    Folder
	Copy      Copy
	Selection api.Selection
	Step      *int // that step alone
	Binary    bool
	Room      int64 // the most bytes that it may take
}

// RebaseRequest builds a copy on the folder as it is now, and carries over
// what the old copy has not committed, each path with its old ancestor.
// The old copy stays as it was, and no command runs in it meanwhile.
type RebaseRequest struct {
	CreateRequest
	Copy Copy
	// Checkpoint names the commit that has just been applied, for CallRebase.
	Checkpoint string
	Undone     bool // that commit was an undo
}

// SyncRequest also merges what both sides have changed.
type SyncRequest struct {
	RebaseRequest
	Markers bool
}

// Synced answers CallSync and CallCatchUp.
type Synced struct {
	Result api.SyncResult
	Built  *Built // nil if the copy was left as it is
	// Behind counts the folder's changes, outside .git, that the old copy lacks.
	Behind int
}

// CommitRef names a commit under way. The daemon picks the checkpoint's layer
// name and records it before CallStage, so that recovery can find the commit.
type CommitRef struct {
	Folder     Folder
	Span       Span
	Checkpoint string
}

// StageRequest prepares a commit without changing any file of the folder.
// A conflict is an api.KindConflict error with its Paths.
type StageRequest struct {
	CommitRef
	Copy      Copy
	Selection api.Selection // its paths are relative to the folder
	Limit     int
	Kinds     bool
	Approved  string   // admits what asks, if it is the digest of the changes
	Marked    []string // sorted paths whose conflicts may not be settled
}

// UndoRequest prepares a commit that takes back an earlier one.
type UndoRequest struct {
	CommitRef
	Copy Copy
	Of   string // the earlier one's checkpoint
}

// Staged is a commit that CallInstall can apply.
type Staged struct {
	Empty    bool   // there is nothing to commit
	Held     bool   // the verdict let nothing be staged
	Reviewed string // the digest of the changes, unless they passed on their own
	Merged   []api.Merge
	Notes    []string
	Changes  api.Changes
	Digest   string // hex SHA-256 over the staged paths, modes and bytes
}

// Settled answers CallSettle, which ends a commit however far it came: after
// success, failure or a crash, any number of times. The folder is then wholly
// before or wholly after it, and the checkpoint holds what was displaced.
type Settled struct {
	Applied bool
	// Kept lists files saved beside their path because they were edited meanwhile.
	Kept []string
}
