package api

// Repository sums up the changes under .git.
type Repository struct {
	Objects int      `json:"objects"`        // new object files
	Refs    []string `json:"refs,omitempty"` // refs that moved, HEAD included
	Index   bool     `json:"index"`          // its entries changed; a refresh does not count
	// Held paths could make git run a program, so a commit leaves them in the copy.
	Held []string `json:"held,omitempty"`
}
