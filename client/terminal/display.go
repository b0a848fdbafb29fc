package terminal

import (
	"bytes"
	"slices"
)

// displayMode is a DEC private mode that makes a shell hard to use if it is left switched.
type displayMode struct {
	number string
	normal byte // h for set, l for reset
}

var displayModes = [...]displayMode{
	{"47", 'l'}, {"1047", 'l'}, {"1049", 'l'}, // alternate screen
	{"1000", 'l'}, {"1002", 'l'}, {"1003", 'l'}, {"1006", 'l'}, // mouse reports
	{"1004", 'l'}, // focus reports
	{"2004", 'l'}, // bracketed paste
	{"7", 'h'},    // line wrap
	{"25", 'h'},   // cursor
}

// leftOn tracks what a command has switched and not switched back, as happens
// when it is killed, or when it tries to conceal the report that follows it.
type leftOn struct {
	modes  [len(displayModes)]bool
	styled bool
}

func (l *leftOn) note(sequence []byte) {
	body, isControl := bytes.CutPrefix(sequence, []byte("\x1b["))
	if !isControl {
		return
	}
	parameters, final := body[:len(body)-1], body[len(body)-1]
	numbers, private := bytes.CutPrefix(parameters, []byte("?"))
	switch {
	case final == 'm' && (len(parameters) == 0 || parameters[0] <= ';'):
		l.styled = len(bytes.Trim(parameters, "0;")) > 0
	case private && (final == 'h' || final == 'l'):
		for number := range bytes.SplitSeq(numbers, []byte(";")) {
			if i := slices.IndexFunc(displayModes[:], func(m displayMode) bool { return m.number == string(number) }); i >= 0 {
				l.modes[i] = final != displayModes[i].normal
			}
		}
	}
}

func (l *leftOn) undo() []byte {
	var out []byte
	for i, mode := range displayModes {
		if l.modes[i] {
			out = append(append(out, "\x1b[?"+mode.number...), mode.normal)
		}
	}
	if l.styled {
		out = append(out, "\x1b[0m"...)
	}
	return out
}
