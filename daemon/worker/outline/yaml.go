package outline

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// yamlSymbols gives the keys of block mappings; a list or a flow mapping is one
// value. A document is a section if it is a manifest, which has a name of its
// own, or if it is not the first.
func yamlSymbols(text []byte) ([]symbol, error) {
	input := &timedReader{Reader: bytes.NewReader(text), deadline: time.Now().Add(maxParseTime)}
	decoder := yaml.NewDecoder(input)
	f := yamlFile{text: text, starts: yamlLineStarts(text)}
	var symbols []symbol
	for number := 1; ; number++ {
		// Decoding into a node expands no alias.
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case input.late:
			return nil, errTooSlow
		case errors.Is(err, io.EOF):
			return symbols, f.err
		case err != nil && strings.Contains(err.Error(), "exceeded max depth"):
			return nil, errTooDeep
		case err != nil:
			return nil, syntaxErrorFrom(err, "yaml: line %d")
		}
		if len(document.Content) > 0 && isBlockMapping(document.Content[0]) {
			symbols = append(symbols, f.document(document.Content[0], number)...)
		}
	}
}

type timedReader struct {
	io.Reader
	deadline time.Time
	late     bool
}

func (r *timedReader) Read(p []byte) (int, error) {
	if r.late = time.Now().After(r.deadline); r.late {
		return 0, errTooSlow
	}
	return r.Reader.Read(p)
}

// yamlFile finds where values end, which the library does not say.
type yamlFile struct {
	text   []byte
	starts []int // of each line, and then the end of the text
	err    error
}

// yamlLineStarts breaks lines wherever the library does.
func yamlLineStarts(text []byte) []int {
	starts := []int{0}
	for i, r := range string(text) {
		if r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029' || r == '\r' && !bytes.HasPrefix(text[i:], []byte("\r\n")) {
			starts = append(starts, i+len(string(r)))
		}
	}
	return append(starts, len(text))
}

func (f *yamlFile) line(index int) []byte { return f.text[f.starts[index]:f.starts[index+1]] }

func (f *yamlFile) document(root *yaml.Node, number int) []symbol {
	end := root.Content[len(root.Content)-2].Line
	for end < len(f.starts)-1 && !endsDocument(f.line(end)) {
		end++
	}
	floor := root.Content[0].Line - 1
	for floor > 0 && isHashComment(f.line(floor-1)) {
		floor--
	}

	name := ""
	kind, object := yamlValue(root, "kind").Value, yamlValue(yamlValue(root, "metadata"), "name").Value
	switch {
	case kind != "" && object != "":
		name = qualify("", "", oneLine([]byte(kind+"/"+object)))
	case number > 1:
		name = fmt.Sprintf("document %d", number)
	}
	keys := f.keys(root, name, "", floor, end, 1)
	if name == "" {
		return keys
	}
	if floor > 0 && bytes.HasPrefix(f.line(floor-1), []byte("---")) {
		floor--
	}
	return []symbol{{kind: KindSection, name: name, start: f.starts[floor], end: f.starts[end], children: keys}}
}

func endsDocument(line []byte) bool {
	return (bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("..."))) && isBlank(line[3:min(4, len(line))])
}

// keys gives the symbols of a mapping that lies between two line indexes.
func (f *yamlFile) keys(mapping *yaml.Node, section, parent string, floor, ceiling, depth int) (symbols []symbol) {
	if depth > maxDepth {
		f.err = errTooDeep
		return nil
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		// A line that is indented further may be part of a block scalar.
		isComment := func(line []byte) bool {
			return isHashComment(line) && bytes.IndexByte(line, '#') < key.Column
		}
		end := ceiling
		if i+2 < len(mapping.Content) {
			end = mapping.Content[i+2].Line - 1
		}
		for end > key.Line && (isBlank(f.line(end-1)) || isComment(f.line(end-1))) {
			end--
		}
		path := qualifyKey(parent, key.Value)
		s := symbol{
			kind: KindKey, name: qualify(section, sectionSeparator, path),
			start: commentsAbove(f.text, f.starts[floor], f.starts[key.Line-1], isComment), end: f.starts[end],
		}
		if isBlockMapping(value) {
			s.children = f.keys(value, section, path, key.Line, end, depth+1)
		}
		symbols, floor = append(symbols, s), end
	}
	return symbols
}

func isBlockMapping(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode && node.Style&yaml.FlowStyle == 0 && len(node.Content) > 0
}

// yamlValue gives an empty node if the mapping lacks the key.
func yamlValue(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return &yaml.Node{}
}
