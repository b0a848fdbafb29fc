package merge

import (
	"strings"

	"github.com/runeward/runeward/daemon/worker/lines"
	"github.com/runeward/runeward/daemon/worker/outline"
)

type class int

const (
	opening class = iota // stands before a list's first item
	closing              // and after its last
	line
	symbol
)

// item is a symbol, or a line outside the symbols of its list. A whole file is a symbol too.
type item struct {
	class  class
	offset int
	text   string // without the glue on either side
	glue   string // what lies between the previous item and this one

	key      string // identifies a symbol among its siblings, in all versions
	kind     string
	label    string // names a symbol to the user; empty for the file
	children []*item
}

// syntax says what counts as glue: line endings and blank lines, which belong to
// no symbol, and in JSON commas and indentation as well.
type syntax struct {
	commas bool
	eol    string
}

func (x syntax) glueBytes() string {
	if x.commas {
		return " \t\r\n,"
	}
	return " \t\r\n"
}

// trim returns the part of text between start and end, less the glue around it.
func (x syntax) trim(text string, start, end int) lines.Range {
	r := lines.Range{Start: end - len(strings.TrimLeft(text[start:end], x.glueBytes()))}
	r.End = r.Start + len(strings.TrimRight(text[r.Start:end], x.glueBytes()))
	if r.Len() > 0 && !x.commas {
		r.Start = start + len(strings.TrimRight(text[start:r.Start], " \t"))
		r.End = end - len(strings.TrimLeft(text[r.End:end], " \t"))
	}
	return r
}

// parse returns the file as a symbol.
func (x syntax) parse(path, content string) (*item, error) {
	spans, err := outline.Parse(path, []byte(content))
	file := &item{class: symbol, text: content}
	x.adopt(file, "", spans)
	return file, err
}

func (x syntax) adopt(parent *item, parentName string, spans []outline.Span) {
	for _, span := range spans {
		start, end := max(span.Start-parent.offset, 0), min(span.End-parent.offset, len(parent.text))
		if start >= end {
			continue
		}
		r := x.trim(parent.text, start, end)
		child := &item{
			class: symbol, offset: parent.offset + r.Start, text: parent.text[r.Start:r.End],
			key: strings.TrimPrefix(span.Name, parentName), kind: span.Kind, label: span.Kind + " " + span.Name,
		}
		x.adopt(child, span.Name, span.Children)
		parent.children = append(parent.children, child)
	}
}

// list is the inside of a symbol. Its items' glue and text add up to the symbol's text.
type list []item

func (x syntax) list(parent *item) list {
	items, done := list{{class: opening, offset: parent.offset}}, 0
	add := func(it item) {
		start := it.offset - parent.offset
		it.glue = parent.text[done:start]
		items, done = append(items, it), start+len(it.text)
	}
	addLinesBefore := func(next item) {
		gap := x.trim(parent.text, done, next.offset-parent.offset)
		start := gap.Start
		for text := range strings.Lines(parent.text[gap.Start:gap.End]) {
			r := x.trim(text, 0, len(text))
			if r.Len() == 0 {
				r = lines.Range{End: len(strings.TrimRight(text, "\r\n"))}
			}
			add(item{class: line, offset: parent.offset + start + r.Start, text: text[r.Start:r.End]})
			start += len(text)
		}
		add(next)
	}
	for _, child := range parent.children {
		addLinesBefore(*child)
	}
	addLinesBefore(item{class: closing, offset: parent.offset + len(parent.text)})
	return items
}

func (l list) slice(r lines.Range) list { return l[r.Start:r.End] }

func (l list) has(c class) bool {
	for _, it := range l {
		if it.class == c {
			return true
		}
	}
	return false
}

// ownText is the text outside the list's symbols, less all white space.
func (l list) ownText() string {
	var own strings.Builder
	for _, it := range l {
		if it.class == line {
			own.WriteString(withoutSpace(it.text))
		}
	}
	return own.String()
}

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }
