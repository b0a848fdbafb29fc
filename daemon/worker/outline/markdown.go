package outline

import (
	"bytes"
	"cmp"
	"sync"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	mdtext "github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// markdownParser knows blocks alone: what is inline makes no section, and can
// take quadratic time.
var markdownParser = sync.OnceValue(func() parser.Parser {
	var blocks []util.PrioritizedValue[parser.BlockParser]
	for priority, block := range []parser.BlockParser{
		parser.NewSetextHeadingParser(),
		parser.NewThematicBreakParser(),
		shallow{parser.NewListParser()},
		parser.NewListItemParser(),
		parser.NewCodeBlockParser(),
		parser.NewATXHeadingParser(),
		parser.NewFencedCodeBlockParser(),
		shallow{parser.NewBlockquoteParser()},
		parser.NewHTMLBlockParser(),
		parser.NewParagraphParser(),
	} {
		blocks = append(blocks, util.Prioritized(block, priority))
	}
	return parser.New(parser.WithDefaultParsers(false), parser.WithBlockParsers(blocks...))
})

// shallow reads a list or a quote that is nested too deeply as plain text. No
// section starts inside either, so nothing is lost.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, reader mdtext.Reader, context parser.Context) (ast.Node, parser.State) {
	const maxOpenBlocks = 16
	if len(context.OpenedBlocks()) >= maxOpenBlocks {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, context)
}

type heading struct {
	level, start int
	title        string
}

func markdownSymbols(text []byte) ([]symbol, error) {
	skipped := frontMatterSize(text)
	body := text[skipped:]
	var headings []heading
	for node := range markdownParser().Parse(body).Children() {
		h, ok := node.(*ast.Heading)
		if !ok {
			continue
		}
		var title []byte
		for _, line := range h.Source() {
			title = append(append(title, body[line.Start:line.Stop]...), ' ')
		}
		headings = append(headings, heading{h.Level, skipped + h.Pos(), cmp.Or(oneLine(title), "(untitled)")})
	}
	return sections(text, headings, "", len(text)), nil
}

// sections nests headings, the last of whose sections reaches to end.
func sections(text []byte, headings []heading, parent string, end int) (symbols []symbol) {
	for len(headings) > 0 {
		first, next := headings[0], 1
		for next < len(headings) && headings[next].level > first.level {
			next++
		}
		s := symbol{kind: KindSection, name: qualify(parent, sectionSeparator, first.title), start: first.start, end: end}
		if next < len(headings) {
			s.end, _ = lineStart(text, headings[next].start)
		}
		s.children = sections(text, headings[1:next], s.name, s.end)
		symbols, headings = append(symbols, s), headings[next:]
	}
	return symbols
}

func frontMatterSize(text []byte) (size int) {
	var fence string
	for line := range bytes.Lines(text) {
		size += len(line)
		switch bare := string(bytes.TrimRight(line, space)); {
		case fence == "" && bare != "---" && bare != "+++":
			return 0
		case fence == "":
			fence = bare
		case bare == fence || bare == "...":
			return size
		}
	}
	return 0
}
