package evaluator

import (
	"context"
	"fmt"

	"cel.dev/cel-go/cel"

	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/worker/engine"
)

const (
	// maxCost, for each rule, is room for a long pattern on the longest script.
	maxCost            = 2_000_000
	iterationsPerCheck = 100
)

type celRules []celRule

type celRule struct {
	charter.CELRule
	compiled cel.Program
}

func compileCEL(written []charter.CELRule) (program, *engine.Fault) {
	env, err := cel.NewEnv(cel.Variable("tool", cel.StringType), cel.Variable("arg", cel.StringType))
	if err != nil {
		return nil, &engine.Fault{Place: "cel", Message: err.Error()}
	}
	var rules celRules
	for i, rule := range written {
		compiled, err := compileCondition(env, rule.Expr)
		if err != nil {
			return nil, &engine.Fault{Place: fmt.Sprintf("cel[%d].expr", i), Message: err.Error()}
		}
		rules = append(rules, celRule{rule, compiled})
	}
	return rules, nil
}

func compileCondition(env *cel.Env, expr string) (cel.Program, error) {
	checked, issues := env.Compile(expr)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s (column %d)", first.Message, first.Location.Column()+1)
	}
	if !checked.OutputType().IsExactType(cel.BoolType) {
		return nil, fmt.Errorf("it gives %s, not bool", checked.OutputType())
	}
	// Optimizing compiles constant patterns, so that a bad one is found now.
	return env.Program(checked, cel.EvalOptions(cel.OptOptimize), cel.CostLimit(maxCost), cel.InterruptCheckFrequency(iterationsPerCheck))
}

func (rules celRules) evaluate(ctx context.Context, tool, action string) (policy.Outcome, error) {
	for i, rule := range rules {
		holds, err := rule.holds(ctx, tool, action)
		if err != nil {
			return policy.Outcome{}, fmt.Errorf("cel[%d]: %w", i, err)
		}
		if holds {
			catchAll, _ := rule.holds(ctx, tool, stranger)
			return policy.Outcome{Verdict: rule.Verdict, Reason: rule.Reason, Index: i, CatchAll: catchAll}, nil
		}
	}
	return policy.Outcome{}, nil
}

func (r celRule) holds(ctx context.Context, tool, action string) (bool, error) {
	value, _, err := r.compiled.ContextEval(ctx, map[string]any{"tool": tool, "arg": action})
	return err == nil && value.Value() == true, err
}
