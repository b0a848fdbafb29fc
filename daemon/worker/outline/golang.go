package outline

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"strings"
)

func goSymbols(text []byte) ([]symbol, error) {
	tree, err := parser.ParseFile(token.NewFileSet(), "", text, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		list, _ := errors.AsType[scanner.ErrorList](err)
		switch {
		case len(list) == 0:
			return nil, errSyntax
		case strings.Contains(list[0].Msg, "nesting depth"):
			return nil, errTooDeep
		}
		return nil, syntaxErrorAt(text, list[0].Pos.Offset)
	}
	f := goFile{tree.FileStart}
	var symbols []symbol
	for _, declaration := range tree.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			symbols = append(symbols, f.function(d))
		case *ast.GenDecl:
			symbols = append(symbols, f.types(d)...)
		}
	}
	return symbols, nil
}

type goFile struct{ start token.Pos }

func (f goFile) symbol(kind, name string, doc *ast.CommentGroup, node ast.Node) symbol {
	start := node.Pos()
	if doc != nil {
		start = doc.Pos()
	}
	return symbol{kind: kind, name: name, start: int(start - f.start), end: int(node.End() - f.start)}
}

func (f goFile) function(d *ast.FuncDecl) symbol {
	kind, receiver := KindFunction, ""
	if d.Recv.NumFields() > 0 {
		kind, receiver = KindMethod, goTypeName(d.Recv.List[0].Type)
	}
	s := f.symbol(kind, qualify(receiver, ".", d.Name.Name), d.Doc, d)
	s.owner = receiver
	return s
}

func (f goFile) types(d *ast.GenDecl) (symbols []symbol) {
	for _, spec := range d.Specs {
		t, ok := spec.(*ast.TypeSpec)
		if !ok {
			continue
		}
		name := qualify("", "", t.Name.Name)
		s := f.symbol(KindType, name, d.Doc, d)
		if d.Lparen.IsValid() {
			s = f.symbol(KindType, name, t.Doc, t)
		}
		switch body := t.Type.(type) {
		case *ast.StructType:
			s.children = f.members(name, KindField, body.Fields)
		case *ast.InterfaceType:
			s.children = f.members(name, KindMethod, body.Methods)
		}
		symbols = append(symbols, s)
	}
	return symbols
}

func (f goFile) members(parent, kind string, fields *ast.FieldList) (symbols []symbol) {
	for _, field := range fields.List {
		var names []string
		for _, name := range field.Names {
			names = append(names, name.Name)
		}
		kind, name := kind, strings.Join(names, ", ")
		if name == "" {
			kind, name = KindField, goTypeName(field.Type)
		}
		if name != "" {
			symbols = append(symbols, f.symbol(kind, qualify(parent, ".", name), field.Doc, field))
		}
	}
	return symbols
}

// goTypeName gives T for *pkg.T[X], and nothing for a type without a name.
func goTypeName(expression ast.Expr) string {
	for {
		switch e := ast.Unparen(expression).(type) {
		case *ast.Ident:
			return e.Name
		case *ast.SelectorExpr:
			return e.Sel.Name
		case *ast.StarExpr:
			expression = e.X
		case *ast.IndexExpr:
			expression = e.X
		case *ast.IndexListExpr:
			expression = e.X
		default:
			return ""
		}
	}
}
