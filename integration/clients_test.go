package integration

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

const keepingCharter = `
[[policy]]
tool = "shell"
match = "rm *"
verdict = "deny"
reason = "files stay"
`

func TestClientExamples(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Write(s.Home+"/.config/runeward/keeping.toml", keepingCharter)
	door := s.With("RUNEWARD_COPY_FROM_ROOTS=" + s.Dir).Serve()
	contrib, err := filepath.Abs("../contrib")
	harness.Check(t, err)
	contrib = d.Reachable(contrib)

	for language, command := range map[string]string{
		"python":     fmt.Sprintf("/usr/bin/python3 -B '%s/python/example.py'", contrib),
		"typescript": fmt.Sprintf("'%s/bin/node' --experimental-strip-types '%s/typescript/example.ts'", d.Agents().Node, contrib),
	} {
		t.Run(language, func(t *testing.T) {
			s := s.For(t).With("RUNEWARD_TOKEN=" + door.Token)
			line := command + " " + door.Base + ` keeping "$PWD"`
			s.Outside(line).WantStdout("shell: hello", "tokens: 120", "denied: files stay", "session: at work",
				"copies: hello and hello", "+{}", "pending: the changes wait for approval", "undone: 1")
			s.Outside("! RUNEWARD_TOKEN=wrong " + line).WantStderr("Refused: a valid token is required")
		})
	}
}
