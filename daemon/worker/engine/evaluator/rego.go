package evaluator

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/worker/engine"
)

const moduleName = "policy.rego"

type regoPolicy struct {
	whole *regoQuery
	// These tell a rule's verdict from a catch-all that says the same. Either may be nil.
	branches, withoutDefaults *regoQuery
}

type regoQuery struct{ rego.PreparedEvalQuery }

// capabilities leaves out the built-ins that reach beyond the input. A schema can refer to a URL or a file.
func capabilities() *ast.Capabilities {
	outward := []string{"http.send", "net.lookup_ip_addr", "opa.runtime", "json.match_schema", "json.verify_schema"}
	allowed := ast.CapabilitiesForThisVersion()
	allowed.AllowNet = []string{}
	allowed.Builtins = slices.DeleteFunc(allowed.Builtins, func(builtin *ast.Builtin) bool { return slices.Contains(outward, builtin.Name) })
	return allowed
}

func compileRego(source, query string) (program, *engine.Fault) {
	module, err := ast.ParseModule(moduleName, strings.TrimPrefix(source, "\ufeff"))
	if err != nil {
		return nil, faultOf(engine.PlaceModule, err)
	}
	whole, fault := prepare(module, query)
	if fault != nil {
		return nil, fault
	}
	return regoPolicy{whole, branchesOf(module, query), withoutDefaults(module, query)}, nil
}

func prepare(module *ast.Module, query string) (*regoQuery, *engine.Fault) {
	allowed := capabilities()
	compiler := ast.NewCompiler().WithCapabilities(allowed)
	if compiler.Compile(map[string]*ast.Module{moduleName: module}); compiler.Failed() {
		return nil, faultOf(engine.PlaceModule, compiler.Errors)
	}
	// A misspelt package or query would leave every action to the default.
	if ref, err := ast.ParseRef(query); err == nil && ref.IsGround() && len(compiler.GetRules(ref)) == 0 {
		return nil, &engine.Fault{Place: engine.PlaceModule, Message: "it has no rule for the query " + query}
	}
	prepared, err := rego.New(rego.Compiler(compiler), rego.Capabilities(allowed), rego.Query(query), rego.StrictBuiltinErrors(true)).
		PrepareForEval(context.Background())
	if err != nil {
		return nil, faultOf(engine.PlaceQuery, err)
	}
	return &regoQuery{prepared}, nil
}

func faultOf(place string, err error) *engine.Fault {
	fault := &engine.Fault{Place: place, Message: err.Error()}
	first, found := errors.AsType[*ast.Error](err)
	if all, several := errors.AsType[ast.Errors](err); several && len(all) > 0 {
		first, found = all[0], true
	}
	if found {
		if fault.Message = first.Message; first.Location != nil {
			fault.Line = first.Location.Row
		}
	}
	return fault
}

func (p regoPolicy) evaluate(ctx context.Context, tool, action string) (policy.Outcome, error) {
	value, err := p.whole.value(ctx, tool, action)
	outcome := outcomeOf(value)
	if err != nil || outcome.Verdict == "" {
		return outcome, err
	}
	outcome.CatchAll = p.isCatchAll(ctx, tool, action, outcome)
	return outcome, nil
}

// value is nil if the query is undefined.
func (q *regoQuery) value(ctx context.Context, tool, action string) (any, error) {
	input := ast.NewObject(ast.Item(ast.StringTerm("tool"), ast.StringTerm(tool)), ast.Item(ast.StringTerm("arg"), ast.StringTerm(action)))
	results, err := q.Eval(ctx, rego.EvalParsedInput(input))
	if err != nil || len(results) == 0 || len(results[0].Expressions) == 0 {
		return nil, err
	}
	return results[0].Expressions[0].Value, nil
}

func outcomeOf(value any) policy.Outcome {
	reason := ""
	if object, isObject := value.(map[string]any); isObject {
		value = object["verdict"]
		reason, _ = object["reason"].(string)
	}
	written, _ := value.(string)
	switch verdict := policy.Verdict(strings.ToLower(strings.TrimSpace(written))); verdict {
	case policy.Allow, policy.Ask, policy.Deny:
		return policy.Outcome{Verdict: verdict, Reason: reason}
	default:
		return policy.Outcome{}
	}
}
