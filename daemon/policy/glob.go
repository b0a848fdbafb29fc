package policy

import "strings"

const wordBits = 64

// A glob is a pattern split at its stars. In a piece, ? stands for any one byte.
type glob []string

func newGlob(pattern string) glob { return strings.Split(pattern, "*") }

func (g glob) matchesAll() bool { return len(g) > 1 && strings.Join(g, "") == "" }

// matches never backtracks: the earliest place for a piece leaves the most room for the rest.
func (g glob) matches(text string) bool {
	if len(g) == 1 {
		return fits(g[0], text)
	}
	first, last := g[0], g[len(g)-1]
	end := len(text) - len(last)
	if end < len(first) || !fits(first, text[:len(first)]) || !fits(last, text[end:]) {
		return false
	}
	text = text[len(first):end]
	for _, piece := range g[1 : len(g)-1] {
		at := find(piece, text)
		if at < 0 {
			return false
		}
		text = text[at+len(piece):]
	}
	return true
}

func fits(piece, text string) bool {
	if len(piece) != len(text) {
		return false
	}
	for i := range len(piece) {
		if piece[i] != '?' && piece[i] != text[i] {
			return false
		}
	}
	return true
}

// find returns the first place in text where piece fits, or -1.
func find(piece, text string) int {
	const worthATable = 256
	if !strings.Contains(piece, "?") {
		return strings.Index(text, piece)
	}
	if len(text) >= worthATable {
		return findByShifting(piece, text)
	}
	for at := 0; at+len(piece) <= len(text); at++ {
		if fits(piece, text[at:at+len(piece)]) {
			return at
		}
	}
	return -1
}

// findByShifting reads text once. Bit i of the state says that the piece's
// first i+1 bytes fit the text just read.
func findByShifting(piece, text string) int {
	words := (len(piece) + wordBits - 1) / wordBits
	accepts := make([]uint64, 256*words)
	for i := range len(piece) {
		accepts[int(piece[i])*words+i/wordBits] |= 1 << (i % wordBits)
	}
	wild, state := accepts['?'*words:], make([]uint64, words)
	complete := uint64(1) << ((len(piece) - 1) % wordBits)
	for at := range len(text) {
		literal, carry := accepts[int(text[at])*words:], uint64(1)
		for w, bits := range state {
			state[w], carry = (bits<<1|carry)&(literal[w]|wild[w]), bits>>(wordBits-1)
		}
		if state[words-1]&complete != 0 {
			return at + 1 - len(piece)
		}
	}
	return -1
}
