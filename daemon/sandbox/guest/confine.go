package guest

import (
	"errors"
	"fmt"
	"syscall"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/internal/osthread"
)

// StartCapabilities are what init is started with. It has used and dropped
// them, on every thread, before it takes a command.
var StartCapabilities = map[string]uintptr{
	"CAP_SYS_CHROOT": unix.CAP_SYS_CHROOT,
	"CAP_SETUID":     unix.CAP_SETUID,
	"CAP_SETPCAP":    unix.CAP_SETPCAP,
}

// confine returns the one thread that has the uid of commands.
func confine(c Confinement) (*osthread.Thread, error) {
	// A process that has changed root cannot make a user namespace. That
	// covers clone3, whose flags seccomp cannot see and which init itself needs.
	if err := errors.Join(unix.Chroot(c.Root), unix.Chdir("/")); err != nil {
		return nil, fmt.Errorf("enter the view: %w", err)
	}
	owner, err := osthread.Start(func() error {
		// The raw call changes this thread alone.
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, uintptr(c.UID), uintptr(c.UID), uintptr(c.UID)); errno != 0 {
			return fmt.Errorf("become uid %d: %w", c.UID, errno)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := dropCapabilities(); err != nil {
		return nil, fmt.Errorf("drop capabilities: %w", err)
	}
	// After the changes of uid, which reset it. Commands share that thread's
	// uid, and could otherwise trace it or take its descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("forbid tracing: %w", err)
	}
	if c.Landlock {
		// As the owner, who alone can open the paths of the rules.
		if err := owner.Do(func() error { return restrictPaths(c.Writable) }); err != nil {
			return nil, fmt.Errorf("apply Landlock: %w", err)
		}
	}
	if err := installFilter(c.Seccomp); err != nil {
		return nil, fmt.Errorf("apply seccomp: %w", err)
	}
	return owner, nil
}

func dropCapabilities() error {
	for _, capability := range StartCapabilities {
		if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability, 0); errno != 0 {
			return errno
		}
	}
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	none := &[2]unix.CapUserData{}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(none)), 0); errno != 0 {
		return errno
	}
	return nil
}

// restrictPaths repeats what the mounts say, in case one of them is wrong. No
// rule grants Unix sockets, so a kernel that can tell refuses all made outside.
func restrictPaths(writable []string) error {
	rules := []landlock.Rule{landlock.RODirs("/"), landlock.RWFiles("/proc"), landlock.RWFiles("/dev").WithIoctlDev()}
	for _, path := range writable {
		var stat unix.Stat_t
		switch err := unix.Stat(path, &stat); {
		case err != nil: // hidden, or beneath a directory that the owner has closed
		case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
			rules = append(rules, landlock.RWDirs(path).WithRefer())
		default:
			rules = append(rules, landlock.RWFiles(path))
		}
	}
	return landlock.V9.BestEffort().RestrictPaths(rules...)
}

func installFilter(program []byte) error {
	if len(program) == 0 {
		return nil
	}
	filter := &unix.SockFprog{
		Len:    uint16(len(program) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(&program[0])),
	}
	const flags = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(filter))); errno != 0 {
		return errno
	}
	return nil
}
