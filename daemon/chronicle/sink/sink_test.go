package sink

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runeward/runeward/daemon/chronicle"
)

func TestFileIsCompletedFromWhereverItWasCut(t *testing.T) {
	const before, lines = "{\"seq\":1}\n", "{\"seq\":2,\"long\":true}\n{\"seq\":3}\n{\"seq\":4}\n"
	var events []chronicle.Stored
	for line := range strings.Lines(lines) {
		events = append(events, chronicle.Stored{JSON: []byte(line)})
	}
	path := filepath.Join(t.TempDir(), "audit")
	cases := map[string]string{"": lines, "another's text": "another's text\n" + lines}
	for cut := range len(lines) + 1 {
		cases[before+lines[:cut]] = before + lines
	}
	for found, want := range cases {
		if err := os.WriteFile(path, []byte(found), 0o600); err != nil {
			t.Fatal(err)
		}
		delivered, err := logFile(path).deliver(t.Context(), events)
		if got, _ := os.ReadFile(path); err != nil || delivered != len(events) || string(got) != want {
			t.Errorf("%q became %q: %v", found, got, err)
		}
	}
}

func TestBadSettingsNameTheirVariableAndNoSecret(t *testing.T) {
	for _, bad := range []struct{ variable, value, webhook string }{
		{signVariable, "OFF", ""},
		{fileVariable, t.TempDir() + "/absent/audit", ""},
		{fileVariable, os.DevNull, ""},
		{webhookVariable, "example.test/hunter2", ""},
		{webhookVariable, "ftp://example.test/hunter2", ""},
		{headerVariable, "Key: hunter2", ""},
		{headerVariable, "Bearer hunter2", "http://example.test"},
		{headerVariable, "Key: hunter2\nOther: x", "http://example.test"},
		{otlpVariable, "localhost:4318", ""},
	} {
		env := map[string]string{webhookVariable: bad.webhook}
		env[bad.variable] = bad.value
		_, err := Configured(func(name string) string { return env[name] })
		if err == nil || !strings.Contains(err.Error(), bad.variable) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s=%s: %v", bad.variable, bad.value, err)
		}
	}
}
