package patch

import (
	"fmt"
	"strings"
)

// label names a side in a header.
func (s *Side) label(prefix string) string {
	if s == nil {
		return "/dev/null"
	}
	return quote(prefix + s.Path)
}

// quote writes a path as a C string, if it holds anything but plain ASCII.
func quote(path string) string {
	const special, letters = "\a\b\t\n\v\f\r\"\\", `abtnvfr"\`
	var escaped []byte
	for _, c := range []byte(path) {
		switch i := strings.IndexByte(special, c); {
		case i >= 0:
			escaped = append(escaped, '\\', letters[i])
		case c < ' ' || c > '~':
			escaped = fmt.Appendf(escaped, `\%03o`, c)
		default:
			escaped = append(escaped, c)
		}
	}
	// Git cannot find where such a name ends unless it is quoted.
	if len(escaped) == len(path) && !strings.Contains(path, " /") {
		return path
	}
	return `"` + string(escaped) + `"`
}

// terminated ends a label that holds a space with a tab, so that no part of it is read as a date.
func terminated(label string) string {
	if strings.Contains(label, " ") {
		return label + "\t"
	}
	return label
}
