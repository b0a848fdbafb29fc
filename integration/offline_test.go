package integration

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

// withNoDaemon returns a session in an empty project, whose daemon has stopped.
func withNoDaemon(t *testing.T) *harness.Session {
	t.Parallel()
	d := harness.Start(t, harness.Options{})
	d.Stop()
	return d.As(harness.Member).In("project")
}

func TestListAndPrintWithNoDaemon(t *testing.T) {
	s := withNoDaemon(t)
	s.Must("list").WantStdout("no Charter in", "runeward init")
	s.Must("init")
	s.Write(".runeward/broken.toml", "[host]\nimagee = 'x'\n")
	s.Outside("ln -s nowhere .runeward/dangling.toml")
	for name, content := range map[string]string{
		"quickstart.toml": "shadowed", "agents.toml": "[[agent]]", "credentials.json": `{"token": "x"}`, "budget/prices.toml": "",
		"mine.json": `{"env": [{"name": "TOKEN", "value": "dummy-value-to-redact", "secret": true}]}`,
	} {
		s.Write(s.Home+"/.config/runeward/"+name, content)
	}

	var listed []api.CharterSummary
	s.JSON(&listed, "list")
	var got []string
	for _, c := range listed {
		got = append(got, fmt.Sprintf("%s %s %t", c.Name, c.Network, c.Error != ""))
	}
	if want := []string{"broken  true", "dangling  true", "mine ask false", "quickstart deny false"}; !slices.Equal(got, want) {
		t.Errorf("listed %q, want %q", got, want)
	}
	s.Must("list").WantStdout("broken.toml:2", "imagee", "cannot read Charter dangling")

	text := s.Must("print", "mine").WantStdout("TOKEN", "/workspace").WantNo("dummy-value-to-redact").Stdout
	var resolved api.Resolved
	if s.JSON(&resolved, "print", "mine"); resolved.Text != text || resolved.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(text))) {
		t.Errorf("--json gives %+v for\n%s", resolved, text)
	}
	s.Must("print", "quickstart").WantStdout("30m", "max_execs = 200", "example.com")
	s.Run("print", "broken").WantCode(1).WantStderr("broken.toml:2", `did you mean "image"?`)
	s.Run("print", "credentials").WantCode(1).WantStderr("no Charter credentials")
}

func TestValidateLooksBeyondTheFile(t *testing.T) {
	s := withNoDaemon(t)
	s.Run("validate").WantCode(1).WantStderr("no Charter in")
	s.Write(".runeward/needy.toml", `policy_engine = "rego"
rego.file = "policy.rego"
host = {image = "oci:image", copy_from = "seed", seccomp = "~/filter.json"}
env = [{name = "A", file = "token"}, {name = "B", op = "env://DUMMY_SOURCE"}]
file = [{path = "notes", file = "notes.txt"}]
`)
	fields := func(s *harness.Session) (found []string) {
		var results []api.Validation
		s.JSON(&results, "validate", "needy")
		for _, finding := range results[0].Findings {
			found = append(found, finding.Field)
		}
		return found
	}
	s.Run("validate").WantCode(1).WantStdout("needy.toml:2: rego.file cannot be read")
	s.Write("policy.rego", "package runeward\n\ndecision := := 1\n")
	s.Run("validate").WantCode(1).WantStdout("does not compile: policy.rego:3")
	s.Write("policy.rego", "package runeward\n\ndecision := \"allow\"\n")
	if got, want := fields(s), []string{"host.copy_from", "host.seccomp", "host.image", "env[0].file", "env[1].op", "file[0].file"}; !slices.Equal(got, want) {
		t.Errorf("warnings on %q, want %q", got, want)
	}
	s.Run("validate", "--strict").WantCode(1).WantStdout("0 errors, 6 warnings")
	s.Outside("mkdir seed image; touch token notes.txt ~/filter.json")
	s.With("DUMMY_SOURCE=x").Must("validate", "--strict").WantStdout("needy: ok")

	s.Write(".runeward/remote.toml", "env = [{name = 'A', op = 'vault://kv/app#key'}]\npolicy_engine = 'cel'\n[[cel]]\nexpr = 'tool + 1'\n")
	s.Run("validate", "remote", "absent").WantCode(1).
		WantStdout("cannot be checked offline", "remote.toml:4: cel[0].expr does not compile", "no Charter absent", "2 Charters, 2 errors")
}

func TestPolicyTestReadsCases(t *testing.T) {
	s := withNoDaemon(t)
	s.Write(".runeward/git.toml", `policy_default = "deny"
policy = [{tool = "shell", match_argv = "git", match = "* push*", verdict = "require-approval"}, {tool = "shell", match = "ls*", verdict = "allow"}]`)
	const cases = `[[case]]
name = "wrapped push"
tool = "shell"
action = "bash -c git push origin"
args = ["bash", "-c", "git push origin"]
expect = "Require_Approval"

[[case]]
tool = "file.write"
arg = "notes"
expect = "DENY"
`
	s.Write("cases.toml", "\ufeff"+strings.ReplaceAll(cases, "\n", "\r\n"))
	s.Must("policy", "test", "git", "--case", "tool=shell, action=ls a=b, expect=allow", "--cases", "cases.toml").
		WantStdout("PASS wrapped push", "PASS #2: file.write", `PASS #3: shell "ls a=b"`, "3 passed, 0 failed")
	s.Run("policy", "test", "git", "--case", "tool=shell,action=make,expect=allow").WantCode(1).
		WantStdout(`FAIL #1: shell "make" is deny, not allow`, "0 passed, 1 failed")
	s.Run("policy", "test", "git").WantCode(1).WantStderr("no cases")
	s.Run("policy", "test", "git", "--case", "tool=shell,action=echo a,b,expect=deny").WantCode(1).WantStderr(`"b" is not KEY=VALUE`)
	for slip, want := range map[[2]string]string{
		{"arg =", "argg ="}:                        `cases.toml:10: unknown key "case.argg"`,
		{`"DENY"`, `"never"`}:                      `cases.toml:8: expect is "never"`,
		{`"shell"`, `"Shell"`}:                     `cases.toml:1: tool is "Shell"`,
		{`"notes"`, "notes"}:                       "cases.toml:10:",
		{`["bash", "-c", "git push origin"]`, "1"}: "cases.toml:5: the value has the wrong type",
	} {
		s.Write("cases.toml", strings.Replace(cases, slip[0], slip[1], 1))
		s.Run("policy", "test", "git", "--cases", "cases.toml").WantCode(1).WantStderr(want).WantNo("PASS")
	}

	s.Write(".runeward/cel.toml", "policy_engine = 'cel'\n[[cel]]\nexpr = 'arg.startsWith(\"ls\")'\n")
	s.With("RUNEWARD_POLICY_DEFAULT=deny").Must("policy", "test", "cel", "--case", "tool=shell,arg=ls,expect=allow", "--case", "tool=shell,arg=id,expect=deny")
	s.Write(".runeward/bundle.toml", "policy_bundle = {ref = 'localhost:1/policy:1', insecure_skip_verify = true}")
	s.Run("policy", "test", "bundle", "--case", "tool=shell,arg=ls,expect=allow").WantCode(1).WantStderr("policy_bundle.ref")
}

func TestTemplatesDoWhatTheySay(t *testing.T) {
	s := withNoDaemon(t)
	// Each case is VERDICT TOOL ACTION.
	templates := map[string]struct{ cases, printed []string }{
		"block-prod": {[]string{
			"deny shell terraform apply", "deny shell /usr/bin/terraform -chdir=x destroy", "allow shell terraform plan",
			"deny shell kubectl --context prod get pods", "allow shell kubectl --context dev get pods",
			"approval shell rm -rf build", "approval shell rm -f -r build", "allow shell rm notes",
		}, []string{"*.prod.example.com"}},
		"least-privilege-egress": {[]string{"allow shell make"}, []string{"strict", "api.example.com"}},
		"package-approval": {[]string{
			"approval shell apt install x", "approval shell apt-get -y install x", "approval shell npm install", "approval shell npm i x",
			"approval shell pip3 install x", "approval shell pipx install x", "approval shell python3 -m pip install x",
			"approval shell go install x@latest", "allow shell npm init", "allow shell go test ./...",
		}, nil},
		"pii-egress": {[]string{
			"approval file.write .ssh/config", "approval file.write /home/me/.aws/credentials", "approval file.write /etc/hosts", "allow file.write etc/notes",
		}, []string{"storage.example.com"}},
		"read-only-fs": {[]string{
			"allow file.write src/main.go", "deny file.write ../etc/hosts", "deny shell chmod +x a", "deny shell /bin/chown me a", "allow shell ls",
		}, []string{"read_only = true"}},
	}
	var listed []api.Template
	if s.JSON(&listed, "policy", "scaffold", "--list"); len(listed) != len(templates) {
		t.Errorf("listed %+v", listed)
	}
	for name, want := range templates {
		s.Write(".runeward/"+name+".toml", s.Must("policy", "scaffold", name).Stdout)
		args := []string{"policy", "test", name}
		for _, text := range want.cases {
			words := strings.SplitN(text, " ", 3)
			args = append(args, "--case", fmt.Sprintf("expect=%s,tool=%s,action=%s", words[0], words[1], words[2]))
		}
		s.Must(args...)
		s.Must("print", name).WantStdout(want.printed...)
	}
	s.Must("validate").WantStdout("5 Charters, 0 errors").WantNo("unreachable", "shadowed")
	s.Run("policy", "scaffold", "nope").WantCode(1).WantStderr("block-prod")
}

func TestLearnFromARealRecord(t *testing.T) {
	t.Parallel()
	host := internet(t).Host(t, "ok")
	d := harness.Start(t, harness.Options{})
	s := d.As(harness.Member).In("project")
	s.Must("init")
	s.NewTask("--charter", "quickstart")
	s.Must("exec", "--", "echo", "fine")
	s.Run("exec", "--", "rm", "-rf", "build").WantCode(3)
	s.Run("exec", "--", "rm", "-rf", "*").WantCode(3)
	s.Run("exec", "--", "curl", "-sS", host.SecureURL())
	s.Must("chronicle", "export", "-o", "record.json")
	d.Stop()

	s.Must("policy", "learn", "record.json").
		WantStdout(`match = "rm -rf build"`, `hostname = "`+host.Name+`"`, `# No rule for shell "rm -rf *"`).WantNo("echo fine")
	s.Write(".runeward/learnt.toml", "policy_default = 'deny'\n"+s.Must("policy", "learn", "record.json", "--include-allowed").Stdout)
	s.Must("policy", "test", "learnt", "--case", "tool=shell,action=echo fine,expect=allow", "--case", "tool=shell,action=echo other,expect=deny")
	s.Write("record.json", strings.ReplaceAll(s.Read("record.json"), "rm -rf build", "rm -rf other"))
	s.Run("policy", "learn", "record.json").WantCode(1).WantStderr("does not verify").WantNo("[[policy]]")
}
