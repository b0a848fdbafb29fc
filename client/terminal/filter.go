package terminal

import (
	"bytes"
	"math/bits"
)

const (
	enq = 0x05 // asks for the answerback text
	bel = 0x07
	can = 0x18
	sub = 0x1a
	esc = 0x1b
	del = 0x7f

	// maxSequence bounds a sequence that is held back; a longer one is dropped.
	maxSequence = 4096
)

type filterState uint8

const (
	inText         filterState = iota
	inC1                       // after 0xC2, which starts each C1 control in UTF-8
	inEscape                   // after ESC and any intermediate bytes
	inControl                  // after ESC [
	inString                   // after ESC ], ESC P and their like
	inStringEscape             // after an ESC that ends a string
)

// Filter removes the escape sequences with which output could reach beyond
// the text on the screen: the clipboard, the window, the printer, reports of
// their contents, and strings for a multiplexer to pass on.
//
// A sequence is held back until it is whole, so neither a read boundary nor
// the removal of one sequence can assemble another. The zero value is ready.
type Filter struct {
	state filterState
	held  []byte
	owed  int // continuation bytes that the current UTF-8 character lacks
	left  leftOn
}

// Append adds the part of data that is safe to show to out.
func (f *Filter) Append(out, data []byte) []byte {
	for _, b := range data {
		if f.state == inText && b >= ' ' && b < del {
			out, f.owed = append(out, b), 0
		} else {
			out = f.step(out, b)
		}
	}
	return out
}

// Reset returns the sequences that undo the display modes which the output has left on.
func (f *Filter) Reset() []byte { return f.left.undo() }

func (f *Filter) step(out []byte, b byte) []byte {
	switch f.state {
	case inC1:
		f.state = inText
		if b >= 0xa0 && b <= 0xbf {
			return append(out, 0xc2, b)
		}
	case inEscape, inControl:
		return f.stepSequence(out, b)
	case inString:
		return f.stepString(out, b)
	case inStringEscape:
		if b == '\\' {
			return f.endString(out, esc, b)
		}
		f.begin()
		return f.stepSequence(out, b)
	}
	return f.stepText(out, b)
}

func (f *Filter) begin() { f.state, f.held = inEscape, append(f.held[:0], esc) }

func (f *Filter) hold(b byte) {
	if len(f.held) <= maxSequence {
		f.held = append(f.held, b)
	}
}

func (f *Filter) stepText(out []byte, b byte) []byte {
	owed := f.owed
	f.owed = 0
	switch {
	case b == esc:
		f.begin()
	case b == 0xc2:
		f.state = inC1
	case b == enq:
	case b > 0xc2 && b <= 0xf4:
		f.owed = bits.LeadingZeros8(^b) - 1
		return append(out, b)
	case b >= 0x80 && b <= 0xbf && owed > 0:
		f.owed = owed - 1
		return append(out, b)
	case b >= 0x80 && b <= 0x9f: // an 8-bit control
	default:
		return append(out, b)
	}
	return out
}

func (f *Filter) stepSequence(out []byte, b byte) []byte {
	opening := f.state == inEscape && len(f.held) == 1
	switch {
	case b == esc:
		f.begin()
	case b == can || b == sub || b > del:
		f.state = inText
		return f.stepText(out, b)
	case b == enq || b == del:
	case b < ' ': // a terminal obeys a control in mid-sequence and carries on
		return append(out, b)
	case opening && b == '[':
		f.state = inControl
		f.hold(b)
	case opening && bytes.IndexByte([]byte("]PX^_k"), b) >= 0:
		f.state = inString
		f.hold(b)
	case b < '0' || f.state == inControl && b < '@':
		f.hold(b)
	default:
		f.hold(b)
		safe := len(f.held) <= maxSequence && (f.state == inEscape || isSafeControl(f.held))
		f.state = inText
		if safe {
			f.left.note(f.held)
			return append(out, f.held...)
		}
	}
	return out
}

func (f *Filter) stepString(out []byte, b byte) []byte {
	switch b {
	case esc:
		f.state = inStringEscape
	case bel:
		return f.endString(out, bel)
	case can, sub, '\n': // a string with no end must not swallow the lines after it
		f.state = inText
		return append(out, b)
	default:
		f.hold(b)
	}
	return out
}

func (f *Filter) endString(out []byte, terminator ...byte) []byte {
	f.state = inText
	if len(f.held) > maxSequence || !isSafeString(f.held) {
		return out
	}
	return append(append(out, f.held...), terminator...)
}

// isSafeControl refuses window operations and reports (t), printing (i), and
// checksums of the screen (*y). Shells need cursor and device reports, which pass.
func isSafeControl(sequence []byte) bool {
	final := sequence[len(sequence)-1]
	return final != 't' && final != 'i' && final != 'y'
}

// isSafeString admits hyperlinks, prompt marks, and the queries for the default colours.
func isSafeString(sequence []byte) bool {
	command, isOSC := bytes.CutPrefix(sequence, []byte("\x1b]"))
	if !isOSC || bytes.ContainsFunc(command, func(r rune) bool { return r < ' ' || r >= del }) {
		return false
	}
	number, argument, _ := bytes.Cut(command, []byte(";"))
	switch string(number) {
	case "8", "133":
		return true
	case "10", "11":
		return string(argument) == "?"
	}
	return false
}
