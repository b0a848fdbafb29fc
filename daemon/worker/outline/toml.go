package outline

import (
	"errors"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// tomlSymbols gives tables with their keys. An item of an array of tables is one
// value, its subtables included, and goes by its "name" key if it has one,
// since its position changes whenever another is added.
func tomlSymbols(text []byte) ([]symbol, error) {
	var (
		p       unstable.Parser
		symbols []symbol
		table   *symbol // the last of symbols, once there has been a header
		array   string  // the path of the array that table is an item of
		unnamed bool    // the item's own keys are being read, and none has named it
		floor   int     // the end of the previous expression
	)
	for p.Reset(text); p.NextExpression(); {
		node := p.Expression()
		parent := ""
		if node.Kind == unstable.KeyValue && table != nil {
			parent = table.name
		}
		s := tomlExpression(text, node, parent)
		s.start, floor = commentsAbove(text, floor, s.start, isHashComment), s.end

		switch {
		case node.Kind != unstable.KeyValue && array != "" && strings.HasPrefix(s.name, array+"."):
			unnamed = false
		case node.Kind != unstable.KeyValue:
			symbols = append(symbols, s)
			table, array, unnamed = &symbols[len(symbols)-1], "", node.Kind == unstable.ArrayTable
			if unnamed {
				array = s.name
			}
		case table == nil:
			symbols = append(symbols, s)
			continue
		case array == "":
			table.children = append(table.children, s)
		case unnamed && s.name == array+".name" && node.Value().Kind == unstable.String:
			table.name, unnamed = qualify(array, "", "["+oneLine(node.Value().Data)+"]"), false
		}
		table.end = s.end
	}
	if p.Error() == nil {
		return symbols, nil
	}
	failure, ok := errors.AsType[*unstable.ParserError](p.Error())
	switch {
	case !ok:
		return nil, errSyntax
	case strings.Contains(failure.Message, "levels deep"):
		return nil, errTooDeep
	case len(failure.Highlight) == 0:
		return nil, syntaxErrorAt(text, len(text))
	}
	return nil, syntaxErrorAt(text, int(p.Range(failure.Highlight).Offset))
}

// tomlExpression gives a header or a key with its value, from the start of its line.
func tomlExpression(text []byte, node *unstable.Node, parent string) symbol {
	s := symbol{kind: KindKey, name: parent}
	first := true
	for parts := node.Key(); parts.Next(); first = false {
		part := parts.Node()
		s.name, s.end = qualifyKey(s.name, string(part.Data)), int(part.Raw.Offset+part.Raw.Length)
		if first {
			s.start = int(part.Raw.Offset)
		}
	}
	for s.start > 0 && text[s.start-1] != '\n' {
		s.start--
	}
	if node.Kind == unstable.KeyValue {
		s.end = int(node.Raw.Offset + node.Raw.Length)
		return s
	}
	for s.end < len(text) && strings.IndexByte("]"+indentation, text[s.end]) >= 0 {
		s.end++
	}
	return s
}
