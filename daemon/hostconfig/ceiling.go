package hostconfig

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/sandbox/profile"
)

// The keys that a ceiling may not have, by the reason.
var (
	wideningKeys = []string{
		"env", "credential", "file", "host.image", "host.user", "host.command", "host.copy_from",
		"process.run_as_user", "process.run_as_group",
	}
	ownTaskKeys = []string{"capabilities", "packages", "prompt", "host.name", "host.workdir", "cohort", "schedule", "ide", "chronicle.sink"}
)

func (f *file) applyCeiling(config *Config) error {
	if f.Ceiling == "" {
		return nil
	}
	if err := config.loadCeiling(config.beside(f.Ceiling)); err != nil {
		return fmt.Errorf("ceiling: %w", err)
	}
	return nil
}

// loadCeiling also reads the files that the ceiling names: a user's worker could answer with others.
func (c *Config) loadCeiling(path string) error {
	content, err := readProtected(path, charter.MaxBytes)
	if err != nil {
		return err
	}
	ceiling, err := charter.Parse(api.CharterFile{Name: "ceiling", Path: path, Content: content})
	if err != nil {
		return err
	}
	if err := c.checkCeiling(ceiling); err != nil {
		return err
	}
	read := func(name string) ([]byte, error) {
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(path), name)
		}
		return readProtected(name, charter.MaxBytes)
	}
	if name := ceiling.Rego.File; name != "" {
		if content, err = read(name); err != nil {
			return ceiling.Blame("rego.file", "cannot be read: %v", err)
		}
		ceiling.Rego.File, ceiling.Rego.Module = "", string(content)
	}
	if name := ceiling.Host.Seccomp; name != "" && name != charter.Unconfined {
		if content, err = read(name); err == nil {
			c.CeilingSeccomp, err = profile.Compile(content)
		}
		if err != nil {
			return ceiling.Blame("host.seccomp", "cannot be enforced: %v", err)
		}
	}
	c.Ceiling = ceiling
	return nil
}

func (c *Config) checkCeiling(ceiling *charter.Charter) error {
	const advice = "but a ceiling only narrows; move it to a user's Charter"
	if i := slices.IndexFunc(wideningKeys, ceiling.Has); i >= 0 {
		return ceiling.Blame(wideningKeys[i], "gives a sandbox something, %s", advice)
	}
	if i := slices.IndexFunc(ownTaskKeys, ceiling.Has); i >= 0 {
		return ceiling.Blame(ownTaskKeys[i], "describes one task, %s", advice)
	}
	if !ceiling.Chronicle.Redact {
		return ceiling.Blame("chronicle.redact", "would show secrets, %s", advice)
	}
	if name := ceiling.Host.AppArmor; name != "" && name != charter.Unconfined && !slices.Contains(c.AppArmorProfiles, name) {
		return ceiling.Blame("host.apparmor", "is not among sandbox.apparmor_profiles; add it there")
	}
	return nil
}
