package sandbox

import (
	"fmt"
	"slices"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/sandbox/profile"
)

// Programs fall back when a call is missing, and often fail when it is forbidden.
const (
	asMissing     = seccomp.ActionErrno | seccomp.Action(unix.ENOSYS)
	asUnsupported = seccomp.ActionErrno | seccomp.Action(unix.EAFNOSUPPORT)
)

// refusedCalls reach parts of the kernel that no build needs and that no
// namespace confines. Most also need a capability, which no command has.
var refusedCalls = []seccomp.SyscallGroup{
	{Action: asMissing, Names: []string{
		"io_uring_setup", "io_uring_enter", "io_uring_register", "add_key", "request_key", "keyctl",
	}},
	{Action: seccomp.ActionErrno, Names: []string{
		"bpf", "perf_event_open", "userfaultfd", "syslog", "fanotify_init", "open_by_handle_at", "quotactl",
		"mount", "umount2", "pivot_root", "chroot", "setns",
		"fsopen", "fsconfig", "fsmount", "fspick", "move_mount", "open_tree", "mount_setattr",
		"init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load",
		"reboot", "swapon", "swapoff", "acct",
	}},
	refuseIf("unshare", seccomp.ActionErrno, seccomp.BitsSet, unix.CLONE_NEWUSER),
	refuseIf("clone", seccomp.ActionErrno, seccomp.BitsSet, unix.CLONE_NEWUSER),
	// Other families, vsock above all, lead past the network namespace.
	refuseIf("socket", asUnsupported, seccomp.NotEqual, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK),
	refuseIf("socketpair", asUnsupported, seccomp.NotEqual, unix.AF_UNIX),
}

const newNamespaces = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWPID | unix.CLONE_NEWNET

// hardeningCalls are refused besides, for [Walls.Hardened].
var hardeningCalls = []seccomp.SyscallGroup{
	{Action: seccomp.ActionErrno, Names: []string{"ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd"}},
	refuseIf("unshare", seccomp.ActionErrno, seccomp.BitsSet, newNamespaces|unix.CLONE_NEWTIME),
	refuseIf("clone", seccomp.ActionErrno, seccomp.BitsSet, newNamespaces),
}

// refuseIf refuses a call whose first argument passes the test against every value.
func refuseIf(call string, action seccomp.Action, test seccomp.Operation, values ...uint64) seccomp.SyscallGroup {
	rule := seccomp.NameWithConditions{Name: call}
	for _, value := range values {
		rule.Conditions = append(rule.Conditions, seccomp.Condition{Operation: test, Value: value})
	}
	return seccomp.SyscallGroup{Action: action, NamesWithCondtions: []seccomp.NameWithConditions{rule}}
}

// compileFilter returns the filter in the kernel's format.
func compileFilter(groups []seccomp.SyscallGroup) ([]byte, error) {
	native, err := arch.GetInfo("")
	if err != nil {
		return nil, err
	}
	// The library gives other ABIs the default action, and their call numbers differ.
	const archOffset = 4
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(native.ID), SkipTrue: 1},
		bpf.RetConstant{Val: uint32(asMissing)},
	}
	// Each group is a policy of its own, which falls through to the next: the
	// library does not reload the call number after it has tested an argument.
	for _, group := range groups {
		policy := seccomp.Policy{DefaultAction: seccomp.ActionAllow, Syscalls: []seccomp.SyscallGroup{group}}
		part, err := policy.Assemble()
		if err != nil {
			return nil, fmt.Errorf("compile the seccomp filter: %w", err)
		}
		program = slices.Concat(program, part[:len(part)-1])
	}
	return profile.Encode(append(program, bpf.RetConstant{Val: uint32(seccomp.ActionAllow)}))
}
