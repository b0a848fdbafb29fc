package guest

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/internal/osthread"
)

// confine returns the thread that has the uid of commands and starts them, and
// one like it that is spared [Confinement.CommandSeccomp].
func confine(c Confinement) (owner, opener *osthread.Thread, err error) {
	// A process that has changed root cannot make a user namespace. That
	// covers clone3, whose flags seccomp cannot see and which init itself needs.
	if err := errors.Join(unix.Chroot(c.Root), unix.Chdir("/")); err != nil {
		return nil, nil, fmt.Errorf("enter the view: %w", err)
	}
	become := func() error {
		// The raw call changes this thread alone.
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, uintptr(c.UID), uintptr(c.UID), uintptr(c.UID)); errno != 0 {
			return fmt.Errorf("become uid %d: %w", c.UID, errno)
		}
		return nil
	}
	owner, err = osthread.Start(become)
	if opener = owner; err == nil && len(c.CommandSeccomp) > 0 {
		opener, err = osthread.Start(become)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := dropCapabilities(c.Powers); err != nil {
		return nil, nil, fmt.Errorf("drop capabilities: %w", err)
	}
	// After the changes of uid, which reset it. Commands share that thread's
	// uid, and could otherwise trace it or take its descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, nil, fmt.Errorf("forbid tracing: %w", err)
	}
	if c.Landlock {
		// As the owner, who alone can open the paths of the rules.
		if err := owner.Do(func() error { return restrictPaths(c.Writable) }); err != nil {
			return nil, nil, fmt.Errorf("apply Landlock: %w", err)
		}
	}
	for _, grants := range c.Grants {
		if err := owner.Do(func() error { return grants.restrict(c.Writable) }); err != nil {
			return nil, nil, fmt.Errorf("apply [filesystem]: %w", err)
		}
	}
	if err := installFilter(c.Seccomp, onAllThreads); err != nil {
		return nil, nil, fmt.Errorf("apply seccomp: %w", err)
	}
	if err := owner.Do(func() error { return installFilter(c.CommandSeccomp, 0) }); err != nil {
		return nil, nil, fmt.Errorf("apply seccomp to commands: %w", err)
	}
	return owner, opener, nil
}

// restrictPaths repeats what the mounts say, in case one of them is wrong. No
// rule grants Unix sockets, so a kernel that can tell refuses all made outside.
func restrictPaths(writable []string) error {
	rules := []landlock.Rule{landlock.RODirs("/"), landlock.RWFiles("/proc"), landlock.RWFiles("/dev").WithIoctlDev()}
	return landlock.V9.BestEffort().RestrictPaths(append(rules, rulesFor(writable, writeDirs, writeFiles)...)...)
}

const onAllThreads = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH

func installFilter(program []byte, flags uintptr) error {
	if len(program) == 0 {
		return nil
	}
	filter := &unix.SockFprog{
		Len:    uint16(len(program) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(&program[0])),
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(filter))); errno != 0 {
		return errno
	}
	return nil
}
