package subsume

import (
	"encoding/binary"
	"slices"
)

// An automaton reads a text against many globs at once.
type automaton struct {
	symbols []symbol // of every glob, each followed by its end
	owner   []int    // the glob that each position is in
	starts  []int32
}

// A symbol is a byte, or one of these.
type symbol int16

const (
	anyRun symbol = -1 - iota
	anyByte
	end
)

// A state lists, in order, the positions that the text so far can lead to.
type state []int32

// add returns the glob's number. An empty glob matches everything.
func (a *automaton) add(glob string) int {
	number := len(a.starts)
	a.starts = append(a.starts, int32(len(a.symbols)))
	if glob == "" {
		glob = "*"
	}
	for i := range len(glob) {
		switch {
		case glob[i] == '?':
			a.symbols = append(a.symbols, anyByte)
		case glob[i] != '*':
			a.symbols = append(a.symbols, symbol(glob[i]))
		case i == 0 || glob[i-1] != '*':
			a.symbols = append(a.symbols, anyRun)
		}
	}
	for a.symbols = append(a.symbols, end); len(a.owner) < len(a.symbols); {
		a.owner = append(a.owner, number)
	}
	return number
}

// start is the state of globs first to last, less the last, before any text.
func (a *automaton) start(first, last int) state { return a.settle(a.starts[first:last]) }

func (a *automaton) step(from state, next byte) state {
	var to state
	for _, at := range from {
		switch a.symbols[at] {
		case anyRun:
			to = append(to, at)
		case anyByte, symbol(next):
			to = append(to, at+1)
		}
	}
	return a.settle(to)
}

func (a *automaton) read(from state, text string) state {
	for i := range len(text) {
		from = a.step(from, text[i])
	}
	return from
}

// settle adds the position after each star. A star can go wherever an earlier
// position of its glob could, so those are dropped, which keeps states few.
func (a *automaton) settle(positions ...[]int32) (settled state) {
	for _, at := range slices.Sorted(slices.Values(slices.Concat(positions...))) {
		if len(settled) > 0 && settled[len(settled)-1] >= at {
			continue
		}
		if a.symbols[at] != anyRun {
			settled = append(settled, at)
			continue
		}
		for len(settled) > 0 && a.owner[settled[len(settled)-1]] == a.owner[at] {
			settled = settled[:len(settled)-1]
		}
		settled = append(settled, at, at+1)
	}
	return settled
}

// matches lists the globs that match the text so far.
func (a *automaton) matches(s state) (globs []int) {
	for _, at := range s {
		if a.symbols[at] == end {
			globs = append(globs, a.owner[at])
		}
	}
	return globs
}

// matchesForever reports whether the glob at a position matches whatever follows.
func (a *automaton) matchesForever(at int32) bool {
	return a.symbols[at] == anyRun && a.symbols[at+1] == end
}

// alphabet adds each byte that a state tells apart, and one that stands for the rest.
func (a *automaton) alphabet(s state, bytes ...byte) []byte {
	var named [256]bool
	for _, given := range bytes {
		named[given] = true
	}
	for _, at := range s {
		if wanted := a.symbols[at]; wanted >= 0 && !named[wanted] {
			named[wanted], bytes = true, append(bytes, byte(wanted))
		}
	}
	for i := range named {
		if other := 'x' + byte(i); !named[other] {
			return append(bytes, other)
		}
	}
	return bytes
}

func (s state) key() string {
	key, _ := binary.Append(nil, binary.LittleEndian, []int32(s))
	return string(key)
}
