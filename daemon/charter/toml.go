package charter

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

func tomlFormat() *format {
	return &format{"TOML", readTOML, "put strings in quotes, and set each key and [section] once", howToWriteTOML}
}

func howToWriteTOML(at spot) string {
	switch at.kind {
	case table:
		return "write its keys under one header in single brackets"
	case tables:
		return fmt.Sprintf("start each rule with [[%s]]", at.header())
	case texts:
		return fmt.Sprintf(`write it as %s = ["first", "second"]`, at.name)
	default:
		return "write the value with quotes around strings only"
	}
}

type tomlReader struct{ *document }

func readTOML(d *document, root spot) error {
	r, current := tomlReader{d}, root
	var parser unstable.Parser
	for parser.Reset(d.text); parser.NextExpression(); {
		var err error
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			err = r.pair(current, expression)
		} else {
			current, err = r.section(root, expression)
		}
		if err != nil {
			return err
		}
	}
	// Only the decoder gives a syntax error's line, and notices what is defined twice.
	err := cmp.Or(toml.Unmarshal(d.text, new(struct{})), parser.Error())
	if err == nil {
		return nil
	}
	var line int
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = located.Position()
	}
	return d.syntaxError(line, strings.TrimPrefix(err.Error(), "toml: "))
}

func (r tomlReader) section(root spot, header *unstable.Node) (spot, error) {
	at, err := r.follow(root, header)
	if err != nil {
		return at, err
	}
	if header.Kind == unstable.ArrayTable {
		if at, err = r.open(at, tables); err != nil {
			return at, err
		}
		if at, err = r.item(at, at.line); err != nil {
			return at, err
		}
	}
	return r.open(at, table)
}

// follow resolves a dotted key.
func (r tomlReader) follow(at spot, keyed *unstable.Node) (_ spot, err error) {
	for parts := keyed.Key(); parts.Next() && err == nil; {
		// A header such as [[endpoint.allow]] continues the latest table of the list.
		if keyed.Kind != unstable.KeyValue && at.kind == tables && at.value.Len() > 0 {
			at = at.element(at.value.Len()-1, at.line)
		}
		if at, err = r.open(at, table); err == nil {
			at, err = r.key(at, string(parts.Node().Data), r.lineAt(int(parts.Node().Raw.Offset)))
		}
	}
	return at, err
}

func (r tomlReader) pair(in spot, pair *unstable.Node) error {
	at, err := r.follow(in, pair)
	if err != nil {
		return err
	}
	return r.value(at, pair.Value())
}

func (r tomlReader) value(at spot, value *unstable.Node) (err error) {
	switch value.Kind {
	case unstable.String:
		return r.scalar(at, text, string(value.Data))
	case unstable.Bool:
		return r.scalar(at, flag, string(value.Data))
	case unstable.Integer:
		return r.scalar(at, number, strings.ReplaceAll(string(value.Data), "_", ""))
	case unstable.Float:
		return r.scalar(at, amount, strings.ReplaceAll(string(value.Data), "_", ""))
	case unstable.InlineTable:
		at, err = r.open(at, table)
		for pairs := value.Children(); err == nil && pairs.Next(); {
			err = r.pair(at, pairs.Node())
		}
	case unstable.Array:
		at, err = r.openList(at)
		for items := value.Children(); err == nil && items.Next(); {
			err = r.listItem(at, items.Node())
		}
	default:
		err = r.wrongKind(at)
	}
	return err
}

func (r tomlReader) listItem(list spot, item *unstable.Node) error {
	line := list.line
	if item.Raw.Length > 0 {
		line = r.lineAt(int(item.Raw.Offset))
	}
	at, err := r.item(list, line)
	if err != nil {
		return err
	}
	return r.value(at, item)
}
