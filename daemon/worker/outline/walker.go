package outline

import (
	"bytes"
	"unsafe"

	sitter "github.com/tree-sitter/go-tree-sitter"
)

// scope is what a declaration lies in.
type scope struct {
	name   string
	inType bool
}

func (s scope) functionKind() string {
	if s.inType {
		return KindMethod
	}
	return KindFunction
}

// A declarer gives the symbols that a node declares. It leaves the bounds unset
// if the node is itself the one symbol.
type declarer func(w *walker, node *sitter.Node, in scope) []symbol

// walker collects symbols from a tree-sitter tree. It enters no function.
type walker struct {
	text     []byte
	declarer declarer
	cursor   *sitter.TreeCursor
	depth    int
	err      error
}

func treeSymbols(grammar unsafe.Pointer, declarer declarer, text []byte) ([]symbol, error) {
	root, free, err := parseTree(grammar, text)
	if err != nil {
		return nil, err
	}
	defer free()
	w := walker{text: text, declarer: declarer, cursor: root.Walk()}
	defer w.cursor.Close()
	symbols := w.members(root, scope{})
	return symbols, w.err
}

func (w *walker) children(node *sitter.Node) []sitter.Node {
	if node == nil {
		return nil
	}
	return node.NamedChildren(w.cursor)
}

func (w *walker) source(node *sitter.Node) []byte {
	if node == nil {
		return nil
	}
	return w.text[node.StartByte():node.EndByte()]
}

func (w *walker) field(node *sitter.Node, name string) string {
	return oneLine(w.source(node.ChildByFieldName(name)))
}

func (w *walker) declare(node *sitter.Node, in scope) []symbol {
	if node == nil {
		return nil
	}
	if w.depth >= maxDepth {
		w.err = errTooDeep
		return nil
	}
	w.depth++
	defer func() { w.depth-- }()
	return w.declarer(w, node, in)
}

func (w *walker) members(body *sitter.Node, in scope) []symbol {
	return w.sequence(w.children(body), in)
}

// sequence gives the symbols among sibling nodes, each with what leads up to it.
func (w *walker) sequence(nodes []sitter.Node, in scope) (symbols []symbol) {
	const none = -1
	lead, attributed, previousEnd := none, false, 0
	for i := range nodes {
		node := &nodes[i]
		start := int(node.StartByte())
		// A blank line parts a comment from what follows, but not an attribute.
		if lead == none || !attributed && bytes.Count(w.text[previousEnd:start], []byte("\n")) > 1 {
			lead = start
		}
		previousEnd = start + len(bytes.TrimRight(w.source(node), space))

		switch node.Kind() {
		case "attribute_item", "decorator":
			attributed = true
		case "comment", "line_comment", "block_comment":
			if _, alone := lineStart(w.text, start); lead == start && (!alone || isAboutFile(w.source(node))) {
				lead = none
			}
		default:
			for _, s := range w.declare(node, in) {
				if s.end == 0 {
					s.start, s.end = lead, previousEnd
				}
				symbols = w.appendOrJoin(symbols, s)
			}
			lead, attributed = none, false
		}
	}
	return symbols
}

func isAboutFile(comment []byte) bool {
	return bytes.HasPrefix(comment, []byte("#!")) ||
		bytes.HasPrefix(comment, []byte("//!")) || bytes.HasPrefix(comment, []byte("/*!"))
}

// appendOrJoin makes one symbol of adjacent overloads, or a getter and its setter.
func (w *walker) appendOrJoin(symbols []symbol, s symbol) []symbol {
	if len(symbols) > 0 && (s.kind == KindFunction || s.kind == KindMethod) {
		last := &symbols[len(symbols)-1]
		if last.identity() == s.identity() && len(bytes.Trim(w.text[last.end:s.start], ",;"+space)) == 0 {
			last.end = s.end
			return symbols
		}
	}
	return append(symbols, s)
}

func leaf(kind, name string) []symbol { return []symbol{{kind: kind, name: name}} }

// container gives a type or a section, with the members among nodes.
func (w *walker) container(kind, name string, nodes []sitter.Node) []symbol {
	return []symbol{{kind: kind, name: name, children: w.sequence(nodes, scope{name, kind == KindType})}}
}

func (w *walker) body(node *sitter.Node) []sitter.Node {
	return w.children(node.ChildByFieldName("body"))
}
