package offline

import (
	"os"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/worker/engine"
)

func testPolicy(request api.TestRequest) (report api.TestReport, err error) {
	c, err := load(request.Charter)
	if err != nil {
		return report, err
	}
	cases, err := readCases(request)
	if err != nil {
		return report, err
	}
	rules, stop, err := EvaluatorOf(request.Charter, c)
	if err != nil {
		return report, err
	}
	defer stop()
	for _, test := range cases {
		decision := rules.Judge(policy.Action{Tool: test.Tool, Text: test.Action, Argv: test.Args})
		passed := string(decision.Verdict) == test.Expect
		report.Cases = append(report.Cases, api.CaseResult{
			Name: test.Name, Tool: test.Tool, Action: test.Action, Expect: test.Expect,
			Verdict: string(decision.Verdict), Rule: decision.Rule, Reason: decision.Reason, Passed: passed,
		})
		if passed {
			report.Passed++
		} else {
			report.Failed++
		}
	}
	return report, nil
}

// EvaluatorOf compiles a Charter into what judges its live calls.
func EvaluatorOf(file api.CharterFile, c *charter.Charter) (rules *policy.Policy, stop func(), err error) {
	var module []byte
	if c.Bundle.Ref == "" && c.Engine == charter.EngineRego && c.Rego.File != "" {
		if module, err = client.ReadPolicyFile(locate(file, c.Rego.File)); err != nil {
			return nil, nil, c.Blame("rego.file", "cannot be read: %v", err).WithFix("correct the path, or put the module in rego.module")
		}
	}
	return engine.Offline(c, string(module))
}

func locate(file api.CharterFile, written string) string {
	home, _ := os.UserHomeDir()
	return charter.Locate(file, written, home)
}
