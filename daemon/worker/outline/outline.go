// Package outline finds the functions, types, sections and keys of a file,
// and says which of them differ between two versions.
//
// A span lies within its parent, siblings are in order and never overlap, and
// no two spans of a file share a name. Merging relies on all three.
//
// The content is hostile, so its size and depth, and the time and memory spent
// on it, are bounded. Nothing is set up before its first use, since the same
// program starts for every sandbox.
package outline

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"
)

// MaxSize is the size of the largest file that is parsed.
const MaxSize = 1 << 20

const (
	maxDepth     = 100
	maxParseTime = 2 * time.Second
)

// Kinds of symbol.
const (
	KindFunction = "function"
	KindMethod   = "method"
	KindField    = "field" // also a variant of an enum
	KindType     = "type"
	KindSection  = "section" // also a module, a namespace or a YAML document
	KindKey      = "key"
	KindTopLevel = "top level" // all that is outside any span
)

// Span is a symbol and its bytes: whole lines unless it shares them, with the
// comments, attributes and decorators above it and the comma after it.
type Span struct {
	Kind, Name string
	Start, End int
	Children   []Span
}

var (
	errUnknown   = errors.New("its language is not known")
	errTooLarge  = fmt.Errorf("it is larger than %d MiB", MaxSize>>20)
	errBinary    = errors.New("it is binary")
	errEncoding  = errors.New("it is not UTF-8")
	errTooDeep   = errors.New("it is nested too deeply")
	errTooSlow   = errors.New("it takes too long to parse")
	errTooHungry = errors.New("it takes too much memory to parse")
	errParser    = errors.New("its parser failed")
	errSyntax    = errors.New("it does not parse")
)

func syntaxErrorOnLine(line int) error { return fmt.Errorf("%w (line %d)", errSyntax, line) }

func syntaxErrorAt(text []byte, offset int) error {
	offset = min(offset, len(bytes.TrimRight(text, space)))
	return syntaxErrorOnLine(1 + bytes.Count(text[:offset], []byte("\n")))
}

// syntaxErrorFrom serves libraries that give the line only in their message,
// the rest of which may quote the file.
func syntaxErrorFrom(err error, format string) error {
	var line int
	if _, err := fmt.Sscanf(err.Error(), format, &line); err != nil {
		return errSyntax
	}
	return syntaxErrorOnLine(line)
}

type language struct {
	// symbols gets UTF-8 with no byte order mark.
	symbols     func(text []byte) ([]symbol, error)
	lineComment string
}

func languageOf(path string) (language, bool) {
	switch strings.ToLower(filepath.Base(path)) {
	case "cargo.lock", "poetry.lock", "uv.lock", "pipfile":
		path = ".toml"
	case "pipfile.lock", "composer.lock", "bun.lock", "flake.lock":
		path = ".json"
	}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".go":
		return language{goSymbols, "//"}, true
	case ".rs":
		return language{rustSymbols, "//"}, true
	case ".py", ".pyi", ".pyw":
		return language{pythonSymbols, "#"}, true
	case ".ts", ".mts", ".cts":
		return language{typeScriptSymbols, "//"}, true
	case ".tsx", ".js", ".jsx", ".mjs", ".cjs":
		return language{tsxSymbols, "//"}, true
	case ".md", ".markdown", ".mdx":
		return language{markdownSymbols, ""}, true
	case ".json", ".jsonc", ".code-workspace":
		return language{jsonSymbols, "//"}, true
	case ".toml":
		return language{tomlSymbols, "#"}, true
	case ".yaml", ".yml":
		return language{yamlSymbols, "#"}, true
	}
	return language{}, false
}

// Knows reports whether path names a file of a language that has a parser.
func Knows(path string) bool {
	_, ok := languageOf(path)
	return ok
}

// Parse returns a file's symbols in order. Its error is a short reason for
// users, which quotes nothing from the file.
func Parse(path string, content []byte) ([]Span, error) {
	f, err := parse(path, content)
	if err != nil {
		return nil, err
	}
	return spans(f.root.children, len(content)-len(f.text)), nil
}

func spans(symbols []symbol, shift int) []Span {
	if len(symbols) == 0 {
		return nil
	}
	list := make([]Span, len(symbols))
	for i, s := range symbols {
		list[i] = Span{s.kind, s.name, s.start + shift, s.end + shift, spans(s.children, shift)}
	}
	return list
}

// file is a parsed file, less its byte order mark.
type file struct {
	text []byte
	root symbol
}

func parse(path string, content []byte) (f file, err error) {
	lang, known := languageOf(path)
	switch {
	case !known:
		return f, errUnknown
	case len(content) > MaxSize:
		return f, errTooLarge
	case bytes.IndexByte(content, 0) >= 0:
		return f, errBinary
	case !utf8.Valid(content):
		return f, errEncoding
	}
	f.text = bytes.TrimPrefix(content, []byte("\ufeff"))
	f.root = symbol{kind: KindTopLevel, end: len(f.text), codeEnd: len(f.text)}
	if isBlank(f.text) {
		return f, nil
	}
	// A library's bug must not end the worker, which serves all the owner's tasks.
	defer func() {
		if recover() != nil {
			err = errParser
		}
	}()
	if f.root.children, err = lang.symbols(f.text); err != nil {
		return f, err
	}
	lang.widen(f.text, &f.root)
	numberRepeats(f.root.children, map[string]int{})
	return f, nil
}
