package sandbox

import (
	"slices"

	"github.com/opencontainers/runc/libcontainer/apparmor"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/sandbox/guest"
	"github.com/runeward/runeward/daemon/sandbox/mount"
)

// truncatingLandlock is the first ABI that governs every way of changing a file's content.
const truncatingLandlock = 3

// Walls are what Charters add to a sandbox's own confinement. None lifts any of it.
type Walls struct {
	// Grants each narrow what commands can reach. The host must have Landlock.
	Grants []guest.Grants
	// Hardened refuses tracing and every new namespace, and means no capabilities in an image either.
	Hardened bool
	// Profiles are seccomp filters for commands alone.
	Profiles [][]byte
	AppArmor string
	Files    []mount.Placed
}

// Means are what this host has to build [Walls] with.
type Means struct {
	LandlockABI                               int
	Landlock, FullLandlock, Seccomp, AppArmor bool
}

// HostMeans asks the kernel once.
func HostMeans() Means {
	abi := max(landlockABI(), 0)
	return Means{
		LandlockABI: abi, Landlock: abi >= minimumLandlock, FullLandlock: abi >= truncatingLandlock,
		Seccomp: hasSeccomp(), AppArmor: apparmor.IsEnabled(),
	}
}

// furnishWalls adds the files and the launcher to a view, and returns its writable paths.
func (s *Sandbox) furnishWalls(view *mount.View, writable []string) ([]string, error) {
	view.Placed = s.spec.Walls.Files
	for _, file := range view.Placed {
		if file.Writable {
			writable = append(writable, file.Path)
		}
	}
	if len(s.spec.Walls.Profiles) == 0 {
		return writable, nil
	}
	launcher, err := s.manager.Stage.Clone(s.manager.program, mount.Options{ReadOnly: true})
	if err == nil {
		view.Grafts = append(view.Grafts, mount.Graft{Path: guest.Launcher, Mount: launcher})
	}
	return writable, err
}

// addWalls follows the choice of the sandbox's own filter, which it may replace with a stricter one.
func (s *Sandbox) addWalls(confinement *guest.Confinement) (err error) {
	walls := s.spec.Walls
	confinement.Grants, confinement.Profiles = walls.Grants, walls.Profiles
	if walls.Hardened {
		confinement.Seccomp, err = compileFilter(slices.Concat(refusedCalls, hardeningCalls))
	}
	return err
}

// CheckProcessor says whether the processor can be capped. Only a task that asks for that needs it.
func (m *Manager) CheckProcessor() api.Check {
	return gap("cpu limit", m.cgroups != nil && m.cgroups.CanLimit("cpu"), "enforced by cgroups, where one is set",
		"the cpu controller does not reach the daemon, so a task with a cap on the processor cannot run",
		"run the daemon as a systemd service with Delegate=yes")
}
