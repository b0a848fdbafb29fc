package hostconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCeilingOnlyNarrows(t *testing.T) {
	for ceiling, cause := range map[string]string{
		"host.apparmor = 'listed'\nisolation.minimum = 'container'\n[filesystem]\n[process]": "",
		"policy_engine = 'rego'\nrego.file = 'beside'":                                       "",

		"host.image = 'debian'":      "ceiling.toml:1: host.image gives",
		"[[file]]\npath = 'x'":       "file gives",
		"process.run_as_user = 'me'": "process.run_as_user gives",
		"host.workdir = '/app'":      "host.workdir describes",
		"[ide]":                      "ide describes",
		"chronicle.redact = false":   "would show secrets",
		"host.apparmor = 'other'":    "sandbox.apparmor_profiles",
		"host.seccomp = 'beside'":    "host.seccomp cannot be enforced",
	} {
		dir := t.TempDir()
		for name, text := range map[string]string{
			"host.toml": "ceiling = 'ceiling.toml'\nsandbox.apparmor_profiles = ['listed']", "ceiling.toml": ceiling, "beside": "package runeward",
		} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		config, err := Load(filepath.Join(dir, "host.toml"))
		if (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) || err == nil && config.Ceiling.Rego.File != "" {
			t.Errorf("%q: got %v, want %q", ceiling, err, cause)
		}
	}
}
