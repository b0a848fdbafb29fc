package store

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/worker/engine"
	"github.com/runeward/runeward/daemon/worker/files"
)

// The tables.
const (
	Tasks Table[Task]       = "tasks" // by id
	Bases Table[SharedBase] = "bases" // by [BaseKey]
	Rules Table[api.Rule]   = "rules" // by id
	Trust Table[time.Time]  = "trust" // by [TrustKey]
)

// Task is a sandbox's disk and what it was made from.
type Task struct {
	ID      string
	Name    string
	Cohort  string
	User    identity.User // with the groups that it last committed or was made with
	Created time.Time
	Removed time.Time // zero unless the task waits to be restored or deleted

	Folder  files.Folder
	Workdir string // where the copy appears inside
	Charter *api.CharterFile
	Trusted bool         // the Charter, when the task was made
	Image   *image.Image // nil for the host view
	Root    Root
	RunAs   *identity.User // inside a user namespace; set whenever Root is
	// Policies are its Charters' bundles, and its own Charter's rego.file, as they were read.
	Policies map[string]engine.Pulled
	// Persists says that a Charter had workspace.persist when the task was made.
	Persists bool
	Origin   Origin

	Copy        files.Copy
	Commits     int          // made so far, undone ones included
	Checkpoints []Checkpoint // of those that stand, oldest first
	Pending     *Checkpoint  // a commit that has begun and is not settled
	Discards    []Discard    // restore takes the last
	Marked      []string     // paths in which sync has written conflict markers
	News        []string     // for its agent's next turn
	// RemovedChanges is how many changes the copy had when the task was removed.
	RemovedChanges int
}

// Checkpoint holds what a commit displaced.
type Checkpoint struct {
	Number  int
	Partial bool // it took named paths only
	Undo    bool // of a pending commit: it takes back the one of this number
	Layer   string
	Time    time.Time
	Changes int
	Digest  string
}

// Discard is a copy that rollback or restore set aside.
type Discard struct {
	Copy    files.Copy
	Time    time.Time
	Changes int
}

// Layers lists every layer that the record names.
func (t *Task) Layers() []string {
	layers := t.Copy.Layers()
	for _, discard := range t.Discards {
		layers = append(layers, discard.Copy.Layers()...)
	}
	for _, checkpoint := range t.Checkpoints {
		layers = append(layers, checkpoint.Layer)
	}
	if t.Pending != nil {
		layers = append(layers, t.Pending.Layer)
	}
	return layers
}

// SharedBase is the newest base of a folder, from which its next task starts.
type SharedBase struct {
	Base files.Base
	Veil files.Veil
	Used time.Time
}

// BaseKey is equal for folders that can share a base.
func BaseKey(folder files.Folder) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", folder.Path, folder.Exclude)))
}

// TrustKey binds trust to a Charter's place and exact content, so that another
// project cannot borrow it by shipping a copy.
func TrustKey(file api.CharterFile) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %s", file.Path, file.Content)))
}
