package profile

import (
	"errors"
	"fmt"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data, on a little-endian machine.
const (
	callOffset = 0
	argsOffset = 16
)

var errTooLong = errors.New("it has more rules than the kernel takes in one filter")

type argument struct {
	Index    uint   `json:"index"`
	Value    uint64 `json:"value"`
	ValueTwo uint64 `json:"valueTwo"`
	Op       string `json:"op"`
}

// assemble is written out because the library's assembler cannot mask an argument, which Docker's own profile does.
func assemble(checks []check, fallback seccomp.Action) ([]bpf.Instruction, error) {
	loadCall := bpf.LoadAbsolute{Off: callOffset, Size: 4}
	program := []bpf.Instruction{loadCall}
	for _, each := range checks {
		// Built from its end, so that each test knows how far a miss must jump.
		body := []bpf.Instruction{bpf.RetConstant{Val: uint32(each.action)}}
		for _, arg := range each.args {
			test, err := arg.test(uint8(len(body)))
			if err != nil {
				return nil, err
			}
			body = append(test, body...)
		}
		if len(each.args) > 0 {
			body = append(body, loadCall)
		}
		program = append(append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: each.call, SkipFalse: uint8(len(body))}), body...)
	}
	if len(program) >= unix.BPF_MAXINSNS {
		return nil, errTooLong
	}
	return append(program, bpf.RetConstant{Val: uint32(fallback)}), nil
}

// test compares 64 bits in two halves. It falls through on a match, and otherwise skips miss more instructions.
func (a argument) test(miss uint8) ([]bpf.Instruction, error) {
	mask, value := ^uint64(0), a.Value
	// How far to skip if the argument is less than, equal to, or greater than the value.
	var less, equal, greater uint8
	switch a.Op {
	case "SCMP_CMP_MASKED_EQ":
		mask, value = a.Value, a.ValueTwo&a.Value
		less, greater = miss, miss
	case "SCMP_CMP_EQ":
		less, greater = miss, miss
	case "SCMP_CMP_NE":
		equal = miss
	case "SCMP_CMP_LT":
		equal, greater = miss, miss
	case "SCMP_CMP_LE":
		greater = miss
	case "SCMP_CMP_GT":
		less, equal = miss, miss
	case "SCMP_CMP_GE":
		less = miss
	default:
		return nil, fmt.Errorf("the comparison %.60q is not supported", a.Op)
	}
	half := func(upper uint32, following, ifEqual uint8) []bpf.Instruction {
		part := uint32(value >> (32 * upper))
		return []bpf.Instruction{
			bpf.LoadAbsolute{Off: argsOffset + 8*uint32(a.Index) + 4*upper, Size: 4},
			bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: uint32(mask >> (32 * upper))},
			bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: part, SkipTrue: 1 + following + greater},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: part, SkipTrue: ifEqual, SkipFalse: following + less},
		}
	}
	lower := half(0, 0, equal)
	return append(half(1, uint8(len(lower)), 0), lower...), nil
}
