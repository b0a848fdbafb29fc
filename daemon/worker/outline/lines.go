package outline

import "bytes"

const (
	indentation = " \t"
	space       = " \t\r\n"
)

func isBlank(text []byte) bool { return len(bytes.TrimLeft(text, space)) == 0 }

// lineStart moves offset back over indentation, if that leads to the start of
// its line.
func lineStart(text []byte, offset int) (start int, ok bool) {
	start = len(bytes.TrimRight(text[:offset], indentation))
	if start == 0 || text[start-1] == '\n' {
		return start, true
	}
	return offset, false
}

// commentsAbove returns the start of the comment lines that lie directly above
// the line that starts at offset, and no earlier than floor.
func commentsAbove(text []byte, floor, offset int, isComment func(line []byte) bool) int {
	for offset > floor {
		above := floor + bytes.LastIndexByte(text[floor:offset-1], '\n') + 1
		if _, whole := lineStart(text, above); !whole || !isComment(text[above:offset]) {
			break
		}
		offset = above
	}
	return offset
}

func isHashComment(line []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(line, indentation), []byte("#"))
}

// widen extends the parent's descendants to whole lines. It also confines each
// to the room between its neighbours, whatever a parser has said.
func (l language) widen(text []byte, parent *symbol) {
	floor := parent.start
	for i := range parent.children {
		s := &parent.children[i]
		start, _ := lineStart(text, s.start)
		s.start = min(max(start, floor), parent.end)
		ceiling := parent.end
		if i+1 < len(parent.children) {
			ceiling = min(max(parent.children[i+1].start, s.start), ceiling)
		}
		s.codeEnd = min(max(s.end, s.start), ceiling)
		s.end = s.codeEnd
		if s.end > 0 && text[s.end-1] != '\n' {
			s.end += l.trailerSize(text[s.end:ceiling], ceiling == len(text))
		}
		l.widen(text, s)
		floor = s.end
		parent.codeEnd = max(parent.codeEnd, s.end)
	}
}

// trailerSize measures what belongs to the symbol before text: its comma or
// semicolon, and the rest of the line if that holds no code.
func (l language) trailerSize(text []byte, endsFile bool) int {
	separator := 0
	rest := bytes.TrimLeft(text, indentation)
	if len(rest) > 0 && (rest[0] == ',' || rest[0] == ';') {
		separator = len(text) - len(rest) + 1
	}
	line, after, ended := bytes.Cut(text[separator:], []byte("\n"))
	line = bytes.TrimLeft(line, space)
	if l.lineComment == "//" && bytes.HasPrefix(line, []byte("/*")) {
		if _, code, closed := bytes.Cut(line[2:], []byte("*/")); closed {
			line = bytes.TrimLeft(code, space)
		}
	}
	if (ended || endsFile) && (len(line) == 0 || bytes.HasPrefix(line, []byte(l.lineComment))) {
		return len(text) - len(after)
	}
	return separator
}
