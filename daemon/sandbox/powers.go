package sandbox

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/identity"
)

// A guard refuses a call whose arguments pass all of its tests.
type guard struct {
	call  string
	tests []argumentTest
}

// argumentTest looks at the low half of an argument, since the kernel ignores the rest of these.
type argumentTest struct {
	index uint32
	test  bpf.JumpTest
	value uint32
}

// initGuards keep root in an image from taking init's uid, and from aiming a signal at it.
func initGuards() (guards []guard) {
	for call, uids := range map[string]uint32{"setuid": 1, "setfsuid": 1, "setreuid": 2, "setresuid": 3} {
		for index := range uids {
			guards = append(guards, guard{call, []argumentTest{{index, bpf.JumpEqual, identity.NamespaceInitUID}}})
		}
	}
	for _, call := range []string{"kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_open"} {
		guards = append(guards, guard{call, []argumentTest{{0, bpf.JumpEqual, 1}}})
	}
	return guards
}

// setIDGuards keep set-id bits off every file. Through an id-mapped hole, one would be set-id to the owner on the host.
func setIDGuards() (guards []guard) {
	setID := func(index uint32) argumentTest {
		return argumentTest{index, bpf.JumpBitsSet, unix.S_ISUID | unix.S_ISGID}
	}
	for call, mode := range map[string]uint32{"chmod": 1, "fchmod": 1, "fchmodat": 2, "fchmodat2": 2, "creat": 1, "mknod": 1, "mknodat": 2} {
		guards = append(guards, guard{call, []argumentTest{setID(mode)}})
	}
	for call, flags := range map[string]uint32{"open": 1, "openat": 2} {
		creates := argumentTest{flags, bpf.JumpBitsSet, unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY}
		guards = append(guards, guard{call, []argumentTest{creates, setID(flags + 1)}})
	}
	return append(guards, guard{call: "openat2"}) // its mode lies in memory
}

// commandFilter is for commands alone, beside the filter of all sandboxes, which refuses other ABIs.
func (s *Sandbox) commandFilter() ([]byte, error) {
	var guards []guard
	if s.spec.Powers {
		guards = initGuards()
	}
	if s.spec.WritesHost && s.spec.Owner.Shifted() {
		guards = append(guards, setIDGuards()...)
	}
	if guards == nil {
		return nil, nil
	}
	native, err := arch.GetInfo("")
	if err != nil {
		return nil, err
	}
	var program []bpf.Instruction
	for _, each := range guards {
		if number, exists := native.SyscallNames[each.call]; exists {
			program = append(program, each.compile(uint32(number))...)
		}
	}
	raw, err := bpf.Assemble(append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}))
	if err != nil {
		return nil, fmt.Errorf("compile the commands' seccomp filter: %w", err)
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}

func (g guard) compile(number uint32) []bpf.Instruction {
	const firstArgument, argumentSize = 16, 8 // in struct seccomp_data, little-endian
	errno := unix.EPERM
	if g.tests == nil {
		errno = unix.ENOSYS
	}
	program := []bpf.Instruction{bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
	require := func(offset uint32, test bpf.JumpTest, value uint32) {
		program = slices.Insert(program, 0,
			bpf.Instruction(bpf.LoadAbsolute{Off: offset, Size: 4}), bpf.Instruction(bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(program))}))
	}
	for _, each := range g.tests {
		require(firstArgument+argumentSize*each.index, each.test, each.value)
	}
	require(0, bpf.JumpEqual, number)
	return program
}
