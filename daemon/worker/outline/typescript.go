package outline

import (
	"cmp"
	"slices"
	"strings"

	sitter "github.com/tree-sitter/go-tree-sitter"
	typescript "github.com/tree-sitter/tree-sitter-typescript/bindings/go"
)

func typeScriptSymbols(text []byte) ([]symbol, error) {
	return treeSymbols(typescript.LanguageTypescript(), declareTypeScript, text)
}

// tsxSymbols serves JavaScript and JSX too, whose grammar that of TSX extends.
func tsxSymbols(text []byte) ([]symbol, error) {
	return treeSymbols(typescript.LanguageTSX(), declareTypeScript, text)
}

func declareTypeScript(w *walker, node *sitter.Node, in scope) []symbol {
	name := func(field string) string {
		return qualify(in.name, ".", cmp.Or(strings.Trim(w.field(node, field), `"'`), "default"))
	}
	switch node.Kind() {
	case "export_statement":
		if value := node.ChildByFieldName("value"); value != nil {
			return declareValue(w, value, qualify(in.name, ".", cmp.Or(w.field(value, "name"), "default")), in)
		}
		return w.declare(node.ChildByFieldName("declaration"), in)
	case "ambient_declaration", "expression_statement":
		return w.declare(node.NamedChild(0), in)
	case "statement_block":
		return w.members(node, in)
	case "lexical_declaration", "variable_declaration":
		declarators := slices.DeleteFunc(w.children(node), func(n sitter.Node) bool { return n.IsExtra() })
		if len(declarators) == 1 {
			return w.declare(&declarators[0], in)
		}
		return w.members(node, in)
	case "variable_declarator":
		return declareValue(w, node.ChildByFieldName("value"), name("name"), in)
	case "assignment_expression":
		return declareValue(w, node.ChildByFieldName("right"), name("left"), in)
	case "pair":
		return declareValue(w, node.ChildByFieldName("value"), name("key"), in)
	case "function_declaration", "generator_function_declaration", "function_signature":
		return leaf(KindFunction, name("name"))
	case "method_definition", "method_signature", "abstract_method_signature":
		return leaf(KindMethod, name("name"))
	case "public_field_definition", "property_signature", "enum_assignment":
		if isFunction(node.ChildByFieldName("value")) {
			return leaf(KindMethod, name("name"))
		}
		return leaf(KindField, name("name"))
	case "property_identifier": // a member of an enum
		return leaf(KindField, qualify(in.name, ".", string(w.source(node))))
	case "class_declaration", "abstract_class_declaration", "interface_declaration", "enum_declaration":
		return w.container(KindType, name("name"), w.body(node))
	case "type_alias_declaration":
		if value := node.ChildByFieldName("value"); value != nil && value.Kind() == "object_type" {
			return w.container(KindType, name("name"), w.children(value))
		}
		return leaf(KindType, name("name"))
	case "internal_module", "module":
		return w.container(KindSection, name("name"), w.body(node))
	}
	return nil
}

// declareValue gives the symbols of an expression that is bound to name.
func declareValue(w *walker, value *sitter.Node, name string, in scope) []symbol {
	switch {
	case value == nil:
	case isFunction(value):
		return leaf(in.functionKind(), name)
	case value.Kind() == "class":
		return w.container(KindType, name, w.body(value))
	case value.Kind() == "object":
		return w.members(value, scope{name, true})
	}
	return nil
}

func isFunction(value *sitter.Node) bool {
	return value != nil && slices.Contains([]string{"arrow_function", "function_expression", "generator_function"}, value.Kind())
}
