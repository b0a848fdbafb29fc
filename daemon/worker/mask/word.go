package mask

import "strings"

// wordEnd finds the end of the shell word at start, and whether all that opens
// in it also closes. A quote that was opened earlier on the line ends the word.
func wordEnd(text string, start int) (end int, closed bool) {
	before := text[lineStart(text, start):start]
	stops := " \t\r\n;&|)"
	if strings.HasPrefix(strings.TrimSpace(before), "#") {
		text = text[:lineEnd(text, start)] // in a comment, an apostrophe opens nothing
	} else if outer := openAfter(before); outer != 0 {
		stops += string(outer)
	}
	var open nesting
	for end = start; end < min(len(text), start+maxLine); end++ {
		switch char := text[end]; {
		case len(open) == 0 && strings.IndexByte(stops, char) >= 0:
			return end, true
		case open.escapes(char):
			end++
		default:
			open = open.after(text[:end], char)
		}
	}
	return min(end, len(text)), len(open) == 0 && end >= len(text)
}

// openAfter returns what would close the innermost quote that text leaves open, or 0.
func openAfter(text string) byte {
	var open nesting
	for i := 0; i < len(text); i++ {
		if open.escapes(text[i]) {
			i++
		} else {
			open = open.after(text[:i], text[i])
		}
	}
	return open.closer()
}

// nesting lists what must close the open quotes and brackets, outermost first.
type nesting []byte

func (n nesting) closer() byte {
	if len(n) == 0 {
		return 0
	}
	return n[len(n)-1]
}

func (n nesting) escapes(char byte) bool { return char == '\\' && n.closer() != '\'' }

func (n nesting) after(before string, char byte) nesting {
	quoted, expands := n.closer() == '"', strings.HasSuffix(before, "$")
	switch {
	case len(n) > 0 && char == n.closer():
		return n[:len(n)-1]
	case n.closer() == '\'':
	case char == '"' || char == '`' || char == '\'' && !quoted:
		return append(n, char)
	case char == '(' && (expands || !quoted):
		return append(n, ')')
	case char == '{' && expands:
		return append(n, '}')
	}
	return n
}

// unquote takes off the quotes that enclose a whole word.
func unquote(word string) (value, quote string) {
	if len(word) >= 2 && (word[0] == '"' || word[0] == '\'') && word[len(word)-1] == word[0] {
		return word[1 : len(word)-1], word[:1]
	}
	return word, ""
}
