// Package render turns the daemon's answers into text.
//
// Any string may come from a sandbox, so none is printed as it came: a
// [Printer] escapes each argument, and only its format is trusted. One line
// of output is therefore always one line that we wrote.
package render

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Escape spells out control characters, direction marks, other invisible
// characters and invalid UTF-8 as Go does in a string literal.
func Escape(text string) string {
	var out strings.Builder
	kept := 0
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		if isInvalid(r, size) || !strconv.IsGraphic(r) {
			quoted := strconv.QuoteToASCII(text[i : i+size])
			out.WriteString(text[kept:i])
			out.WriteString(quoted[1 : len(quoted)-1])
			kept = i + size
		}
		i += size
	}
	if kept == 0 {
		return text
	}
	return out.String() + text[kept:]
}

// name doubles backslashes, so that no two file names look alike once escaped.
func name(path string) string { return strings.ReplaceAll(path, `\`, `\\`) }

func isInvalid(r rune, size int) bool { return r == utf8.RuneError && size == 1 }
