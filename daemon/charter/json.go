package charter

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
)

func jsonFormat() *format {
	return &format{"JSON", readJSON, "put keys and strings in double quotes, with no comments and no comma after the last item", howToWriteJSON}
}

func howToWriteJSON(at spot) string {
	switch at.kind {
	case table:
		return `write it as {"KEY": VALUE}`
	case tables:
		return `write it as [{"KEY": VALUE}, {"KEY": VALUE}]`
	case texts:
		return `write it as ["first", "second"]`
	default:
		return "write the value with quotes around strings only"
	}
}

// A jsonReader reads a text that is known to be valid, so every token comes without an error.
type jsonReader struct {
	*document
	tokens *json.Decoder
}

func readJSON(d *document, root spot) error {
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(d.text, new(json.RawMessage))); ok {
		return d.syntaxError(d.lineAt(int(bad.Offset)-1), bad.Error())
	}
	r := jsonReader{d, json.NewDecoder(bytes.NewReader(d.text))}
	r.tokens.UseNumber()
	first, _ := r.next()
	return r.value(root, first)
}

func (r jsonReader) next() (token json.Token, line int) {
	token, _ = r.tokens.Token()
	return token, r.lineAt(int(r.tokens.InputOffset()))
}

func (r jsonReader) value(at spot, token json.Token) error {
	switch token := token.(type) {
	case string:
		return r.scalar(at, text, token)
	case bool:
		return r.scalar(at, flag, strconv.FormatBool(token))
	case json.Number:
		if strings.ContainsAny(token.String(), ".eE") {
			return r.scalar(at, amount, token.String())
		}
		return r.scalar(at, number, token.String())
	case json.Delim:
		// This takes the closing bracket.
		defer r.next()
		if token == '{' {
			return r.object(at)
		}
		return r.array(at)
	}
	return r.null(at)
}

func (r jsonReader) object(at spot) error {
	at, err := r.open(at, table)
	for seen := []string(nil); err == nil && r.tokens.More(); {
		token, line := r.next()
		name, _ := token.(string)
		var member spot
		if member, err = r.key(at, name, line); err != nil {
			return err
		}
		if slices.Contains(seen, name) {
			return r.repeated(member)
		}
		seen = append(seen, name)
		token, _ = r.next()
		err = r.value(member, token)
	}
	return err
}

func (r jsonReader) array(at spot) error {
	at, err := r.openList(at)
	for err == nil && r.tokens.More() {
		token, line := r.next()
		var item spot
		if item, err = r.item(at, line); err == nil {
			err = r.value(item, token)
		}
	}
	return err
}
