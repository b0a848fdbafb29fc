package profile

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const (
	allowed = unix.SECCOMP_RET_ALLOW
	refused = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
)

// outcome runs a compiled profile. The machine reads words as a network would.
func outcome(t *testing.T, text string, call uint32, args ...uint64) uint32 {
	t.Helper()
	filter, err := Compile([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	raw := make([]bpf.RawInstruction, len(filter)/unix.SizeofSockFilter)
	if _, err := binary.Decode(filter, binary.NativeEndian, raw); err != nil {
		t.Fatal(err)
	}
	program, _ := bpf.Disassemble(raw)
	machine, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	data := make([]byte, 64)
	binary.BigEndian.PutUint32(data, call)
	for i, arg := range args {
		binary.BigEndian.PutUint64(data[argsOffset+8*i:], arg<<32|arg>>32)
	}
	action, err := machine.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(action)
}

func denying(rules string) string {
	return `{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [` + rules + `]}`
}

func TestComparisonsUseAllBits(t *testing.T) {
	const two = 1 << 32
	comparisons := map[string]func(arg, value uint64) bool{
		"EQ": func(a, v uint64) bool { return a == v }, "NE": func(a, v uint64) bool { return a != v },
		"LT": func(a, v uint64) bool { return a < v }, "LE": func(a, v uint64) bool { return a <= v },
		"GT": func(a, v uint64) bool { return a > v }, "GE": func(a, v uint64) bool { return a >= v },
		"MASKED_EQ": func(a, v uint64) bool { return a&v == two&v },
	}
	numbers := []uint64{0, 1, 2, two - 1, two, two + 1, two + 2, 2 * two, 2*two + 1, 1<<64 - 1}
	for op, holds := range comparisons {
		for _, value := range numbers {
			text := denying(fmt.Sprintf(`{"name": "kill", "action": "SCMP_ACT_ERRNO", "args": [
				{"index": 1, "value": %d, "valueTwo": %d, "op": "SCMP_CMP_%s"}, {"index": 0, "value": 7, "op": "SCMP_CMP_EQ"}]},
				{"name": "read", "action": "SCMP_ACT_ERRNO"}`, value, two, op))
			for _, arg := range numbers {
				want := map[bool]uint32{true: refused, false: allowed}[holds(arg, value)]
				if got := outcome(t, text, unix.SYS_KILL, 7, arg); got != want || outcome(t, text, unix.SYS_KILL, 8, arg) != allowed {
					t.Errorf("%d %s %d: got %#x, want %#x", arg, op, value, got, want)
				}
			}
		}
	}
}

func TestRulesCombine(t *testing.T) {
	text := `{"defaultAction": "SCMP_ACT_ERRNO", "defaultErrno": "ENOSYS", "syscalls": [
		{"names": ["read", "write", "not_here_yet"], "action": "SCMP_ACT_ALLOW", "includes": {"minKernel": "4.8"}},
		{"names": ["write"], "action": "SCMP_ACT_ERRNO", "excludes": {"caps": ["CAP_SYS_ADMIN"]}},
		{"names": ["chroot"], "action": "SCMP_ACT_ALLOW", "includes": {"caps": ["CAP_SYS_CHROOT"]}},
		{"names": ["sync"], "action": "SCMP_ACT_ALLOW", "includes": {"arches": ["s390x"]}},
		{"names": ["kill"], "action": "SCMP_ACT_ALLOW", "args": [{"value": 0, "op": "SCMP_CMP_EQ"}, {"value": 5, "op": "SCMP_CMP_EQ"}]}]}`
	const missing = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	for call, want := range map[uint32]uint32{
		unix.SYS_READ: allowed, unix.SYS_WRITE: refused, unix.SYS_CHROOT: missing, unix.SYS_SYNC: missing, unix.SYS_KILL: allowed,
	} {
		if got := outcome(t, text, call, 5); got != want {
			t.Errorf("call %d: got %#x, want %#x", call, got, want)
		}
	}
}

func TestWhatHasNoTranslationIsAnError(t *testing.T) {
	for cause, text := range map[string]string{
		"defaultAction":   `{}`,
		"listenerPath":    `{"defaultAction": "SCMP_ACT_ALLOW", "listenerPath": "/run/agent"}`,
		"SCMP_ACT_NOTIFY": denying(`{"name": "read", "action": "SCMP_ACT_NOTIFY"}`),
		"mkdri":           denying(`{"name": "mkdri", "action": "SCMP_ACT_ERRNO"}`),
		"SCMP_CMP_ODD":    denying(`{"name": "read", "action": "SCMP_ACT_ERRNO", "args": [{"op": "SCMP_CMP_ODD"}]}`),
		"0 to 5":          denying(`{"name": "read", "action": "SCMP_ACT_ERRNO", "args": [{"index": 6, "op": "SCMP_CMP_EQ"}]}`),
		"more rules":      denying(`{"names": [` + strings.Repeat(`"read",`, 3000) + `"read"], "action": "SCMP_ACT_ERRNO"}`),
		"larger":          strings.Repeat(" ", MaxBytes+1),
	} {
		if _, err := Compile([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want an error about %s, got %v", cause, err)
		}
	}
}
