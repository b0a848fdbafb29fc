package policy

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
)

func TestEveryToolIsJudged(t *testing.T) {
	p := New(layer(t, true, `policy = [
		{tool = "file.write", match = "/work/notes/*", verdict = "allow"},
		{tool = "file.write", verdict = "deny"},
		{tool = "file.read", match = "keys*", verdict = "deny"},
		{tool = "file.read", match = "*password*", verdict = "require-approval"},
		{tool = "python", match = "*import os*", verdict = "deny"},
		{tool = "browser", match_argv = "admin", verdict = "deny"},
		{tool = "citadel", match = "fork", verdict = "require-approval"},
		{tool = "shell", match_argv = "curl", verdict = "deny"},
	]`)).In("/work")
	for _, c := range []struct {
		Action
		want Verdict
	}{
		{Action{"file.write", "./notes//a", nil}, Allow},
		{Action{"file.write", "notes/../main.go", nil}, Deny},
		{Action{"file.read", "/work/src/../keys/a b", nil}, Deny},
		{Action{"file.read", "../work/keys", nil}, Deny},
		{Action{"file.read", "/other/keys", nil}, Allow},
		{Action{"file.read", "TODO", []string{"TODO", "./keys"}}, Deny},
		{Action{"file.read", "password", []string{"password", "src"}}, Ask},
		{Action{"file.read", "TODO", []string{"TODO", "src"}}, Allow},
		{Action{"python", "x = 1\nimport os", nil}, Deny},
		{Action{"node", "import os", nil}, Allow},
		{Action{"node", "", nil}, Allow},
		{Action{"browser", "https://a.example/admin", nil}, Deny},
		{Action{"citadel", "fork", []string{"other"}}, Deny},
		{Action{"shell", "bash  -c curl a.example", nil}, Deny},
		{Action{"shell", `sh -c 'echo a'`, nil}, Allow},
	} {
		if got := p.Judge(c.Action); got.Verdict != c.want || got.Rule == RuleError {
			t.Errorf("%q: got %+v, want %s", c.Action, got, c.want)
		}
		if got := p.Explain(c.Action); got.Verdict != c.want {
			t.Errorf("%q is explained as %+v", c.Action, got)
		}
	}
}

func TestDefaultsSpareIndirectExecs(t *testing.T) {
	const rules = `policy = [
		{tool = "shell", match = "/opt/git status", verdict = "allow"},
		{tool = "shell", match = "git *", verdict = "require-approval"},
		{tool = "shell", match = "rm -rf /tmp/*", verdict = "allow"},
		{tool = "shell", match = "rm -rf *", verdict = "deny"},
		{tool = "shell", match_argv = "/opt/secret/*", verdict = "deny"},
		{tool = "shell", match = "go *", verdict = "allow"},
	`
	for _, content := range []string{"policy_default = 'deny'\n" + rules + "]", rules + "{tool = '*', verdict = 'deny'}]"} {
		p := New(layer(t, true, content))
		for line, want := range map[string][2]Verdict{ // the file, then argv: indirect, direct
			"/usr/bin/go¦go¦build":               {Allow, Allow},
			"/usr/lib/go/compile¦compile¦a.go":   {Allow, Deny},
			"/bin/rm¦/bin/rm¦-rf¦x":              {Deny, Deny},
			"/bin/rm¦/bin/rm¦-rf¦/tmp/x":         {Allow, Allow},
			"/bin/rm¦go¦-rf¦x":                   {Deny, Deny},
			"/opt/git¦/opt/git¦status":           {Allow, Allow},
			"/opt/git¦/opt/git¦push":             {Ask, Ask},
			"/opt/secret/tool¦go¦x":              {Deny, Deny},
			"/opt/secret/tool":                   {Deny, Deny},
			"/bin/dash¦sh¦-c¦ls; rm -rf x":       {Deny, Deny},
			"/bin/dash¦go¦-c¦ls; rm -rf x":       {Deny, Deny},
			"/bin/dash¦sh¦-c¦cc a.c":             {Allow, Deny},
			"/bin/dash¦sh¦-c¦cd src && go build": {Allow, Allow},
		} {
			words := strings.Split(line, "¦")
			if got := [2]Verdict{p.JudgeExec(words[0], words[1:], false).Verdict, p.JudgeExec(words[0], words[1:], true).Verdict}; got != want {
				t.Errorf("%s: got %s, want %s", line, got, want)
			}
		}
	}
	if New(layer(t, true, `policy = [{tool = "python", verdict = "deny"}, {tool = "shell", verdict = "allow"}, {tool = "*", verdict = "deny"}]`)).JudgesExecs() {
		t.Error("execs are judged though no rule can refuse one")
	}
}

func TestOnlyATrustedCharterLiftsTheVariable(t *testing.T) {
	const allowGo = `policy = [{tool = "shell", match = "go *", verdict = "allow"}]`
	silent := layer(t, true, "")
	wantVerdicts(t, New().WithDefault(Deny), Deny, "ls")
	wantVerdicts(t, New(layer(t, false, "policy_default = 'allow'\n"+allowGo)).WithDefault(Deny), Deny, "go¦vet", "ls")
	wantVerdicts(t, New(silent, layer(t, true, "policy_default = 'allow'")).WithDefault(Deny), Allow, "ls")
	p := New(silent, layer(t, true, allowGo)).WithDefault(Deny).WithDefault(Allow)
	wantVerdicts(t, p, Allow, "go¦vet", "sh¦-c¦cd x; go vet")
	wantVerdicts(t, p, Deny, "ls", "sh¦-c¦go vet; ls")

	if verdict, err := ParseDefault(" Deny", "allow", ""); verdict != Deny || err != nil {
		t.Errorf("got %s, %v", verdict, err)
	}
	if _, err := ParseDefault("allow", "dney"); err == nil {
		t.Error("a misspelt value passed")
	}
}

type cannedEngine struct {
	outcomes []Outcome
	err      error
}

func (e cannedEngine) Evaluate(string, []string) ([]Outcome, error) { return e.outcomes, e.err }

func TestALayerWithoutASoundEngineDenies(t *testing.T) {
	l := layer(t, true, "policy_engine = 'cel'\npolicy = [{tool = '*', verdict = 'deny'}]")
	allow := []Outcome{{Verdict: Allow}}
	for _, l.Engine = range []Engine{nil, cannedEngine{}, cannedEngine{allow, errors.New("late")}, cannedEngine{outcomes: []Outcome{{Verdict: "yes"}}}} {
		p := New(l)
		for _, got := range []Decision{p.JudgeCommand([]string{"ls"}), p.JudgeTerminal(), p.JudgeExec("ls", nil, false)} {
			if got.Verdict != Deny || got.Rule != RuleError {
				t.Errorf("%+v: got %+v", l.Engine, got)
			}
		}
	}
	l.Engine = cannedEngine{outcomes: allow}
	wantVerdicts(t, New(l), Allow, "ls")
}

func TestTraceEndsAtTheDecidingRule(t *testing.T) {
	p := New(layer(t, true, blocklist))
	want := Explanation{
		Decision: Decision{Verdict: Deny, Rule: "c:policy[1]", Reason: "no deletes"},
		Matched:  &MatchedRule{Tool: "shell", Match: "rm -rf *", Verdict: Deny, Reason: "no deletes"},
		Trace: []Step{
			{Index: 1, Engine: "builtin", Tool: "shell", Match: "rm -rf /tmp/*", Verdict: Allow},
			{Index: 2, Engine: "builtin", Tool: "shell", Match: "rm -rf *", Verdict: Deny, Matched: true},
		},
	}
	if diff := cmp.Diff(want, p.Explain(Action{Tool: "shell", Argv: []string{"sh", "-c", "ls; rm -rf x"}})); diff != "" {
		t.Error(diff)
	}
	if got := p.Explain(Action{Tool: "shell", Text: "ls"}); got.Matched != nil || len(got.Trace) != 5 {
		t.Errorf("with no match: %+v", got)
	}
}

func TestIndexFindsTheRuleThatAScanFinds(t *testing.T) {
	random, hits := rand.New(rand.NewPCG(1, 2)), 0
	word := func(alphabet string, most int) string {
		letters := make([]byte, random.IntN(most))
		for i := range letters {
			letters[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(letters)
	}
	for range 100 {
		c := &charter.Charter{}
		for range 150 {
			c.Policy = append(c.Policy, charter.Rule{Tool: "*", Verdict: Deny, Match: "*" + word("abcabc?*", 12) + "b", MatchArgv: word("ab*", 5)})
		}
		set := newRuleSet(c)
		for range 50 {
			action := command{action: word("abc", 16), programs: []string{word("ab", 5), word("ab", 5)}}
			want := slices.IndexFunc(set.rules, func(r rule) bool {
				return r.action.matches(action.action) && slices.ContainsFunc(action.programs, r.program.matches)
			})
			got, err := set.outcomes("shell", []command{action})
			if err != nil || got[0].Index != max(want, 0) || (got[0].Verdict == Deny) != (want >= 0) {
				t.Fatalf("%+v: got %+v, %v, want rule %d", action, got, err, want)
			}
			hits += min(want+1, 1)
		}
	}
	if hits < 500 {
		t.Errorf("only %d actions matched", hits)
	}
}

func TestCacheGoesByContentAndIsBounded(t *testing.T) {
	var cache Cache
	parse := func(content string) *charter.Charter {
		l, err := cache.Parse(api.CharterFile{Path: "c.toml", Content: []byte(content)})
		if err != nil {
			t.Fatal(err)
		}
		return l.Charter
	}
	first := parse("")
	if parse("policy_default = 'deny'").PolicyDefault != Deny || parse("") != first {
		t.Error("the cache does not follow the content")
	}
	for i := range maxCached {
		parse(fmt.Sprint("#", i))
	}
	if parse("") == first {
		t.Error("nothing was dropped")
	}
}
