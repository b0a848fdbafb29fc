package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

func TestExampleChartersAreStrictlyValidAndDoWhatTheySay(t *testing.T) {
	s := withNoDaemon(t).With("GITHUB_TOKEN=dummy")
	s.Must("init")
	examples, err := filepath.Glob("../contrib/charters/*")
	harness.Check(t, err)
	for _, path := range examples {
		content, err := os.ReadFile(path)
		harness.Check(t, err)
		s.Write(".runeward/"+filepath.Base(path), string(content))
	}
	s.Must("validate", "--strict")
	for name, cases := range map[string][]string{
		"guarded": {"git push origin,expect=require-approval", "npm publish,expect=deny", "git status,expect=allow"},
		"ci":      {"go test ./...,expect=allow", "git push,expect=deny", "curl example.com,expect=deny"},
		"cel":     {"kubectl --context prod get pods,expect=deny", "git push,expect=require-approval", "git push --dry-run,expect=allow"},
		"rego":    {"cargo publish,expect=deny", "aws s3 ls,expect=require-approval", "cargo build,expect=allow"},
	} {
		args := []string{"policy", "test", name}
		for _, each := range cases {
			args = append(args, "--case", "tool=shell,action="+each)
		}
		s.Must(args...).WantStdout("3 passed, 0 failed")
	}
}

func TestFolderCharterAndCeilingInOtherFormats(t *testing.T) {
	ceiling := filepath.Join(t.TempDir(), "ceiling.json")
	harness.Check(t, os.WriteFile(ceiling, []byte(`{"policy": [{"tool": "shell", "match": "mkdir *", "verdict": "deny", "reason": "no mkdir"}]}`), 0o600))
	_, s := memberProject(t, harness.Options{HostConfig: fmt.Sprintf("ceiling = %q", ceiling)})
	s.Write(".runeward/task.yaml", "\ufeffpolicy:\r\n- {tool: shell, match: touch *, verdict: DENY, reason: no touch}\r\n")
	s.Must("exec", "--", "rm", ".runeward/task.yaml")
	s.Run("exec", "--", "touch", "x").WantCode(3).WantStderr("no touch")
	s.Run("exec", "--", "mkdir", "x").WantCode(3).WantStderr("no mkdir")
	s.Write(".runeward/task.yaml", "host: {}\npolcy: []\n")
	s.Run("exec", "--", "true").WantCode(1).WantStderr("task.yaml:2", `did you mean "policy"?`)
}
