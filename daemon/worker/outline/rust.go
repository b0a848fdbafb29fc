package outline

import (
	sitter "github.com/tree-sitter/go-tree-sitter"
	rust "github.com/tree-sitter/tree-sitter-rust/bindings/go"
)

func rustSymbols(text []byte) ([]symbol, error) {
	return treeSymbols(rust.Language(), declareRust, text)
}

func declareRust(w *walker, node *sitter.Node, in scope) []symbol {
	name := func(separator string) string { return qualify(in.name, separator, w.field(node, "name")) }
	switch node.Kind() {
	case "function_item", "function_signature_item":
		return leaf(in.functionKind(), name("::"))
	case "macro_definition":
		return leaf(KindFunction, name("::")+"!")
	case "struct_item", "union_item", "enum_item", "trait_item", "type_item", "associated_type":
		return w.container(KindType, name("::"), w.body(node))
	case "field_declaration":
		// The dot tells a field from its getter.
		return leaf(KindField, name("."))
	case "enum_variant":
		return leaf(KindField, name("::"))
	case "const_item":
		if in.inType {
			return leaf(KindField, name("::"))
		}
	case "mod_item":
		if node.ChildByFieldName("body") != nil {
			return w.container(KindSection, name("::"), w.body(node))
		}
	case "foreign_mod_item":
		return w.sequence(w.body(node), in)
	case "impl_item":
		return []symbol{rustImpl(w, node, in)}
	}
	return nil
}

func rustImpl(w *walker, node *sitter.Node, in scope) symbol {
	target := w.field(node, "type")
	bare := target
	if t := node.ChildByFieldName("type"); t != nil && t.Kind() == "generic_type" {
		bare = w.field(t, "type")
	}
	owner := qualify(in.name, "::", bare)
	title, prefix := "impl "+target, owner
	if trait := w.field(node, "trait"); trait != "" {
		title, prefix = "impl "+trait+" for "+target, qualify(in.name, "::", "<"+target+" as "+trait+">")
	}
	return symbol{
		kind: KindType, name: qualify(in.name, "::", title), owner: owner,
		children: w.sequence(w.body(node), scope{prefix, true}),
	}
}
