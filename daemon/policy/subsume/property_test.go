package subsume

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/request"
)

func pick(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }

func joined(t *rapid.T, most int, separator string, choices ...string) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(choices), 1, most).Draw(t, ""), separator)
}

var verdicts = []string{"allow", "deny", "require-approval"}

// checkPairs draws a parent's tables and a child's that are an edit or two away, so that many are subsumed.
// Of each that is, compare samples actions.
func checkPairs(t *testing.T, head, table func(*rapid.T) string, compare func(t *rapid.T, parent, child *policy.Policy)) {
	for name, value := range map[string]string{"rapid.seed": "7", "rapid.checks": "1500", "rapid.nofailfile": "true"} {
		if set := flag.Lookup(name); set.Value.String() == set.DefValue {
			if err := flag.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
	}
	answers := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		tables := rapid.SliceOfN(rapid.Custom(table), 0, 4).Draw(t, "tables")
		parentText := head(t) + strings.Join(tables, "")
		for range rapid.IntRange(1, 2).Draw(t, "edits") {
			at := rapid.IntRange(0, len(tables)).Draw(t, "at")
			if at < len(tables) && rapid.Bool().Draw(t, "drop") {
				tables = slices.Delete(tables, at, at+1)
			} else {
				tables = slices.Insert(tables, at, table(t))
			}
		}
		childText := head(t) + strings.Join(tables, "")
		parent, child := side(t, parentText), side(t, childText)
		subsumed := Check(parent, child) == nil
		if answers[subsumed]++; subsumed {
			t.Logf("parent:\n%s\nchild:\n%s", parentText, childText)
			compare(t, parent.judge().In(parent.Workdir), child.judge().In(child.Workdir))
		}
	})
	if t.Logf("subsumed %d, not %d", answers[true], answers[false]); min(answers[true], answers[false]) < 100 {
		t.Error("too few of one answer for the property to mean much")
	}
}

func wantNoFreer(t *rapid.T, action any, parent, child policy.Decision) {
	if freedom(child.Verdict) > freedom(parent.Verdict) {
		t.Fatalf("%+v: the child gives %+v, the parent %+v", action, child, parent)
	}
}

func TestNoActionIsFreerInASubsumedChild(t *testing.T) {
	head := func(t *rapid.T) string { return fmt.Sprintf("policy_default = %q\n", pick(t, "allow", "deny")) }
	table := func(t *rapid.T) string {
		match := joined(t, 3, "", "*", "*", "?", "a", "b", " ", "sh ", "cd", "/workspace", "/", ".", "/bin/")
		return rule(pick(t, "shell", "shell", "file.read", "file.write", "terminal", "*"), match, pick(t, verdicts...)) +
			fmt.Sprintf("match_argv = %q\n", pick(t, "", "", "", "a", "b*", "sh"))
	}
	checkPairs(t, head, table, func(t *rapid.T, parent, child *policy.Policy) {
		for range 20 {
			words := strings.Fields(joined(t, 3, " ", "a", "b", "ab", "/bin/b", "/a", "a/b", "cd", "env"))
			path := joined(t, 2, "/", "a", "b", "ab", ".")
			for _, action := range []policy.Action{
				{Tool: "shell", Argv: words},
				{Tool: "shell", Argv: []string{"sh", "-c", strings.Join(words, " ") + pick(t, "", " && b", "; cd a")}},
				{Tool: "file.read", Text: path},
				{Tool: "file.read", Text: words[0], Argv: []string{words[0], path}},
				{Tool: "file.write", Text: "/workspace/" + path},
				{Tool: "node", Text: strings.Join(words, " ")},
				{Tool: "terminal", Text: "attach"},
			} {
				wantNoFreer(t, action, parent.Judge(action), child.Judge(action))
			}
		}
	})
}

func TestNoConnectionIsFreerInASubsumedChild(t *testing.T) {
	head := func(t *rapid.T) string {
		return pick(t, "", "[network]\ndefault = \"deny\"\n", "[network]\ndefault = \"allow\"\n")
	}
	table := func(t *rapid.T) string {
		return fmt.Sprintf("[[network.rule]]\nverdict = %q\n%s\n", pick(t, verdicts...), pick(t,
			`hostname = "a.test"`, `hostname = "*.a.test"`, `hostname = "*.test"`, `hostname = "b.a.test"`, `hostname = "github.com"`,
			`hostname = "*.io"`, `hostname = "localhost"`, `hostname = "10.0.0.1"`, `cidr = "10.0.0.0/8"`, `cidr = "10.0.0.0/31"`,
			`cidr = "0.0.0.0/0"`, `cidr = "10.128.0.0/9"`, `cidr = "fd00::/8"`))
	}
	checkPairs(t, head, table, func(t *rapid.T, parent, child *policy.Policy) {
		for _, host := range strings.Fields("a.test b.a.test c.b.a.test c.test x.example github.com crates.io localhost 10.0.0.0 10.0.0.1 10.0.0.2 10.200.0.1 11.0.0.1 fd00::1 2001:db8::1") {
			for _, grants := range []policy.Grants{{}, {Remembered: []api.Rule{{Host: host, Port: 443, ReadOnly: rapid.Bool().Draw(t, "")}}}} {
				p, c := parent.JudgeHost(host, 443, grants), child.JudgeHost(host, 443, grants)
				wantNoFreer(t, host, p, c)
				post := request.Request{Method: "POST", Path: "/"}
				if wantNoFreer(t, "POST "+host, policy.JudgeRequest(p, post).Decision, policy.JudgeRequest(c, post).Decision); c.AllowPrivate && !p.AllowPrivate {
					t.Fatalf("only the child lets %s be private", host)
				}
			}
		}
	})
}

func TestNoRequestIsFreerInASubsumedChild(t *testing.T) {
	head := func(t *rapid.T) string {
		return fmt.Sprintf("[[endpoint]]\nhost = \"api.test\"\nprotocol = \"mcp\"\nmode = %q\n", pick(t, "enforce", "enforce", "audit"))
	}
	table := func(t *rapid.T) string {
		return fmt.Sprintf("[[endpoint.%s]]\ntool = %q\npath = %q\n%s\n", pick(t, "allow", "deny"), pick(t, "a", "b", "*"), pick(t, "/a", "/**"),
			pick(t, "", `effect = "read"`, `effect = "irreversible"`))
	}
	checkPairs(t, head, table, func(t *rapid.T, parent, child *policy.Policy) {
		for _, path := range []string{"/a", "/b", "/a%2Fb"} {
			for _, tool := range []string{"a", "b", "c"} {
				call := request.Request{Method: "POST", Path: path, Calls: []request.Call{{Method: request.ToolCall, Tool: tool}}}
				judge := func(p *policy.Policy) policy.Decision {
					return policy.JudgeRequest(p.JudgeHost("api.test", 443, policy.Grants{}), call).Decision
				}
				wantNoFreer(t, call, judge(parent), judge(child))
			}
		}
	})
}
