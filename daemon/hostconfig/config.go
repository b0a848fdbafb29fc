// Package hostconfig reads the settings that belong to the host's administrator.
//
// A file with any mistake is refused whole: a misspelt limit must not mean no limit.
package hostconfig

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/sandbox/cgroup"
)

// DefaultPath is where the settings are installed. Without the file, the defaults apply.
const DefaultPath = "/etc/runeward/host.toml"

// Config is immutable once it is in use.
type Config struct {
	Path    string
	Ceiling *charter.Charter // nil if there is none
	Holes   Holes
	Network Network
	Host    cgroup.Limits // on all sandboxes together

	CeilingSeccomp   []byte   // the ceiling's host.seccomp, compiled
	AppArmorProfiles []string // those that a Charter may name

	IdleTimeout     time.Duration // after which a task sleeps
	Retention       time.Duration // of discarded work
	ApprovalTimeout time.Duration // after which an open question expires

	allowance     Allowance
	allowances    map[uint32]Allowance // by uid, for those who have their own
	auditors      []uint32
	auditorGroups []uint32
}

// Holes says which holes users may open.
type Holes struct {
	AllowWrite    bool `toml:"allow_write"`
	Reveal        bool `toml:"reveal"`
	PassEnv       bool `toml:"pass_env"`
	OpenNetwork   bool `toml:"open_network"`
	NoSandbox     bool `toml:"no_sandbox"`
	Port          bool `toml:"port"`
	ExposeSecrets bool `toml:"expose_secrets"`
}

// Forbidden names the first of the wanted holes that is not allowed, if any is.
func (h Holes) Forbidden(wanted api.Holes) string {
	switch {
	case len(wanted.AllowWrite) > 0 && !h.AllowWrite:
		return "--allow-write"
	case len(wanted.Reveal) > 0 && !h.Reveal:
		return "--reveal"
	case len(wanted.PassEnv) > 0 && !h.PassEnv:
		return "--pass-env"
	case wanted.OpenNetwork && !h.OpenNetwork:
		return "--open-network"
	case wanted.NoSandbox && !h.NoSandbox:
		return "--no-sandbox"
	}
	return ""
}

// Allowance is what all of one owner's tasks may take together. Zero means no limit.
type Allowance struct {
	cgroup.Limits
	Tasks int
	Disk  int64
}

// Default returns the settings of a host that has changed none.
func Default() *Config {
	var host unix.Sysinfo_t
	_ = unix.Sysinfo(&host) // fails only on a bad pointer
	memory := int64(host.Totalram) * int64(host.Unit) / 4 * 3
	return &Config{
		Holes:           Holes{AllowWrite: true, Reveal: true, PassEnv: true, OpenNetwork: true, NoSandbox: true, Port: true, ExposeSecrets: true},
		Host:            cgroup.Limits{Memory: memory},
		IdleTimeout:     10 * time.Minute,
		Retention:       7 * 24 * time.Hour,
		ApprovalTimeout: 15 * time.Minute,
		allowance:       Allowance{Limits: cgroup.Limits{Memory: memory, Processes: 16384}},
	}
}

// Allowance returns an owner's allowance.
func (c *Config) Allowance(uid uint32) Allowance {
	if own, ok := c.allowances[uid]; ok {
		return own
	}
	return c.allowance
}

// MemoryLimit is the tighter of an owner's limit and the host's.
func (c *Config) MemoryLimit(uid uint32) int64 {
	own := c.Allowance(uid).Memory
	if own == 0 || c.Host.Memory != 0 && c.Host.Memory < own {
		return c.Host.Memory
	}
	return own
}

// IsAuditor reports whether a user may read every Chronicle.
func (c *Config) IsAuditor(user identity.User) bool {
	return slices.Contains(c.auditors, user.UID) || slices.ContainsFunc(c.auditorGroups, user.HasGroup)
}
