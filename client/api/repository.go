package api

// Repository sums up the changes to git directories.
type Repository struct {
	Objects int      `json:"objects"`        // new object files
	Refs    []string `json:"refs,omitempty"` // every ref that moved, HEAD included
	Index   bool     `json:"index"`          // its entries changed; a refresh does not count

	Moves   []RefMove   `json:"moves,omitempty"`
	Staged  []Mismatch  `json:"staged,omitempty"`  // index entries that disagree with their files
	Omitted int         `json:"omitted,omitempty"` // from those two lists, by a limit
	Config  []ConfigKey `json:"config,omitempty"`
	Hooks   []Effect    `json:"hooks,omitempty"`  // added or edited
	Other   []Effect    `json:"other,omitempty"`  // whole git directories, and files of no known meaning
	Broken  []Mismatch  `json:"broken,omitempty"` // git directories that cannot be read, or committed
}

// RefMove is a ref's change of value. A value is an object id or the name of
// another ref, and is empty where the ref does not exist.
type RefMove struct {
	In          string `json:"in,omitempty"` // the submodule or nested repository
	Ref         string `json:"ref"`
	Old         string `json:"old,omitempty"`
	New         string `json:"new,omitempty"`
	FastForward bool   `json:"fast_forward,omitempty"`
	Rewritten   bool   `json:"rewritten,omitempty"` // a branch lost commits
	Commits     int    `json:"commits,omitempty"`   // that it gained
}

// ConfigKey is a git setting that changed.
type ConfigKey struct {
	In     string   `json:"in,omitempty"` // the submodule or nested repository
	Key    string   `json:"key"`
	Values []string `json:"values,omitempty"` // none if it was unset
}

// Mismatch is a path with what is wrong with it.
type Mismatch struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}
