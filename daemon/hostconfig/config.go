// Package hostconfig holds the settings that belong to the host's administrator.
package hostconfig

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/sandbox/cgroup"
)

// Config is immutable once it is in use.
type Config struct {
	Host    cgroup.Limits // on all sandboxes together
	PerUser cgroup.Limits // on all of one owner's sandboxes
	Tasks   int           // per owner; 0 means any number

	IdleTimeout time.Duration // after which a task sleeps
	Retention   time.Duration // of discarded work
}

// Default returns the settings of a host that has changed none.
func Default() *Config {
	var host unix.Sysinfo_t
	_ = unix.Sysinfo(&host) // fails only on a bad pointer
	memory := int64(host.Totalram) * int64(host.Unit) / 4 * 3
	return &Config{
		Host:        cgroup.Limits{Memory: memory},
		PerUser:     cgroup.Limits{Memory: memory, Processes: 16384},
		IdleTimeout: 10 * time.Minute,
		Retention:   7 * 24 * time.Hour,
	}
}
