// Package evaluator is the engine worker: it compiles and runs CEL and Rego.
// Only runeward-tools may import it.
package evaluator

import (
	"context"
	"errors"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/worker"
	"github.com/runeward/runeward/daemon/worker/engine"
)

const maxPrograms = 32

// stranger is an action that no policy names. What holds for it holds for whatever is left, and is a catch-all.
const stranger = "\ufffc"

type program interface {
	evaluate(ctx context.Context, tool, action string) (policy.Outcome, error)
}

// Serve confines this process for good, and answers until its parent hangs up.
func Serve() error {
	programs, err := lru.New[string, program](maxPrograms)
	if err == nil {
		err = confine()
	}
	if err != nil {
		return fmt.Errorf("confine the policy engine: %w", err)
	}
	return worker.Serve(map[string]wire.Handler{
		engine.CallEvaluate: wire.Handle(func(_ *wire.Conn, request engine.Request) (engine.Reply, error) {
			compiled, known := programs.Get(request.Digest)
			if !known && request.Program == nil {
				return engine.Reply{Unknown: true}, nil
			}
			if !known {
				var fault *engine.Fault
				if compiled, fault = compile(*request.Program); fault != nil {
					return engine.Reply{Fault: fault}, nil
				}
				programs.Add(request.Digest, compiled)
			}
			outcomes, err := evaluateAll(compiled, request.Tool, request.Actions)
			return engine.Reply{Outcomes: outcomes}, err
		}),
	})
}

func compile(source engine.Program) (program, *engine.Fault) {
	if source.Query != "" {
		return compileRego(source.Module, source.Query)
	}
	return compileCEL(source.Rules)
}

func evaluateAll(compiled program, tool string, actions []string) (outcomes []policy.Outcome, _ error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), engine.TimeLimit, engine.ErrLate)
	defer cancel()
	for _, action := range actions {
		outcome, err := compiled.evaluate(ctx, tool, action)
		if late := context.Cause(ctx); errors.Is(late, engine.ErrLate) {
			err = late
		}
		if err != nil {
			return nil, api.Errorf(api.KindPolicy, "%.300v", err)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}
