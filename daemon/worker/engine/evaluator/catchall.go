package evaluator

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/runeward/runeward/daemon/policy"
)

// isCatchAll reports whether an action has its outcome only as the stranger does.
func (p regoPolicy) isCatchAll(ctx context.Context, tool, action string, outcome policy.Outcome) bool {
	same := func(value any) bool {
		other := outcomeOf(value)
		// A reason may quote its action.
		return other.Verdict == outcome.Verdict && strings.ReplaceAll(other.Reason, stranger, action) == outcome.Reason
	}
	valueOf := func(query *regoQuery, asked string) (value any) {
		if query != nil {
			value, _ = query.value(ctx, tool, asked) // what fails gives no outcome
		}
		return value
	}
	if !same(valueOf(p.whole, stranger)) {
		return false
	}
	ofAction, _ := valueOf(p.branches, action).(map[string]any)
	ofStranger, _ := valueOf(p.branches, stranger).(map[string]any)
	for branch, value := range ofAction {
		if same(value) && !same(ofStranger[branch]) {
			return false
		}
	}
	return !same(valueOf(p.withoutDefaults, action)) || same(valueOf(p.withoutDefaults, stranger))
}

// branchesOf returns a query for an object with the value of each definition
// of the queried rule, and of each else, whose body holds.
func branchesOf(module *ast.Module, query string) *regoQuery {
	const name = "__runeward_branches__"
	queried, err := ast.ParseRef(query)
	if err != nil {
		return nil
	}
	split := module.Copy()
	for _, rule := range module.Rules {
		if rule.Default || rule.Head.Value == nil || !rule.Ref().Equal(queried) {
			continue
		}
		for branch := rule; branch != nil; branch = branch.Else {
			key := ast.StringTerm(strconv.Itoa(len(split.Rules)))
			head := ast.RefHead(ast.Ref{ast.VarTerm(name), key}, branch.Head.Value.Copy())
			split.Rules = append(split.Rules, &ast.Rule{Head: head, Body: branch.Body.Copy(), Module: split, Location: branch.Location})
		}
	}
	prepared, _ := prepare(split, module.Package.Path.Append(ast.StringTerm(name)).String())
	return prepared
}

// withoutDefaults serves where the verdict comes from a rule that the queried one uses. It also drops each else that has no condition.
func withoutDefaults(module *ast.Module, query string) *regoQuery {
	bare, always := module.Copy(), ast.NewBody(ast.NewExpr(ast.BooleanTerm(true)))
	bare.Rules = slices.DeleteFunc(bare.Rules, func(rule *ast.Rule) bool { return rule.Default })
	for _, rule := range bare.Rules {
		for ; rule != nil; rule = rule.Else {
			if rule.Else != nil && rule.Else.Body.Equal(always) {
				rule.Else = nil
			}
		}
	}
	if bare.Equal(module) {
		return nil
	}
	prepared, _ := prepare(bare, query)
	return prepared
}
