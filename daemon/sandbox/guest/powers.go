package guest

import (
	"maps"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// powers are what package managers need of root. They reach only the files and
// processes whose ids the sandbox's user namespace maps.
var powers = map[string]uintptr{
	"CAP_CHOWN":        unix.CAP_CHOWN,
	"CAP_DAC_OVERRIDE": unix.CAP_DAC_OVERRIDE,
	"CAP_FOWNER":       unix.CAP_FOWNER,
	"CAP_FSETID":       unix.CAP_FSETID,
	"CAP_KILL":         unix.CAP_KILL,
	"CAP_SETGID":       unix.CAP_SETGID,
	"CAP_SETUID":       unix.CAP_SETUID,
}

// startCapabilities are what init needs in order to confine itself.
var startCapabilities = map[string]uintptr{
	"CAP_SYS_CHROOT": unix.CAP_SYS_CHROOT,
	"CAP_SETUID":     unix.CAP_SETUID,
	"CAP_SETPCAP":    unix.CAP_SETPCAP,
}

// StartCapabilities names what init is to be started with. Before it takes a
// command it has dropped, on every thread, all but [Confinement.Powers].
func StartCapabilities(withPowers bool) []string {
	all := maps.Clone(startCapabilities)
	if withPowers {
		maps.Copy(all, powers)
	}
	return slices.Sorted(maps.Keys(all))
}

func dropCapabilities(keepPowers bool) error {
	var kept uint32
	if keepPowers {
		for _, capability := range powers {
			kept |= 1 << capability
		}
	}
	for _, capability := range startCapabilities {
		if kept&(1<<capability) != 0 {
			continue
		}
		if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability, 0); errno != 0 {
			return errno
		}
	}
	// With none inheritable, a command that gives up uid 0 loses them.
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := &[2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(sets)), 0); errno != 0 {
		return errno
	}
	return nil
}
