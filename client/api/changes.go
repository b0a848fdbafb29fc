package api

// Change says what happened to a path.
type Change string

// Changes to a path. A change of mode or of type is a modification.
const (
	Created  Change = "created"
	Modified Change = "modified"
	Deleted  Change = "deleted"
)

// EntryKind is the type of a directory entry.
type EntryKind string

// Entry kinds. A commit leaves a special file (socket, FIFO, device) in the copy.
const (
	File    EntryKind = "file"
	Dir     EntryKind = "dir"
	Symlink EntryKind = "symlink"
	Special EntryKind = "special"
)

// Effect is one path in which the copy differs from its base.
type Effect struct {
	Path    string    `json:"path"` // relative to the folder, with no final slash
	Change  Change    `json:"change"`
	Kind    EntryKind `json:"kind"`           // of the deleted entry, or else of the new one
	Was     EntryKind `json:"was,omitempty"`  // set if the type changed
	Mode    string    `json:"mode,omitempty"` // octal; set with OldMode if the mode changed
	OldMode string    `json:"old_mode,omitempty"`
}

// Changes is what a copy holds that its base does not.
//
// The counts are always whole. A limit shortens the lists, and keeps
// deletions and mode changes in preference to other effects.
type Changes struct {
	Created  int      `json:"created"`
	Modified int      `json:"modified"`
	Deleted  int      `json:"deleted"`
	Effects  []Effect `json:"effects"` // sorted by path; nothing under .git

	// Ignored paths stay in the copy. An ignored directory is one entry.
	IgnoredCount int      `json:"ignored_count"`
	Ignored      []Effect `json:"ignored,omitempty"`

	Repository *Repository `json:"repository,omitempty"`
}

// Total is the number of file changes.
func (c *Changes) Total() int { return c.Created + c.Modified + c.Deleted }

// Repository sums up the changes under .git.
type Repository struct {
	Objects int      `json:"objects"`        // new object files
	Refs    []string `json:"refs,omitempty"` // refs that moved, HEAD included
	Index   bool     `json:"index"`          // its entries changed; a refresh does not count
	// Held paths could make git run a program, so a commit leaves them in the copy.
	Held []string `json:"held,omitempty"`
}

// Drift is how the real folder has moved on from a task's base.
type Drift struct {
	// Both lists paths that the task and the folder have each changed.
	Both []string `json:"both,omitempty"`
	// Changed lists what a scan of the whole folder found, if one was asked for.
	Changed      []string `json:"changed,omitempty"`
	ChangedCount int      `json:"changed_count"`
	FolderGone   bool     `json:"folder_gone,omitempty"`
}

// StatusRequest asks for a task's changes.
type StatusRequest struct {
	Task  TaskRef `json:"task"`
	Drift bool    `json:"drift,omitempty"` // scan the whole folder
	Limit int     `json:"limit,omitempty"` // entries per list; 0 means all
}

// Status is the state of a task's copy.
type Status struct {
	Task    Task    `json:"task"`
	Changes Changes `json:"effects"`
	Drift   Drift   `json:"behind"`
}

// CommitRequest writes a task's changes to its folder.
type CommitRequest struct {
	Task           TaskRef `json:"task"`
	IncludeIgnored bool    `json:"include_ignored,omitempty"`
}

// CommitResult describes a commit. Checkpoint is 0 if there was nothing to commit.
type CommitResult struct {
	Task       Task    `json:"task"`
	Checkpoint int     `json:"checkpoint"`
	Changes    Changes `json:"effects"`
}
