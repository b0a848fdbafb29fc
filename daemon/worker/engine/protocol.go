package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/policy"
)

const (
	// CallEvaluate takes a Request to the engine worker, and returns a Reply.
	CallEvaluate = "evaluate"
	// CallPull takes a PullRequest to the fetch worker, and returns a Pulled.
	CallPull = "pull-policy"
)

// Limits on a policy.
const (
	TimeLimit   = 5 * time.Second // for one action, with every command of its script
	PullLimit   = 30 * time.Second
	MemoryLimit = 512 << 20
)

// Request with no Actions only compiles.
type Request struct {
	Digest  string
	Program *Program // sent only if the worker does not know the digest
	Tool    string
	Actions []string
}

// Reply has one of its fields set, at most.
type Reply struct {
	Unknown  bool
	Fault    *Fault
	Outcomes []policy.Outcome
}

// PullRequest names a bundle, and says how its registry is reached.
type PullRequest struct {
	Bundle charter.Bundle
	Access image.Access
}

// Pulled is a verified bundle.
type Pulled struct {
	Program Program
	Digest  string // of its manifest
}

// Places of a Fault in Rego.
const (
	PlaceModule = "rego.module"
	PlaceQuery  = "rego.query"
)

// Fault says why a program does not compile.
type Fault struct {
	Place   string // such as cel[2].expr
	Line    int    // of a module, if known
	Message string
}

func (f *Fault) Error() string { return f.Place + " does not compile: " + f.detail("line ") }

func (f *Fault) detail(beforeLine string) string {
	if f.Line == 0 {
		return fmt.Sprintf("%.300s", f.Message)
	}
	return fmt.Sprintf("%s%d: %.300s", beforeLine, f.Line, f.Message)
}

// Blame turns a failure to compile a Charter's program into an error that gives file, line and key.
func Blame(c *charter.Charter, err error) error {
	const fix = "correct it; `runeward validate` checks a Charter without running anything"
	fault, found := errors.AsType[*Fault](err)
	switch {
	case err == nil:
		return nil
	case c.Bundle.Ref != "":
		return c.Blame("policy_bundle.ref", "cannot be used: %v", err).WithFix("have its signer correct it and push it again")
	case !found:
		return c.Blame("policy_engine", "cannot be loaded: %v", err).WithFix("make the policy smaller, or try again")
	case fault.Place == PlaceModule && c.Rego.File != "":
		return c.Blame("rego.file", "does not compile: %s", fault.detail(c.Rego.File+":")).WithFix(fix)
	default:
		return c.Blame(fault.Place, "does not compile: %s", fault.detail("its line ")).WithFix(fix)
	}
}

func asRequestError(err error) error {
	if err == nil {
		return nil
	}
	return api.Errorf(api.KindRequest, "%v", err).WithFix("correct the policy")
}
