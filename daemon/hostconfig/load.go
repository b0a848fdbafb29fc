package hostconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"

	"github.com/runeward/runeward/client/api"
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
		Memory   size     `toml:"memory"`
		Idle     duration `toml:"idle"`
		Runtimes []string `toml:"runtimes"`
	} `toml:"sandbox"`
	Network struct {
		UpstreamProxy  string   `toml:"upstream_proxy"`
		UpstreamCAs    []string `toml:"upstream_cas"`
		AllowLinkLocal bool     `toml:"allow_link_local"`
	} `toml:"network"`
}

type allowanceKeys struct {
	Tasks     *uint32 `toml:"tasks"`
	Processes *uint32 `toml:"processes"`
	Memory    *size   `toml:"memory"`
	Disk      *size   `toml:"disk"`
}

func (k allowanceKeys) over(a Allowance) Allowance {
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
	return a
}

// Load reads the settings at path. Only [DefaultPath] may be missing.
func Load(path string) (*Config, error) {
	config := Default()
	config.Path = path
	text, err := readProtected(path)
	if errors.Is(err, fs.ErrNotExist) && path == DefaultPath {
		return config, nil
	}
	if err != nil {
		return nil, err
	}
	written := file{Holes: config.Holes}
	written.Retention.Discards.value, written.Sandbox.Idle.value = config.Retention, config.IdleTimeout
	written.Sandbox.Memory.bytes = config.Host.Memory
	decoder := toml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	if err := decoder.DisallowUnknownFields().Decode(&written); err != nil {
		return nil, locate(path, err)
	}
	if err := errors.Join(written.check(), written.applyTo(config)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// readProtected refuses a file with which someone other than its reader could change the rules.
func readProtected(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != 0 && owner != os.Geteuid() || info.Mode()&0o002 != 0 {
		return nil, fmt.Errorf("%s must belong to root and not be writable by everyone", path)
	}
	if !info.Mode().IsRegular() || info.Size() > charter.MaxBytes {
		return nil, fmt.Errorf("%s must be a file of at most %d KiB", path, charter.MaxBytes>>10)
	}
	return os.ReadFile(path)
}

func locate(path string, err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("%s:%d: unknown key %q; see runeward-host.toml(5)", path, line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := located.Position()
		return fmt.Errorf("%s:%d: %s", path, line, strings.TrimPrefix(err.Error(), "toml: "))
	}
	return fmt.Errorf("%s: %w", path, err)
}

func (f *file) check() error {
	unenforced := func(key string) error { return fmt.Errorf("this version cannot honour %s; remove it", key) }
	switch {
	case f.Network.UpstreamProxy != "":
		return unenforced("network.upstream_proxy")
	case len(f.Network.UpstreamCAs) > 0:
		return unenforced("network.upstream_cas")
	case f.Network.AllowLinkLocal:
		return unenforced("network.allow_link_local")
	case f.Sandbox.Runtimes != nil && strings.Join(f.Sandbox.Runtimes, ",") != "container":
		return unenforced(`sandbox.runtimes other than ["container"]`)
	case f.Retention.Discards.value < Default().Retention:
		return errors.New("retention.discards must be at least 7d; users can free space sooner with `runeward gc --discards`")
	}
	return nil
}

func (f *file) applyTo(config *Config) error {
	config.Holes, config.Host.Memory = f.Holes, f.Sandbox.Memory.bytes
	config.Retention, config.IdleTimeout = f.Retention.Discards.value, f.Sandbox.Idle.value
	config.allowance, config.allowances = f.Allowance.over(config.allowance), map[uint32]Allowance{}
	for name, own := range f.Allowance.User {
		uid, err := identity.UserID(name)
		if err != nil {
			return fmt.Errorf("allowance.user: %w", err)
		}
		config.allowances[uid] = own.over(config.allowance)
	}
	for _, name := range f.Auditors {
		ids, lookUp := &config.auditors, identity.UserID
		if group, isGroup := strings.CutPrefix(name, "@"); isGroup {
			name, ids, lookUp = group, &config.auditorGroups, identity.GroupID
		}
		id, err := lookUp(name)
		if err != nil {
			return fmt.Errorf("auditors: %w", err)
		}
		*ids = append(*ids, id)
	}
	if f.Ceiling == "" {
		return nil
	}
	path := f.Ceiling
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(config.Path), path)
	}
	content, err := readProtected(path)
	if err == nil {
		config.Ceiling, err = charter.Parse(api.CharterFile{Name: "ceiling", Path: path, Content: content})
	}
	if err != nil {
		return fmt.Errorf("ceiling: %w", err)
	}
	return nil
}
