package charter

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const maxMergeDepth = 8

func yamlFormat() *format {
	return &format{"YAML", readYAML, `indent with spaces, not tabs, and put quotes around a value that starts with * or holds ": "`, howToWriteYAML}
}

func howToWriteYAML(at spot) string {
	switch at.kind {
	case table:
		return `write its keys as "KEY: VALUE", one to a line and indented alike`
	case tables, texts:
		return `start each item on a line of its own with "- "`
	case text:
		return "put quotes around the value"
	default:
		return "write the value without quotes"
	}
}

type yamlReader struct {
	*document
	// budget is how much more may be read. It bounds what aliases expand to.
	budget int
}

func readYAML(d *document, root spot) error {
	r := &yamlReader{d, 2 * MaxBytes}
	decoder := yaml.NewDecoder(bytes.NewReader(d.text))
	for filled := false; ; {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return r.explain(err)
		case len(next.Content) == 0 || next.Content[0].ShortTag() == "!!null":
			continue
		case filled:
			return d.errorAt(next.Line, "a second YAML document starts here").WithFix("keep one Charter in a file")
		}
		filled, root.line = true, next.Content[0].Line
		if err := r.value(root, next.Content[0]); err != nil {
			return err
		}
	}
}

// explain finds the line of a syntax error, which the parser gives only as text, and not always.
func (r *yamlReader) explain(err error) error {
	problem, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if _, err := fmt.Sscanf(problem, "line %d:", &line); err == nil {
		_, problem, _ = strings.Cut(problem, ": ")
	}
	if rest, found := strings.CutPrefix(problem, "unknown anchor '"); found {
		name, _, _ := strings.Cut(rest, "'")
		line, problem = r.lineAt(bytes.Index(r.text, []byte("*"+name))), "a value starts with * but names no anchor"
	}
	return r.syntaxError(line, problem)
}

// resolve follows an alias, and charges the node to the budget.
func (r *yamlReader) resolve(node *yaml.Node) (*yaml.Node, error) {
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if r.budget -= 1 + len(node.Value); r.budget < 0 {
		return nil, r.errorAt(line, "aliases make the Charter larger than %d KiB", 2*MaxBytes>>10).WithFix("use fewer aliases")
	}
	return node, nil
}

func (r *yamlReader) value(at spot, node *yaml.Node) error {
	node, err := r.resolve(node)
	switch {
	case err != nil:
		return err
	case node.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!map", "!!seq"}, node.Tag):
		return r.errorAt(at.line, "%s has a YAML tag", at.place).WithFix("put quotes around a value that starts with !")
	case node.Kind == yaml.MappingNode:
		if at, err = r.open(at, table); err != nil {
			return err
		}
		return r.mapping(at, node, map[string]bool{}, 0)
	case node.Kind == yaml.SequenceNode:
		return r.sequence(at, node)
	case node.ShortTag() == "!!null":
		return r.null(at)
	}
	return r.plain(at, node)
}

// plain gives a string what is written, whatever YAML takes it for: 0644, 1.10 and no stay as they are.
func (r *yamlReader) plain(at spot, node *yaml.Node) error {
	var truth bool
	first, _ := utf8.DecodeRuneInString(node.Value)
	switch {
	case node.Style == 0 && strings.ContainsRune(curlyQuotes, first):
		return r.errorAt(at.line, "%s starts with a curly quote, which does not quote", at.place).WithFix("retype the quotes as straight ones")
	case at.kind == flag && node.Decode(&truth) == nil:
		return r.scalar(at, flag, strconv.FormatBool(truth))
	case at.kind != text && node.ShortTag() == "!!int":
		return r.scalar(at, number, strings.TrimPrefix(node.Value, "+"))
	case at.kind != text && node.ShortTag() == "!!float":
		return r.scalar(at, amount, node.Value)
	}
	return r.scalar(at, text, node.Value)
}

func (r *yamlReader) sequence(at spot, node *yaml.Node) error {
	at, err := r.openList(at)
	for i := 0; err == nil && i < len(node.Content); i++ {
		var item spot
		if item, err = r.item(at, node.Content[i].Line); err == nil {
			err = r.value(item, node.Content[i])
		}
	}
	return err
}

// mapping sets the keys that are not taken yet: first its own, then those that it merges with <<.
func (r *yamlReader) mapping(at spot, node *yaml.Node, taken map[string]bool, depth int) error {
	var own []string
	var merged []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		key, err := r.resolve(pair[0])
		if err != nil {
			return err
		}
		if key.ShortTag() == "!!merge" {
			merged = append(merged, pair[1])
			continue
		}
		member, err := r.key(at, key.Value, pair[0].Line)
		switch {
		case err == nil && slices.Contains(own, key.Value):
			err = r.repeated(member)
		case err == nil && !taken[key.Value]:
			err = r.value(member, pair[1])
		}
		if err != nil {
			return err
		}
		own, taken[key.Value] = append(own, key.Value), true
	}
	return r.merge(at, merged, taken, depth+1)
}

func (r *yamlReader) merge(at spot, sources []*yaml.Node, taken map[string]bool, depth int) error {
	for _, source := range sources {
		node, err := r.resolve(source)
		switch {
		case err != nil:
		case depth > maxMergeDepth:
			err = r.errorAt(source.Line, "merges are nested more than %d deep", maxMergeDepth).WithFix("write the keys out")
		case node.Kind == yaml.MappingNode:
			err = r.mapping(at, node, taken, depth)
		case node.Kind == yaml.SequenceNode:
			err = r.merge(at, node.Content, taken, depth+1)
		default:
			err = r.errorAt(source.Line, "<< must be given a table").WithFix("write it as <<: *ANCHOR")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
