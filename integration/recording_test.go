package integration

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

func recordings(t *testing.T, d *harness.Daemon) []string {
	t.Helper()
	casts, err := filepath.Glob(d.StateDir + "/recordings/*/*.cast")
	harness.Check(t, err)
	return casts
}

func TestTheDaemonRecordsTerminals(t *testing.T) {
	d, s := memberProject(t, harness.Options{Env: []string{api.RecordVariable + "=1"}})
	console := openBash(s.With(api.RecordVariable + "=0"))
	console.Resize(50, 132)
	console.Type(`until [ "$(stty size)" = '50 132' ]; do :; done; echo resized=$?`+"\r", "resized=0", innerPrompt)
	console.Type(`stty -echo; echo quiet=$?; read typed; echo "got ${#typed}"`+"\r", "quiet=0")
	console.Type("password\r", "got 8", innerPrompt)
	console.Type(`printf '<\033]52;c;aGk=\a>'; seq 20000; exit 7`+"\r", "<>", "\n20000")
	console.Wait().WantCode(7).WantStdout("output is recorded in " + d.StateDir)
	wantModesBack(t, console)

	casts := recordings(t, d)
	if len(casts) != 1 {
		t.Fatalf("want the shell's recording alone, got %q", casts)
	}
	cast := s.Read(casts[0])
	if !strings.Contains(cast, `"r", "132x50"]`) || strings.Contains(cast, "password") {
		t.Errorf("want the resize and no input:\n%.2000s", cast)
	}
	wantEvent(t, s, "recording", "allow", "path", casts[0], "sha256", fmt.Sprintf("%x", sha256.Sum256([]byte(cast))))

	offline := s.With("RUNEWARD_SOCKET=/nonexistent")
	offline.Must("replay", casts[0], "--no-timing").WantStdout("got 8", "<\x1b]52;c;aGk=\a>", "\n20000")
	replay := offline.Console(offline.Command("runeward", "replay", casts[0]))
	replay.Expect("got 8", "<>", "\n20000")
	replay.Wait().WantCode(0)
	wantModesBack(t, replay)
	d.As(harness.Other).Run("replay", casts[0]).WantCode(1).WantStderr("permission denied")

	s.Must("rm")
	s.Must("gc", "--discards", "--yes")
	wantEqual(t, "what its owner cannot delete", recordings(t, d), casts)
}

func TestACallerRecordsItsOwnTerminal(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Console(s.Command("runeward", "exec", "--", "true")).Wait().WantCode(0)
	wantEqual(t, "the recordings", len(recordings(t, d)), 0)

	// With stdout on a pipe, the relay has lines and their end to pass on.
	console := s.Console(s.With(api.RecordVariable+"=yes").Command("sh", "-c", `runeward exec -- sh -c 'echo ready >&2; wc -l' | cat`))
	console.Expect("ready")
	console.Type("one\rtwo\r\x04", "2\r\n")
	console.Wait().WantCode(0)
	s.Must("replay", recordings(t, d)[0]).WantStdout("ready").WantNo("one")

	s.Must("rm")
	s.Must("gc", "--discards", "--yes")
	wantEqual(t, "the recordings", len(recordings(t, d)), 0)
}
