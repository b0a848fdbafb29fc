package terminal

import (
	"sync"
	"sync/atomic"

	"golang.org/x/term"
)

// rawMode hands every key to the command, whose own terminal edits and echoes.
type rawMode struct {
	fd     FD
	active atomic.Bool

	mu     sync.Mutex
	wanted bool
	saved  *term.State // the modes before we first changed them
}

// enter switches to raw mode if that is wanted and job control allows it.
func (r *rawMode) enter() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.active.Load() {
		r.apply()
	}
}

// resume is enter for a terminal that someone else may have reset.
func (r *rawMode) resume() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.apply()
}

func (r *rawMode) apply() {
	if !r.wanted || !r.fd.InForeground() {
		r.active.Store(false)
		return
	}
	before, err := term.MakeRaw(int(r.fd))
	r.active.Store(err == nil)
	if r.saved == nil {
		r.saved = before
	}
}

// leave restores the modes for good. In the background they are the shell's, and stay.
func (r *rawMode) leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted = false
	r.active.Store(false)
	if r.saved != nil && r.fd.InForeground() {
		_ = term.Restore(int(r.fd), r.saved) // fails only if the terminal is gone
	}
}
