package git

import (
	"slices"
	"strings"
)

// maxPatternLength is far beyond any path; a longer line matches nothing.
const maxPatternLength = 16 << 10

// Patterns is a list of gitignore rules. It never changes, so it is safe for
// concurrent use. A nil *Patterns matches nothing.
type Patterns struct {
	rules []rule
}

type rule struct {
	glob     glob
	negated  bool
	dirOnly  bool
	anchored bool // matches the whole path, not just its last name
}

// NewPatterns compiles lines of gitignore syntax.
func NewPatterns(lines []string) *Patterns {
	patterns := &Patterns{}
	for _, line := range lines {
		patterns.add(line)
	}
	return patterns
}

func parseIgnoreFile(content []byte) *Patterns {
	patterns := &Patterns{}
	for line := range strings.SplitSeq(strings.TrimPrefix(string(content), "\ufeff"), "\n") {
		patterns.add(line)
	}
	return patterns
}

func (p *Patterns) add(line string) {
	line, _, _ = strings.Cut(strings.TrimSuffix(line, "\r"), "\x00")
	line = trimUnescapedSpaces(line)
	if line == "" || line[0] == '#' || len(line) > maxPatternLength {
		return
	}
	var r rule
	line, r.negated = strings.CutPrefix(line, "!")
	line, r.dirOnly = strings.CutSuffix(line, "/")
	r.anchored = strings.Contains(line, "/")
	if r.glob = compileGlob(strings.TrimPrefix(line, "/")); r.glob != nil {
		p.rules = append(p.rules, r)
	}
}

func trimUnescapedSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && len(trimmed) < len(line) {
		return line[:len(trimmed)+1]
	}
	return trimmed
}

// Match reports whether the rules exclude path or a directory above it.
func (p *Patterns) Match(path string, isDir bool) bool {
	if p == nil || len(p.rules) == 0 {
		return false
	}
	names := splitPath(path)
	for depth := 1; depth <= len(names); depth++ {
		if excluded, _ := p.decide(names[:depth], isDir || depth < len(names)); excluded {
			return true
		}
	}
	return false
}

// decide applies the last rule that matches the path itself, if one does.
func (p *Patterns) decide(names []string, isDir bool) (excluded, decided bool) {
	if p == nil {
		return false, false
	}
	for _, r := range slices.Backward(p.rules) {
		subject := names
		if !r.anchored {
			subject = names[len(names)-1:]
		}
		if (isDir || !r.dirOnly) && r.glob.matches(subject) {
			return !r.negated, true
		}
	}
	return false, false
}

func splitPath(path string) []string {
	if path = strings.Trim(path, "/"); path == "" || path == "." {
		return nil
	}
	return strings.Split(path, "/")
}
