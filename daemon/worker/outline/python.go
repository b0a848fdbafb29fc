package outline

import (
	sitter "github.com/tree-sitter/go-tree-sitter"
	python "github.com/tree-sitter/tree-sitter-python/bindings/go"
)

// The grammar's scanner saves two bytes for each open block in a buffer of
// 1,024, which it shares with up to 257 others, and overruns it when it is full.
// No more blocks can be open than there are columns of indentation.
const maxPythonIndent = 380

func pythonSymbols(text []byte) ([]symbol, error) {
	if widestIndent(text) > maxPythonIndent {
		return nil, errTooDeep
	}
	return treeSymbols(python.Language(), declarePython, text)
}

// widestIndent never counts less than the scanner, for which indentation goes
// on after a backslash.
func widestIndent(text []byte) (widest int) {
	width, indenting, continued := 0, true, false
	for _, c := range text {
		switch c {
		case '\n':
			if !continued || !indenting {
				width = 0
			}
			indenting, continued = true, false
		case '\\':
			continued = true
		case ' ':
			width++
		case '\t':
			width += 8
		case '\r', '\f':
		default:
			if indenting {
				widest = max(widest, width)
			}
			indenting = false
		}
	}
	return widest
}

func declarePython(w *walker, node *sitter.Node, in scope) []symbol {
	name := func(field string) string { return qualify(in.name, ".", w.field(node, field)) }
	switch node.Kind() {
	case "decorated_definition":
		return w.declare(node.ChildByFieldName("definition"), in)
	case "function_definition":
		return leaf(in.functionKind(), name("name"))
	case "class_definition":
		return w.container(KindType, name("name"), pythonStatements(w, node))
	case "type_alias_statement":
		return leaf(KindType, name("left"))
	case "expression_statement":
		return w.declare(node.NamedChild(0), in)
	case "assignment":
		if left := node.ChildByFieldName("left"); in.inType && left != nil && left.Kind() == "identifier" {
			return leaf(KindField, name("left"))
		}
	case "if_statement", "elif_clause", "else_clause", "try_statement", "except_clause", "finally_clause", "with_statement":
		return w.sequence(pythonStatements(w, node), in)
	}
	return nil
}

// pythonStatements opens a node's block in place, because the comments above a
// block's first statement lie outside it.
func pythonStatements(w *walker, node *sitter.Node) (nodes []sitter.Node) {
	for _, child := range w.children(node) {
		if child.Kind() == "block" {
			nodes = append(nodes, w.children(&child)...)
		} else {
			nodes = append(nodes, child)
		}
	}
	return nodes
}
