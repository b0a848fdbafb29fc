package apply

import (
	"os"

	"github.com/runeward/runeward/client/api"
)

// Reversal takes back an applied commit.
type Reversal struct{ paths []string }

// OpenReversal reads the changes of an applied commit whose paths include admits.
func OpenReversal(_ *os.File, _ func(path string) bool) (*Reversal, error) {
	return nil, api.Errorf(api.KindInternal, "this build cannot undo a commit")
}

// Plan may be added to, and is then staged with a new checkpoint.
func (r *Reversal) Plan() Plan { return Plan{} }

// Paths returns the sorted paths that the plan takes back.
func (r *Reversal) Paths() []string { return r.paths }

// Close ends the use of the plan.
func (r *Reversal) Close() {}
