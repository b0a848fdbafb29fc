package api

import "time"

// Verbs for steps.
const (
	VerbSteps  = "steps"  // TaskRef → []Step
	VerbRewind = "rewind" // RewindRequest → RewindResult
	VerbFork   = "fork"   // ForkRequest → ForkResult

	VerbSaveStep = "save-step" // SaveStepRequest → Step
)

// Why a step names a path and does not keep its content.
const (
	NotKeptIgnored = "ignored"
	NotKeptLarge   = "too large"
)

// Step is the copy's state after a piece of an agent's work.
type Step struct {
	Number int       `json:"number"`
	Title  string    `json:"title"`
	Time   time.Time `json:"time,omitzero"`
	// Calls is how many tool calls share it, if they are known.
	Calls int `json:"calls,omitempty"`
	// RewoundTo is the step that it brought back, if it is a rewind.
	RewoundTo *int `json:"rewound_to,omitempty"`
	// Effects are the first of its Total changes, from the step before.
	Effects []Effect `json:"effects"`
	Total   int      `json:"total"`
}

// SaveStepRequest keeps a copy's present state as a step.
type SaveStepRequest struct {
	Task  TaskRef `json:"task"`
	Title string  `json:"title,omitempty"`
}

// RewindRequest returns a copy to a step. Step 0 is the state before the first.
type RewindRequest struct {
	Task TaskRef `json:"task"`
	Step int     `json:"step"`
}

// RewindResult describes a rewind.
type RewindResult struct {
	Task Task `json:"task"`
	// Saved holds what had changed since the last step, if anything had.
	Saved *Step `json:"saved,omitempty"`
	Step  Step  `json:"step"`
	// Left are the paths that stay as they were.
	Left []Skipped `json:"left,omitempty"`
}

// ForkRequest makes a task with another's copy, as it is or as it was at a step.
type ForkRequest struct {
	Task TaskRef  `json:"task"`
	Step *int     `json:"step,omitempty"`
	Name string   `json:"name,omitempty"`
	Env  []string `json:"-" cbor:"env"` // the caller's whole environment
}

// ForkResult describes the new task.
type ForkResult struct {
	Task Task   `json:"task"`
	From string `json:"from"` // the other task's id
	// Left are the paths that are as the other task has them now, and not as at the step.
	Left []Skipped `json:"left,omitempty"`
}
