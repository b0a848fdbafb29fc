package outline

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	maxNameSize      = 240
	sectionSeparator = " › "
)

// symbol is a Span with what a comparison needs besides.
type symbol struct {
	kind, name string
	// owner names the type that this belongs to although it lies outside it,
	// as a Go method does.
	owner      string
	start, end int
	// codeEnd is the end before the comma, comment and newline were added.
	codeEnd  int
	children []symbol
}

// qualify shortens a long name, which would otherwise be copied for each child.
func qualify(parent, separator, name string) string {
	if parent != "" {
		name = parent + separator + name
	}
	if len(name) <= maxNameSize {
		return name
	}
	const kept = maxNameSize/2 - len("…")
	return strings.ToValidUTF8(name[:kept]+"…"+name[len(name)-kept:], "")
}

// qualifyKey quotes a key that would read as a path, or as nothing.
func qualifyKey(parent, key string) string {
	if key == "" || strings.ContainsAny(key, ".\"\n") {
		key = strconv.Quote(key)
	}
	return qualify(parent, ".", key)
}

func oneLine(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }

// numberRepeats turns the second "init" into "init (2)".
func numberRepeats(symbols []symbol, uses map[string]int) {
	for i := range symbols {
		s := &symbols[i]
		for plain := s.name; uses[s.name] > 0; {
			uses[plain]++
			s.name = fmt.Sprintf("%s (%d)", plain, uses[plain])
		}
		uses[s.name] = 1
		numberRepeats(s.children, uses)
	}
}
