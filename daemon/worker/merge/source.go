package merge

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/runeward/runeward/daemon/worker/outline"
)

const (
	unparsable = "the combined changes do not parse"
	misplaced  = "the combined changes repeat or displace a symbol"
)

// bySymbols fails only if the file cannot be parsed.
func bySymbols(path string, content three[string]) (Result, error) {
	// A byte order mark must stay first, whatever is added above the first symbol.
	var marks three[string]
	for s, whole := range content {
		content[s] = strings.TrimPrefix(whole, byteOrderMark)
		marks[s] = whole[:len(whole)-len(content[s])]
	}
	src := source{path: path, content: content, syntax: syntax{commas: all(content, isJSON), eol: lineEnding(content)}}
	result, err := src.merge()
	if slices.Contains(result.Conflicts, unparsable) && !src.commas {
		// Other languages have lists whose last member has no comma, too.
		plain := src.draft(inFolder, inFolder).text
		src.commas = true
		if retried, err := src.merge(); err == nil && retried.Conflicts == nil && onlyGainsCommas(plain, retried.Content) {
			result = retried
		}
	}
	mark, _ := agreed(marks)
	result.Content = append([]byte(mark), result.Content...)
	return result, err
}

func all(content three[string], holds func([]byte) bool) bool {
	return !slices.ContainsFunc(content[:], func(text string) bool { return !holds([]byte(text)) })
}

// isJSON goes by content, since lock files have names of their own.
func isJSON(content []byte) bool {
	_, err := outline.Parse(".json", content)
	return err == nil
}

func onlyGainsCommas(before string, after []byte) bool {
	return len(after) > len(before) && string(bytes.ReplaceAll(after, []byte(","), nil)) == strings.ReplaceAll(before, ",", "")
}

// source is the three versions of a file in a known language.
type source struct {
	syntax
	path    string
	content three[string]

	files    three[*item]
	renames  renames
	expected map[string]int
}

func (src *source) load() (err error) {
	for s, text := range src.content {
		if src.files[s], err = src.parse(src.path, text); err != nil {
			return err
		}
	}
	src.renames = renames{}
	for _, s := range bothSides {
		src.renames.find("", src.files[inBase], src.files[s])
	}
	src.expected = expectedCensus(src.files)
	return nil
}

func (src *source) merge() (Result, error) {
	if err := src.load(); err != nil {
		return Result{}, err
	}
	draft := src.draft(inFolder, inFolder)
	found := draft.conflicts.list()
	if !draft.symbolsClash {
		// Where merging by line is sound, it has the better claim to blank lines.
		plain := byLines(src.content)
		fits := found != nil || withoutSpace(string(plain.Content)) == withoutSpace(draft.text)
		if plain.Conflicts == nil && fits && src.sound(string(plain.Content)) {
			return plain, nil
		}
	}
	if found != nil {
		// Whoever takes one side of every marker gets one of these two whole files.
		// If they are the same, there is nothing to settle.
		if rival := src.draft(inTask, inFolder).text; rival != draft.text {
			return Result{Content: appendMarked(nil, rival, draft.text, src.eol), Conflicts: found}, nil
		}
	}
	if len(draft.text) > outline.MaxSize {
		_, err := src.parse(src.path, draft.text)
		return Result{}, err
	}
	if src.sound(draft.text) {
		return Result{Content: []byte(draft.text)}, nil
	}
	// A new table or section swallows what is added after it, so order can matter.
	if swapped := src.draft(inFolder, inTask).text; swapped != draft.text && src.sound(swapped) {
		return Result{Content: []byte(swapped)}, nil
	}
	if _, err := src.parse(src.path, draft.text); err != nil {
		return wholeConflict(src.content, unparsable), nil
	}
	return wholeConflict(src.content, misplaced), nil
}

// sound reports whether merged parses, and has each symbol once and under its own parent.
func (src *source) sound(merged string) bool {
	// The outline admits a trailing comma, which most readers of JSON do not.
	if all(src.content, json.Valid) && !json.Valid([]byte(merged)) {
		return false
	}
	file, err := src.parse(src.path, merged)
	return err == nil && maps.Equal(src.renames.census(file), src.expected)
}
