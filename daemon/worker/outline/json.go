package outline

import (
	"bytes"
	"slices"

	"github.com/tailscale/hujson"
)

// jsonSymbols allows comments and trailing commas in any file, since many tools
// read them from files named *.json. An array is one value.
func jsonSymbols(text []byte) ([]symbol, error) {
	if jsonIsTooDeep(text) {
		return nil, errTooDeep
	}
	input := text
	if !bytes.HasSuffix(text, []byte("\n")) {
		input = append(slices.Clip(text), '\n') // ends a comment on the last line
	}
	root, err := hujson.Parse(input)
	if err != nil {
		return nil, syntaxErrorFrom(err, "hujson: line %d")
	}
	return jsonKeys(root, ""), nil
}

func jsonKeys(value hujson.Value, parent string) (symbols []symbol) {
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		return nil
	}
	for _, member := range object.Members {
		key, _ := member.Name.Value.(hujson.Literal)
		name := qualifyKey(parent, key.String())
		symbols = append(symbols, symbol{
			kind: KindKey, name: name,
			start: member.Name.StartOffset - jsonLeadSize(member.Name.BeforeExtra), end: member.Value.EndOffset,
			children: jsonKeys(member.Value, name),
		})
	}
	return symbols
}

// jsonLeadSize measures the comments that belong to a key, in the space and
// comments before it: those on their own lines, since the last blank one.
func jsonLeadSize(extra []byte) int {
	size := 0
	for rest := extra; ; {
		bare := bytes.TrimLeft(rest, space)
		newlines := bytes.Count(rest[:len(rest)-len(bare)], []byte("\n"))
		if newlines > 1 || newlines == 1 && size == 0 {
			size = len(bare)
		}
		if len(bare) == 0 {
			return size
		}
		rest = bare[jsonCommentSize(bare):]
	}
}

// jsonCommentSize measures the comment that text starts with, less its newline.
func jsonCommentSize(text []byte) int {
	if rest, ok := bytes.CutPrefix(text, []byte("/*")); ok {
		_, after, _ := bytes.Cut(rest, []byte("*/"))
		return len(text) - len(after)
	}
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return len(line)
}

// jsonIsTooDeep guards the library, which recurses without a limit.
func jsonIsTooDeep(text []byte) bool {
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '/':
			i += jsonCommentSize(text[i:]) - 1
		case '{', '[':
			if depth++; depth > maxDepth {
				return true
			}
		case '}', ']':
			depth--
		}
	}
	return false
}
