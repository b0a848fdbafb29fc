// Package profile compiles seccomp profiles in the format of Docker, Podman and OCI.
//
// A profile is hostile input that root compiles, so its size and that of the
// result are bounded. What has no exact translation is an error. The result is
// only ever stacked on the sandbox's own filter, which refuses foreign ABIs.
package profile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// MaxBytes bounds a profile's text.
const MaxBytes = 256 << 10

const maxErrno = 4095

type document struct {
	DefaultAction   string          `json:"defaultAction"`
	DefaultErrnoRet *uint16         `json:"defaultErrnoRet"`
	DefaultErrno    string          `json:"defaultErrno"`
	Syscalls        []rule          `json:"syscalls"`
	Flags           []string        `json:"flags"`
	Architectures   json.RawMessage `json:"architectures"` // only the native one can run
	ArchMap         json.RawMessage `json:"archMap"`
}

type rule struct {
	Name     string     `json:"name"`
	Names    []string   `json:"names"`
	Action   string     `json:"action"`
	ErrnoRet *uint16    `json:"errnoRet"`
	Errno    string     `json:"errno"`
	Args     []argument `json:"args"`
	Includes scope      `json:"includes"`
	Excludes scope      `json:"excludes"`
	Comment  string     `json:"comment"`
}

type scope struct {
	Arches    []string `json:"arches"`
	Caps      []string `json:"caps"`
	MinKernel string   `json:"minKernel"`
}

// check is one outcome for one call.
type check struct {
	call   uint32
	args   []argument // all must hold
	action seccomp.Action
}

// Compile returns a profile as struct sock_filter instructions.
func Compile(text []byte) ([]byte, error) {
	doc, err := parse(text)
	if err != nil {
		return nil, err
	}
	fallback, err := actionOf(doc.DefaultAction, doc.DefaultErrnoRet, doc.DefaultErrno)
	if err != nil {
		return nil, fmt.Errorf("defaultAction: %w", err)
	}
	var checks []check
	for i, rule := range doc.Syscalls {
		more, err := rule.checks(fallback)
		if err != nil {
			return nil, fmt.Errorf("syscalls[%d]: %w", i, err)
		}
		if checks = append(checks, more...); len(checks) > unix.BPF_MAXINSNS {
			return nil, errTooLong
		}
	}
	// Where rules overlap the strictest stands, in the kernel's own order of actions.
	slices.SortStableFunc(checks, func(x, y check) int {
		return cmp.Compare(int32(x.action&unix.SECCOMP_RET_ACTION_FULL), int32(y.action&unix.SECCOMP_RET_ACTION_FULL))
	})
	program, err := assemble(checks, fallback)
	if err != nil {
		return nil, err
	}
	return Encode(program)
}

// Encode returns a filter in the kernel's format.
func Encode(program []bpf.Instruction) ([]byte, error) {
	raw, err := bpf.Assemble(program)
	if err != nil {
		return nil, fmt.Errorf("compile a seccomp filter: %w", err)
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}

func parse(text []byte) (doc document, err error) {
	if len(text) > MaxBytes {
		return doc, fmt.Errorf("it is larger than %d KiB", MaxBytes>>10)
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&doc); err != nil {
		return doc, fmt.Errorf("%.200s", err.Error())
	}
	if decoder.More() {
		return doc, errors.New("text follows the profile")
	}
	for _, flag := range doc.Flags {
		// None of these changes what is refused.
		if !slices.Contains([]string{"SECCOMP_FILTER_FLAG_TSYNC", "SECCOMP_FILTER_FLAG_LOG", "SECCOMP_FILTER_FLAG_SPEC_ALLOW"}, flag) {
			return doc, fmt.Errorf("the flag %.60q is not supported", flag)
		}
	}
	return doc, nil
}

func actionOf(name string, number *uint16, errno string) (seccomp.Action, error) {
	switch name {
	case "SCMP_ACT_ALLOW":
		return seccomp.ActionAllow, nil
	case "SCMP_ACT_LOG":
		return seccomp.ActionLog, nil
	case "SCMP_ACT_TRAP":
		return seccomp.ActionTrap, nil
	case "SCMP_ACT_KILL", "SCMP_ACT_KILL_THREAD":
		return seccomp.ActionKillThread, nil
	case "SCMP_ACT_KILL_PROCESS":
		return seccomp.ActionKillProcess, nil
	case "SCMP_ACT_ERRNO":
		code, err := errnoOf(number, errno)
		return seccomp.ActionErrno | seccomp.Action(code), err
	}
	return 0, fmt.Errorf("the action %.60q is not supported", name)
}

func errnoOf(number *uint16, name string) (unix.Errno, error) {
	switch {
	case number != nil && *number > maxErrno:
		return 0, fmt.Errorf("%d is no error number", *number)
	case number != nil:
		return unix.Errno(*number), nil
	case name == "":
		return unix.EPERM, nil
	}
	for code := range unix.EHWPOISON + 1 {
		if unix.ErrnoName(code) == name {
			return code, nil
		}
	}
	return 0, fmt.Errorf("%.60q is no error's name", name)
}

func (r rule) checks(fallback seccomp.Action) (checks []check, err error) {
	action, err := actionOf(r.Action, r.ErrnoRet, r.Errno)
	if err != nil {
		return nil, err
	}
	if applies, err := r.applies(); !applies {
		return nil, err
	}
	alternatives, err := r.alternatives()
	if err != nil {
		return nil, err
	}
	native, err := arch.GetInfo("")
	if err != nil {
		return nil, err
	}
	if r.Name != "" {
		r.Names = append(r.Names, r.Name)
	}
	for _, name := range r.Names {
		number, known := native.SyscallNames[name]
		if !known && passes(fallback) && !passes(action) && !isForeign(name) {
			return nil, fmt.Errorf("the system call %.60q is unknown, so it could not be refused", name)
		}
		for i := 0; known && i < len(alternatives); i++ {
			checks = append(checks, check{uint32(number), alternatives[i], action})
		}
	}
	return checks, nil
}

// alternatives follows runc: tests of different arguments must all hold, but
// once an argument is tested twice, any one test is enough.
func (r rule) alternatives() ([][]argument, error) {
	const arguments = 6
	tested := map[uint]bool{}
	for _, each := range r.Args {
		if each.Index >= arguments || len(r.Args) > arguments {
			return nil, fmt.Errorf("a rule has at most %d tests, of the arguments 0 to %d", arguments, arguments-1)
		}
		tested[each.Index] = true
	}
	if len(tested) < len(r.Args) {
		return slices.Collect(slices.Chunk(r.Args, 1)), nil
	}
	return [][]argument{r.Args}, nil
}

// applies takes commands to have no capabilities, as they have none on the host.
func (r rule) applies() (bool, error) {
	newEnough, err := kernelReaches(cmp.Or(r.Includes.MinKernel, "0.0"))
	tooNew, excludeErr := kernelReaches(cmp.Or(r.Excludes.MinKernel, "999.0"))
	if err := cmp.Or(err, excludeErr); err != nil {
		return false, err
	}
	included := len(r.Includes.Caps) == 0 && (len(r.Includes.Arches) == 0 || slices.Contains(r.Includes.Arches, runtime.GOARCH))
	return included && newEnough && !tooNew && !slices.Contains(r.Excludes.Arches, runtime.GOARCH), nil
}

func kernelReaches(version string) (bool, error) {
	var system unix.Utsname
	_ = unix.Uname(&system) // fails only on a bad pointer
	var have, want [2]int
	_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &have[0], &have[1])
	if _, err := fmt.Sscanf(version, "%d.%d", &want[0], &want[1]); err != nil {
		return false, fmt.Errorf("minKernel %.60q is not like \"4.8\"", version)
	}
	return slices.Compare(have[:], want[:]) >= 0, nil
}

func passes(action seccomp.Action) bool {
	return action == seccomp.ActionAllow || action == seccomp.ActionLog
}

// isForeign tells a call of another architecture from a misspelt or newer one.
func isForeign(name string) bool {
	return slices.ContainsFunc([]*arch.Info{arch.X86_64, arch.I386, arch.AARCH64, arch.ARM}, func(other *arch.Info) bool {
		_, known := other.SyscallNames[name]
		return known
	})
}
