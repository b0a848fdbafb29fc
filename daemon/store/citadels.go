package store

import (
	"time"

	"github.com/runeward/runeward/client/api"
)

// Tables of the control plane.
const (
	Snapshots Table[Snapshot]        = "snapshots" // by id
	PastRuns  Table[api.CitadelRun]  = "past-runs" // of deleted tasks, numbered
	Messages  Table[api.ChatMessage] = "messages"  // by task, numbered
)

// Origin says who made a task, and from which other.
type Origin struct {
	api.Labels
	Actor   string
	Failure string // why its sandbox could not be built

	// These are set for a fork or a delegated child.
	Parent, ParentRun string
	Forked            bool
	Lineage           []string // the names of the Charters before its own, oldest first
	Proof             string
	// Ancestors narrow its action rules, since subsumption does not cover what a command goes on to start.
	Ancestors []Ancestor
	// Untrusted keeps its Charter from widening the defaults, as its parent's could not.
	Untrusted bool
}

// Ancestor is a Charter that a task descends from.
type Ancestor struct {
	Charter api.CharterFile
	Trusted bool // to name a bundle or a file
}

// Snapshot is a copy that no sandbox runs on.
type Snapshot struct {
	ID, Name string
	Created  time.Time
	Of       Task // its source's terms, with the frozen copy
}
