package hostconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/identity"
)

// file is host.toml as it is written.
type file struct {
	Ceiling   string   `toml:"ceiling"`
	Auditors  []string `toml:"auditors"`
	Holes     Holes    `toml:"holes"`
	Allowance struct {
		allowanceKeys
		User map[string]allowanceKeys `toml:"user"`
	} `toml:"allowance"`
	Retention struct {
		Discards duration `toml:"discards"`
	} `toml:"retention"`
	Sandbox struct {
		Memory          size     `toml:"memory"`
		Idle            duration `toml:"idle"`
		ApprovalTimeout duration `toml:"approval_timeout"`
		Runtimes        []string `toml:"runtimes"`
		AppArmor        []string `toml:"apparmor_profiles"`
	} `toml:"sandbox"`
	Network networkKeys `toml:"network"`
}

type allowanceKeys struct {
	Tasks     *uint32 `toml:"tasks"`
	Processes *uint32 `toml:"processes"`
	Memory    *size   `toml:"memory"`
	Disk      *size   `toml:"disk"`
}

func (k allowanceKeys) over(a Allowance) (Allowance, error) {
	if k.Tasks != nil {
		a.Tasks = int(*k.Tasks)
	}
	if k.Processes != nil {
		a.Processes = int64(*k.Processes)
	}
	if k.Memory != nil {
		a.Memory = k.Memory.bytes
	}
	if k.Disk != nil {
		a.Disk = k.Disk.bytes
	}
	if a.Processes > maximumProcesses {
		return a, fmt.Errorf("processes must be at most %d, or 0 for no limit", maximumProcesses)
	}
	return a, nil
}

// Load reads the settings at path. Only [DefaultPath] may be missing.
func Load(path string) (*Config, error) {
	config := Default()
	config.Path = path
	text, err := readProtected(path, charter.MaxBytes)
	if err != nil && (path != DefaultPath || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	written := file{Holes: config.Holes}
	written.Retention.Discards.value, written.Sandbox.Idle.value = config.Retention, config.IdleTimeout
	written.Sandbox.Memory.bytes, written.Sandbox.ApprovalTimeout.value = config.Host.Memory, config.ApprovalTimeout
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	decoder := toml.NewDecoder(bytes.NewReader(text))
	if err := decoder.DisallowUnknownFields().Decode(&written); err != nil {
		return nil, locate(path, text, err)
	}
	if err := errors.Join(written.check(), written.applyTo(config)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// readProtected refuses a file with which someone other than its reader could change the rules.
func readProtected(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != 0 && owner != os.Geteuid() || info.Mode()&0o002 != 0 {
		return nil, fmt.Errorf("%s must belong to root and not be writable by everyone", path)
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s must be a file of at most %d KiB", path, limit>>10)
	}
	return os.ReadFile(path)
}

func (f *file) check() error {
	switch timeout := f.Sandbox.ApprovalTimeout.value; {
	case timeout < shortestApprovalTimeout || timeout > 8*time.Hour:
		return errors.New("sandbox.approval_timeout must be between 1m and 8h")
	case f.Sandbox.Runtimes != nil && strings.Join(f.Sandbox.Runtimes, ",") != "container":
		return errors.New(`this version cannot honour sandbox.runtimes other than ["container"]; remove it`)
	case f.Retention.Discards.value < Default().Retention:
		return errors.New("retention.discards must be at least 7d; users can free space sooner with `runeward gc --discards`")
	}
	return nil
}

func (f *file) applyTo(config *Config) error {
	config.Holes, config.Host.Memory = f.Holes, f.Sandbox.Memory.bytes
	config.Retention, config.IdleTimeout = f.Retention.Discards.value, f.Sandbox.Idle.value
	config.ApprovalTimeout, config.AppArmorProfiles = f.Sandbox.ApprovalTimeout.value, f.Sandbox.AppArmor
	return errors.Join(f.applyAllowances(config), f.applyAuditors(config), f.applyCeiling(config), f.Network.applyTo(config))
}

func (f *file) applyAllowances(config *Config) (err error) {
	if config.allowance, err = f.Allowance.over(config.allowance); err != nil {
		return fmt.Errorf("allowance: %w", err)
	}
	config.allowances = map[uint32]Allowance{}
	for name, own := range f.Allowance.User {
		uid, err := findID("user", name, identity.UserID)
		if err != nil {
			return fmt.Errorf("allowance.user: %w", err)
		}
		if _, twice := config.allowances[uid]; twice {
			return fmt.Errorf("allowance.user: uid %d has two tables; keep one", uid)
		}
		if config.allowances[uid], err = own.over(config.allowance); err != nil {
			return fmt.Errorf("allowance.user.%q: %w", name, err)
		}
	}
	return nil
}

func (f *file) applyAuditors(config *Config) error {
	for _, name := range f.Auditors {
		kind, ids, lookUp := "user", &config.auditors, identity.UserID
		if group, isGroup := strings.CutPrefix(name, "@"); isGroup {
			kind, name, ids, lookUp = "group", group, &config.auditorGroups, identity.GroupID
		}
		id, err := findID(kind, name, lookUp)
		if err != nil {
			return fmt.Errorf("auditors: %w", err)
		}
		*ids = append(*ids, id)
	}
	return nil
}

// findID takes a number as it is, so that the daemon can start while a directory service is down.
func findID(kind, name string, lookUp func(string) (uint32, error)) (uint32, error) {
	if id, err := strconv.ParseUint(name, 10, 32); err == nil {
		return uint32(id), nil
	}
	id, err := lookUp(name)
	if err != nil {
		return 0, fmt.Errorf("cannot find the %s %q; correct the name, or give its numeric id", kind, name)
	}
	return id, nil
}

// beside resolves a path that the settings name.
func (c *Config) beside(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.Path), path)
}
