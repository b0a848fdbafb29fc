package engine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/policy"
)

const (
	// grace lets a worker report that time is up, and so keep what it has compiled.
	grace        = time.Second
	compileLimit = 10 * time.Second
	maxReason    = 1000
)

// ErrLate is the error of a policy that takes longer than [TimeLimit].
var ErrLate = errors.New("the policy took too long")

// Worker is the use of an engine worker for one call.
type Worker interface {
	Open(kind string, request any, files ...*os.File) (*wire.Conn, error)
	// Discard kills it, so that the next call gets a fresh one.
	Discard()
	Release()
}

// Remote is a [policy.Engine] whose program runs in a worker.
type Remote struct {
	program Program
	digest  string
	acquire func() (Worker, error)
}

// Load has a worker compile a program, unless it has already. A mistake in the program is a *[Fault].
func Load(program Program, acquire func() (Worker, error)) (*Remote, error) {
	encoded, err := wire.Marshal(program)
	if err != nil {
		return nil, err
	}
	remote := &Remote{program: program, digest: fmt.Sprintf("%x", sha256.Sum256(encoded)), acquire: acquire}
	_, err = remote.Evaluate("", nil)
	return remote, err
}

// Evaluate returns an outcome for each action string.
func (r *Remote) Evaluate(tool string, actions []string) ([]policy.Outcome, error) {
	worker, err := r.acquire()
	if err != nil {
		return nil, err
	}
	defer worker.Release()
	request := Request{Digest: r.digest, Tool: tool, Actions: actions}
	reply, err := call(worker, request, TimeLimit)
	if err == nil && reply.Unknown {
		request.Program = &r.program
		reply, err = call(worker, request, compileLimit)
	}
	if reply.Fault != nil {
		return nil, reply.Fault
	}
	for i := range reply.Outcomes {
		reply.Outcomes[i].Reason = fmt.Sprintf("%.*s", maxReason, reply.Outcomes[i].Reason)
	}
	return reply.Outcomes, err
}

func call(worker Worker, request Request, limit time.Duration) (reply Reply, err error) {
	// Killing the worker ends the wait, be it for an answer or for room to send.
	late := time.AfterFunc(limit+grace, worker.Discard)
	exchange, err := worker.Open(CallEvaluate, request)
	if err == nil {
		var files []*os.File
		files, err = exchange.Await(&reply, nil)
		wire.CloseFiles(files)
		_ = exchange.Close()
	}
	if !late.Stop() {
		return Reply{}, ErrLate
	}
	if _, answered := errors.AsType[*api.Error](err); err == nil || answered {
		return reply, err
	}
	worker.Discard()
	return Reply{}, fmt.Errorf("the policy engine died, as it does if a policy needs over %d MiB of memory", MemoryLimit>>20)
}
