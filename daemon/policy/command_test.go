package policy

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
)

func layer(t *testing.T, trusted bool, content string) Layer {
	t.Helper()
	c, err := charter.Parse(api.CharterFile{Name: "c", Path: "/p/c.toml", Content: []byte(content)})
	if err != nil {
		t.Fatal(err)
	}
	return Layer{Charter: c, Trusted: trusted}
}

const blocklist = `policy = [
	{tool = "shell", match = "rm -rf /tmp/*", verdict = "allow"},
	{tool = "shell", match = "rm -rf *", verdict = "deny", reason = "no deletes"},
	{tool = "*", match_argv = "terraform", verdict = "deny"},
	{tool = "shell", match_argv = "git", match = "* push*", verdict = "require-approval"},
	{tool = "python", verdict = "deny"},
]`

// wantVerdicts judges command lines whose arguments are separated by "¦".
func wantVerdicts(t *testing.T, p *Policy, want Verdict, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if got := p.JudgeCommand(strings.Split(line, "¦")); got.Verdict != want || got.Rule == RuleError {
			t.Errorf("%q: got %+v, want %s", line, got, want)
		}
	}
}

func TestDeniedCommandsAreFoundWhereverTheyStand(t *testing.T) {
	p := New(layer(t, false, blocklist))
	wantVerdicts(t, p, Deny,
		"rm¦-rf¦src", "/opt/terraform¦apply", "env¦-u¦X¦A=b¦rm¦-rf¦src", "env¦-S¦terraform apply", "busybox¦rm¦-rf¦x",
		"bash¦-lc¦terraform", "/bin/bash¦--norc¦-euo¦pipefail¦-c¦--¦ls; terraform", "sh¦-c¦-e¦ls; terraform¦name",
		"/usr/bin/env¦-i¦A=b¦busybox¦sh¦-c¦ls; terraform", "zsh¦-c¦ls; terraform", "fish¦-c¦ls; terraform")
	for _, script := range []string{
		"ls && rm -rf src", "ls | terraform", "echo $(terraform)", "echo \"a `terraform`\"", "A=$(terraform)",
		"A=b terraform", "cat <(terraform)", "cat <<E\n$(terraform)\nE", "if ls; then terraform; fi",
		"f() { terraform; }", "echo ${A:-$(terraform)}", "export A=$(terraform)", "ls >$(terraform)",
		`ls; 'rm' "-rf"   $dir`, `ls; \terra"form"`, "ls; terra\\\nform", "ls; exec terraform", "ls; command terraform",
		"ls; eval 'ls; terraform'", "trap 'rm -rf x' EXIT", `bash -c "ls; sh -c 'ls; terraform'"`, "git push; terraform",
		"echo $(( $(terraform) + 1 ))", "echo ${A:$(terraform)}", "time terraform", "case x in x) terraform;; esac",
	} {
		wantVerdicts(t, p, Deny, "sh¦-c¦"+script)
	}
	wantVerdicts(t, p, Ask, "git¦push", "bash¦-c¦ls && git push origin")
	wantVerdicts(t, p, Allow,
		"rm¦-rf¦/tmp/x", "RM¦-rf¦x", "echo¦rm¦-rf¦src", "git¦status", "sh¦-c¦echo terraform 'rm -rf x' '$(terraform)'",
		"sh¦-c¦ls # ; terraform", "sh¦-c¦cat <<'E'\n$(terraform)\nE", "sh¦-c¦command -v terraform",
		"sh¦run.sh¦-c¦terraform", "sh¦-c¦ls¦terraform", "sh¦-c", "sh¦-c¦", "env", "")

	want := Decision{Verdict: Deny, Rule: "c:policy[1]", Reason: "no deletes"}
	if got := p.JudgeCommand([]string{"rm", "-rf", "x"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAllowListJudgesAScriptByItsCommands(t *testing.T) {
	const allowGo = "[[policy]]\ntool = 'shell'\nmatch_argv = 'go'\nverdict = 'allow'\n"
	for _, content := range []string{
		"policy_default = 'deny'\n" + allowGo,
		allowGo + "[[policy]]\ntool = 'shell'\nmatch = '**'\nverdict = 'deny'\n",
	} {
		p := New(layer(t, true, content))
		wantVerdicts(t, p, Allow, "go¦test", "env¦A=b¦go¦test", "sh¦-c¦set -e; cd x && export A=b && go vet || exit 1")
		wantVerdicts(t, p, Deny, "ls", "true", "sh", "sh¦x.sh", "sh¦-c¦>file", "sh¦-c¦: >file", "sh¦-c¦go vet; ls", "sh¦-c¦go $(ls)",
			"sh¦-c¦$X", "./sh¦-c¦cd x; go vet", "sh¦-c¦go vet | sh")
	}
	noBash := "[[policy]]\ntool = 'shell'\nmatch_argv = 'bash'\nverdict = 'deny'\n"
	wantVerdicts(t, New(layer(t, true, noBash+allowGo)), Deny, "bash¦-c¦go vet", "env¦bash¦-c¦go vet")
}

func TestADirectoryHidesNoProgramAndAllowsNone(t *testing.T) {
	p := New(layer(t, true, blocklist))
	wantVerdicts(t, p, Deny, "/bin/rm¦-rf¦x", "./rm¦-rf¦x", "env¦/bin/rm¦-rf¦x", "sh¦-c¦ls; /usr/bin/rm -rf x")
	wantVerdicts(t, p, Allow, "/bin/rm¦-rf¦/tmp/x", "echo¦/bin/rm¦-rf¦x")
	p = New(layer(t, true, `policy_default = "deny"
		policy = [{tool = "shell", match = "/opt/git *", verdict = "allow"}, {tool = "shell", match = "git *", verdict = "deny"},
			{tool = "shell", match = "go *", verdict = "allow"}]`))
	wantVerdicts(t, p, Allow, "/opt/git¦status")
	wantVerdicts(t, p, Deny, "./go¦vet")
}

func TestStrictestLayerDecidesCommands(t *testing.T) {
	lenient := layer(t, true, `policy = [{tool = "*", verdict = "allow"}]`)
	for _, p := range []*Policy{New(lenient, layer(t, false, blocklist)), New(layer(t, false, blocklist), Layer{}, lenient)} {
		wantVerdicts(t, p, Deny, "terraform")
		wantVerdicts(t, p, Ask, "git¦push")
		wantVerdicts(t, p, Allow, "ls")
	}
}

func TestWhatCannotBeJudgedIsDenied(t *testing.T) {
	scripts := []string{"echo 'open", strings.Repeat("x", maxScriptBytes+1), strings.Repeat("eval ", 100) + "ls"}
	for _, unit := range []string{"(", "$(", "{ ", "$((", "${a:-", `"$(`, "if ", "! ", "time ", "f() "} {
		scripts = append(scripts, strings.Repeat(unit, 20_000))
	}
	scripts = append(scripts, strings.Repeat("a&&", 40_000)+"a", "(("+strings.Repeat("1+", 60_000)+"1))")
	p := New(layer(t, true, blocklist))
	for _, script := range scripts {
		argv := []string{"bash", "-c", script}
		if got := p.JudgeCommand(argv); got.Verdict != Deny || got.Rule != RuleError {
			t.Errorf("%.20q: got %+v", script, got)
		}
		if got := New().JudgeCommand(argv); got.Verdict != Allow {
			t.Errorf("%.20q with no rules: got %+v", script, got)
		}
	}
	wantVerdicts(t, p, Allow, "sh¦-c¦"+strings.Repeat("ls;", 40_000), "sh¦-c¦"+strings.Repeat("a&&", 500)+"a",
		"sh¦-c¦"+strings.Repeat("$(", 50)+"a"+strings.Repeat(")", 50))

	heavy := strings.Repeat(fmt.Sprintf("[[policy]]\ntool='*'\nverdict='deny'\nmatch='*%sb*'\n", strings.Repeat("a?", 500)), 200)
	if got := New(layer(t, true, heavy)).JudgeCommand([]string{"x", strings.Repeat("a", 1<<20)}); got.Rule != RuleError {
		t.Errorf("huge rules on a huge command: got %+v", got)
	}
}

func TestNoShellRulesCostNothing(t *testing.T) {
	p, argv := New(layer(t, true, "network.default = 'deny'")), []string{"sh", "-c", "ls && ls"}
	if allocations := testing.AllocsPerRun(10, func() { p.JudgeCommand(argv) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestTerminalNeedsAPlainAllow(t *testing.T) {
	for content, want := range map[string]Verdict{
		"":                        Allow,
		blocklist:                 Allow,
		"policy_default = 'deny'": Deny,
		"policy = [{tool = 'terminal', verdict = 'require-approval'}]":                                 Deny,
		"policy_default = 'deny'\npolicy = [{tool = 'terminal', match = 'attach', verdict = 'allow'}]": Allow,
	} {
		if got := New(layer(t, true, content)).JudgeTerminal(); got.Verdict != want {
			t.Errorf("%q: got %+v, want %s", content, got, want)
		}
	}
}

func TestGlobsAgreeWithRegularExpressions(t *testing.T) {
	random, matched := rand.New(rand.NewPCG(1, 2)), 0
	const rounds, alphabet = 3000, "aaab/ \n[\\?"
	for round := range rounds {
		// The pattern starts as the text, so that about half of them match.
		var text, pattern []byte
		stars := []int{4, 100}[round%2]
		for range random.IntN([]int{8, 600}[round%2]) {
			c := alphabet[random.IntN(len(alphabet))]
			switch text = append(text, c); {
			case random.IntN(stars) == 0:
				pattern = append(pattern, '*')
			case random.IntN(8) == 0:
				pattern = append(pattern, '?')
			default:
				pattern = append(pattern, c)
			}
		}
		if len(text) > 0 && random.IntN(2) == 0 {
			at := random.IntN(len(text))
			text = append(text[:at], text[at+1:]...)
		}
		expression := strings.NewReplacer(`\\`, `\\`, `\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(string(pattern)))
		want := regexp.MustCompile("(?s)^" + expression + "$").Match(text)
		if got := newGlob(string(pattern)).matches(string(text)); got != want {
			t.Fatalf("%q on %q: got %v", pattern, text, got)
		}
		if want {
			matched++
		}
	}
	if matched < rounds/4 || matched > rounds*3/4 {
		t.Errorf("%d of %d matched; the cases are lopsided", matched, rounds)
	}
	if newGlob("?").matches("é") || !newGlob("??").matches("é") {
		t.Error("? is not one byte")
	}
}
