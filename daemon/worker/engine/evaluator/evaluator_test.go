package evaluator

import (
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/worker/engine"
)

// inProcess stands where a worker would.
type inProcess struct{ program }

func (e inProcess) Evaluate(tool string, actions []string) ([]policy.Outcome, error) {
	return evaluateAll(e.program, tool, actions)
}

func load(t *testing.T, content string) (*policy.Policy, error) {
	t.Helper()
	c, err := charter.Parse(api.CharterFile{Name: "c", Path: "c.toml", Content: []byte(content)})
	if err != nil {
		t.Fatal(err)
	}
	compiled, fault := compile(engine.OfCharter(c, ""))
	if fault != nil {
		return nil, engine.Blame(c, fault)
	}
	return policy.New(policy.Layer{Charter: c, Engine: inProcess{compiled}}), nil
}

func mustLoad(t *testing.T, content string) *policy.Policy {
	t.Helper()
	p, err := load(t, content)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func inRego(rules string) string {
	return "policy_engine = 'rego'\n[rego]\nmodule = '''\npackage runeward\n" + rules + "\n'''\n"
}

func inCEL(rules string) string { return "policy_engine = 'cel'\ncel = [\n" + rules + "]\n" }

func TestEnginesAgreeOnAnAllowList(t *testing.T) {
	const (
		celRules = `{expr = 'arg.startsWith("rm -rf ")', verdict = "deny"}, {expr = 'arg.startsWith("git ")', verdict = "require-approval"},`
		celGo    = `{expr = 'arg.startsWith("go ")'},`
		rego     = `decision := "deny" if startswith(input.arg, "rm -rf ")
			decision := {"verdict": "Require-Approval"} if startswith(input.arg, "git ")
			decision := "allow" if startswith(input.arg, "go ")
		`
		chain = `decision := "deny" if startswith(input.arg, "rm -rf ")
			else := "require-approval" if startswith(input.arg, "git ")
			else := "allow" if startswith(input.arg, "go ")
			else := "deny"
		`
	)
	for _, content := range []string{
		"policy_default = 'deny'\n" + inCEL(celRules+celGo),
		inCEL(celRules + celGo + `{expr = 'true', verdict = "deny"}`),
		inCEL(celRules + `{expr = 'tool == "shell" && !arg.startsWith("go ")', verdict = "deny"}`),
		"policy_default = 'deny'\n" + inRego(rego+`decision := "maybe" if input.arg == "ls"`),
		inRego(rego + `default decision := "deny"`),
		inRego(strings.Replace(rego, `"rm -rf "`, "banned", 1) + `default decision := "deny"
			default banned := "rm -rf "`),
		inRego(rego + `decision := "deny" if not regex.match("^(go|git) ", input.arg)`),
		inRego(chain),
		inRego(strings.Replace(chain, "decision", "verdict", 1) + `decision := {"verdict": verdict}`),
		inRego(`decision := "deny" if startswith(input.arg, "rm -rf ")
			else := "require-approval" if startswith(input.arg, "git ")
			else := "allow" if startswith(input.arg, "go ")
			else := {"verdict": "deny", "reason": sprintf("%s is not listed", [input.arg])}`),
	} {
		p := mustLoad(t, content)
		for line, want := range map[string][2]policy.Verdict{ // as a command, and as an indirect exec
			"go¦vet": {policy.Allow, policy.Allow}, "sh¦-c¦cd x && go vet": {policy.Allow, policy.Allow},
			"ls": {policy.Deny, policy.Allow}, "sh¦-c¦go vet; ls": {policy.Deny, policy.Allow},
			"git¦push": {policy.Ask, policy.Ask}, "/bin/rm¦-rf¦x": {policy.Deny, policy.Deny}, "sh¦-c¦go vet; rm -rf x": {policy.Deny, policy.Deny},
		} {
			argv := strings.Split(line, "¦")
			command, exec := p.JudgeCommand(argv), p.JudgeExec(argv[0], argv, false)
			if [2]policy.Verdict{command.Verdict, exec.Verdict} != want || command.Rule == policy.RuleError {
				t.Errorf("%s\n%s: got %+v and %+v, want %s", content, line, command, exec, want)
			}
		}
	}
}

func TestEnginesSeeBothFormsOfAPath(t *testing.T) {
	for _, content := range []string{
		inCEL(`{expr = '!arg.startsWith("src/")', verdict = "deny"}`),
		inCEL(`{expr = 'arg.startsWith("/workspace/src/")'}, {expr = 'true', verdict = "deny"}`),
		inRego("default decision := \"deny\"\ndecision := \"allow\" if startswith(input.arg, \"/workspace/src/\")"),
	} {
		p := mustLoad(t, content)
		for path, want := range map[string]policy.Verdict{"src/a": policy.Allow, "/workspace/src/a": policy.Allow, "src/../a": policy.Deny} {
			if got := p.Judge(policy.Action{Tool: "file.write", Text: path}); got.Verdict != want {
				t.Errorf("%s\n%s: got %+v", content, path, got)
			}
		}
	}
}

func TestAnErrorDenies(t *testing.T) {
	for content, want := range map[string]string{
		inCEL(`{expr = 'int(arg) > 0'}`): "cel[0]",
		inCEL(`{expr = '` + strings.Repeat("[1,2,3,4,5,6,7,8,9].all(x, ", 2) + `arg.matches("(a|b|c|d|e|f|g|h)+")` + `))'}`): "cost limit",
		inRego("decision := \"allow\" if input.arg\ndecision := \"deny\" if input.tool"):                                     "conflict",
		inRego(`decision := "deny" if regex.match("(", input.arg)`):                                                          "regex",
	} {
		got := mustLoad(t, content).Judge(policy.Action{Tool: "python", Text: strings.Repeat("a", 100_000)})
		if got.Verdict != policy.Deny || got.Rule != policy.RuleError || !strings.Contains(got.Reason, want) {
			t.Errorf("%s: got %+v", content, got)
		}
	}
}

func TestAFaultNamesFileLineAndKey(t *testing.T) {
	faults := map[string]string{
		inCEL("{expr = 'true'},\n{expr = 'argv == 1'}"):               "c.toml:4: cel[1].expr does not compile: undeclared reference to 'argv'",
		inCEL("{expr = 'arg'}"):                                       "c.toml:3: cel[0].expr does not compile: it gives string, not bool",
		inCEL(`{expr = 'arg.matches("(")'}`):                          "c.toml:3: cel[0].expr does not compile: ",
		inRego("\ndecision := nothing(1)"):                            "c.toml:3: rego.module does not compile: its line 3: undefined function nothing",
		inRego("decision { true }"):                                   "c.toml:3: rego.module does not compile: its line 2: ",
		inRego(`desicion := "deny"`):                                  "no rule for the query data.runeward.decision",
		inRego(`decision := "deny"`) + "query = 'data.runeward.[' \n": "c.toml:7: rego.query does not compile",
		inRego(`decision := "deny"`) + "query = 'opa.runtime()' \n":   "undefined function opa.runtime",
	}
	for _, call := range []string{"http.send({})", `net.lookup_ip_addr("")`, "opa.runtime()", "json.verify_schema({})", "json.match_schema({}, {})"} {
		name, _, _ := strings.Cut(call, "(")
		faults[inRego("decision := "+call)] = "undefined function " + name
	}
	for content, want := range faults {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}
