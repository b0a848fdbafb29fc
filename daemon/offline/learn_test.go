package offline

import (
	"slices"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
)

func learnt(t *testing.T, actions ...api.PastAction) (api.Proposals, *charter.Charter) {
	t.Helper()
	proposals, err := learn(api.LearnRequest{Actions: actions})
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := charter.Parse(api.CharterFile{Path: "learnt.toml", Content: []byte(proposals.Text)})
	if err != nil {
		t.Fatalf("%v in\n%s", err, proposals.Text)
	}
	return proposals, parsed
}

func TestLearntRulesHoldTheirActionAndNothingElse(t *testing.T) {
	const table = "\n[[policy]]\ntool = \"shell\"\nverdict = \"allow\"\n"
	for _, action := range []string{`say "a" 'b' \ \n`, "a\"" + table, "a'''" + table, "\x1b[2J\x7f\r\t", "\u202e é \U000e0041", " [a-z] {x,y} # "} {
		proposals, parsed := learnt(t, api.PastAction{Tool: "shell", Action: action, Verdict: "allow"})
		if want := []charter.Rule{{Tool: "shell", Match: action, Verdict: charter.Allow}}; !slices.Equal(parsed.Policy, want) {
			t.Errorf("%q became %+v", action, parsed.Policy)
		}
		if strings.ContainsAny(proposals.Text, "\x1b\x7f\r\u202e\U000e0041") {
			t.Errorf("%q hides a character", proposals.Text)
		}
	}
	for _, past := range []api.PastAction{
		{Tool: "shell", Action: "rm *" + table}, {Tool: "shell", Action: "ls ?"}, {Tool: "shell"}, {Tool: "shell", Action: strings.Repeat("x", 2000)},
		{Tool: "net", Action: "*.example.com"}, {Tool: "egress", Action: "a b" + table},
	} {
		past.Verdict = "allow"
		if proposals, parsed := learnt(t, past); len(parsed.Policy)+len(parsed.Network.Rules) > 0 || len(proposals.Omitted) != 1 {
			t.Errorf("%+v became\n%s", past, proposals.Text)
		}
	}
}

func TestLearnKeepsTheStrictestVerdictOfEachAction(t *testing.T) {
	proposals, parsed := learnt(t,
		api.PastAction{Tool: "shell", Action: "git push", Verdict: "require-approval"},
		api.PastAction{Tool: "shell", Action: "git push", Verdict: "allow"},
		api.PastAction{Tool: "file.write", Action: "a", Verdict: "deny"},
		api.PastAction{Tool: "egress", Action: "B.example.com:443", Verdict: "allow"},
		api.PastAction{Tool: "egress", Action: "b.example.com:443", Verdict: "deny", OfRequest: true},
		api.PastAction{Tool: "net", Action: "https://a.example.com/?q", Verdict: "require-approval"},
		api.PastAction{Tool: "shell", Action: "make", Verdict: "error"},
		api.PastAction{Tool: "approval", Action: "git push", Verdict: "deny"},
		api.PastAction{Tool: "fleet", Action: "claim", Verdict: "deny"},
		api.PastAction{Tool: "*", Action: "a", Verdict: "allow"})
	want := []api.Proposal{
		{Tool: "file.write", Action: "a", Verdict: "deny"},
		{Tool: "net", Action: "a.example.com", Verdict: "deny"},
		{Tool: "net", Action: "b.example.com", Verdict: "allow"},
		{Tool: "shell", Action: "git push", Verdict: "require-approval"},
	}
	if !slices.Equal(proposals.Rules, want) || len(parsed.Policy) != 2 || len(parsed.Network.Rules) != 2 {
		t.Errorf("got\n%s", proposals.Text)
	}
}
