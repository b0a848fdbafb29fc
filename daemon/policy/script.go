package policy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxScriptBytes is the longest argument that Linux passes to a program, with 4 KiB pages.
	maxScriptBytes = 128 << 10
	// maxNesting bounds both the parser's stack frames and the depth of the tree.
	maxNesting = 2048
)

// addScript adds each simple command of a script, wherever it stands.
func (c *collector) addScript(script, shell string, depth int) (err error) {
	// Hostile text must not take the daemon down through a slip in the parser.
	defer func() {
		if recover() != nil {
			err = errors.New("its script does not parse")
		}
	}()
	if len(script) > maxScriptBytes {
		return errTooLarge
	}
	file, err := parseScript(script, shell)
	if err != nil {
		return err
	}
	nesting := 0
	syntax.Walk(file, func(node syntax.Node) bool {
		switch {
		case node == nil:
			nesting--
			return true
		case err != nil:
			return false
		case nesting == maxNesting:
			err = errTooDeep
			return false
		}
		if argv := argvOf(node, script); len(argv) > 0 {
			err = c.addCommand(argv, shell, depth)
		}
		nesting++
		return true
	})
	return err
}

func parseScript(script, shell string) (*syntax.File, error) {
	dialects := []syntax.LangVariant{syntax.LangBash}
	switch shell {
	case "zsh":
		dialects = []syntax.LangVariant{syntax.LangZsh}
	case "ksh":
		dialects = append(dialects, syntax.LangMirBSDKorn)
	case "sh", "dash", "ash":
		dialects = append(dialects, syntax.LangPOSIX)
	}
	var first error
	for _, dialect := range dialects {
		file, err := syntax.NewParser(syntax.Variant(dialect)).Parse(shallowReader{strings.NewReader(script)}, "")
		if err == nil || errors.Is(err, errTooDeep) {
			return file, err
		}
		first = cmp.Or(first, err)
	}
	return nil, fmt.Errorf("its script does not parse (%w)", first)
}

// A shallowReader fails once its caller's stack is too deep. The parser
// recurses without a limit of its own, and a stack overflow is fatal.
type shallowReader struct{ io.Reader }

func (r shallowReader) Read(buffer []byte) (int, error) {
	const bytesPerCheck = 512
	if runtime.Callers(maxNesting, make([]uintptr, 1)) > 0 {
		return 0, errTooDeep
	}
	return r.Reader.Read(buffer[:min(len(buffer), bytesPerCheck)])
}

// argvOf returns the words of a simple command, or nothing for any other node.
func argvOf(node syntax.Node, script string) (argv []string) {
	switch node := node.(type) {
	case *syntax.CallExpr:
		for _, word := range node.Args {
			argv = append(argv, unquote(word.Parts, script, false))
		}
	case *syntax.DeclClause:
		argv = []string{node.Variant.Value}
		for _, assignment := range node.Args {
			argv = append(argv, sourceOf(assignment, script))
		}
	}
	return argv
}

// unquote removes a word's quoting. Expansions stay as written: their values are not known yet.
func unquote(parts []syntax.WordPart, script string, inDoubleQuotes bool) string {
	var word strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word.WriteString(unescape(part.Value, inDoubleQuotes))
		case *syntax.SglQuoted:
			word.WriteString(part.Value)
		case *syntax.DblQuoted:
			word.WriteString(unquote(part.Parts, script, true))
		default:
			word.WriteString(sourceOf(part, script))
		}
	}
	return word.String()
}

func unescape(literal string, inDoubleQuotes bool) string {
	if !strings.Contains(literal, `\`) {
		return literal
	}
	plain := make([]byte, 0, len(literal))
	for i := 0; i < len(literal); i++ {
		if literal[i] == '\\' && i+1 < len(literal) && (!inDoubleQuotes || strings.IndexByte("$`\"\\", literal[i+1]) >= 0) {
			i++
		}
		plain = append(plain, literal[i])
	}
	return string(plain)
}

func sourceOf(node syntax.Node, script string) string {
	end := min(int(node.End().Offset()), len(script))
	return script[min(int(node.Pos().Offset()), end):end]
}
