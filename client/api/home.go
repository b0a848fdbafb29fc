package api

import "time"

// Verbs of a task's home, each with its request and result.
const (
	VerbHome        = "home"         // HomeRequest → Home
	VerbHomeDiff    = "home-diff"    // HomeRequest → HomeDiff
	VerbHomeApply   = "home-apply"   // HomeRequest → HomeResult
	VerbHomeUndo    = "home-undo"    // HomeRequest → HomeResult
	VerbHomeDiscard = "home-discard" // HomeRequest → HomeResult
	VerbHomeRestore = "home-restore" // HomeRequest → HomeResult
)

// Verbs of what an owner shows to tasks for good.
const (
	VerbReveals      = "reveals"       // RevealRequest → []Reveal
	VerbAddReveal    = "add-reveal"    // RevealRequest → Reveal
	VerbRemoveReveal = "remove-reveal" // RevealRequest → Reveal
)

// HomeChanges is what a task has written in its home, caught for review.
type HomeChanges struct {
	Count   int          `json:"count"`
	Effects []HomeEffect `json:"effects"` // sorted by path; a limit spares startup files
}

// HomeEffect is a change whose path is relative to the home. A created
// directory stands for all in it.
type HomeEffect struct {
	Effect
	Startup bool   `json:"startup,omitempty"` // a shell, editor or session runs it unasked
	Held    string `json:"held,omitempty"`    // why it can never be applied
}

// HomeRequest is about some or all of the changes in a task's home.
type HomeRequest struct {
	Task TaskRef `json:"task"`
	// Paths are absolute, start with ~/, or are relative to the home. Each
	// stands for all beneath it. To apply or discard with none, All must be set.
	Paths []string `json:"paths,omitempty"`
	All   bool     `json:"all,omitempty"`
	Limit int      `json:"limit,omitempty"` // entries to list; 0 means all
	Env   []string `json:"-" cbor:"env"`    // the caller's whole environment
}

// Home lists the changes in a task's home.
type Home struct {
	Task Task `json:"task"`
	HomeChanges
}

// HomeDiff shows those changes, with secrets hidden.
type HomeDiff struct {
	Task    Task     `json:"task"`
	Patch   string   `json:"patch"`
	Omitted []Effect `json:"omitted,omitempty"` // what no patch can express
}

// HomeResult names what was applied, undone, discarded or restored.
type HomeResult struct {
	Task  Task         `json:"task"`
	Paths []string     `json:"paths"`
	Left  []HomeEffect `json:"left,omitempty"` // held, and so passed over by All
}

// Reveal is a directory that tasks see, read-only.
type Reveal struct {
	ID      string    `json:"id"`
	Path    string    `json:"path"`
	Folder  string    `json:"folder,omitempty"` // empty for tools, which all the owner's tasks see
	Created time.Time `json:"created"`
}

// RevealRequest lists, adds or removes revealed directories, or with Tools those of tools.
type RevealRequest struct {
	Tools bool   `json:"tools,omitempty"`
	ID    string `json:"id,omitempty"`   // to remove; failing that, Path
	Path  string `json:"path,omitempty"` // absolute
	// Folder defaults to that of the task around Cwd, or else to Cwd.
	Folder string   `json:"folder,omitempty"`
	Cwd    string   `json:"cwd,omitempty"`
	Env    []string `json:"-" cbor:"env"`
}

// Suggestion is a directory outside a folder to which one of its manifests refers.
type Suggestion struct {
	Path     string `json:"path"`
	Manifest string `json:"manifest"` // relative to the folder
}
