package outline

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"unicode/utf8"
)

// checkSpans checks the package's invariants on spans that must lie in a range.
func checkSpans(spans []Span, from, to int, names map[string]bool) error {
	for _, s := range spans {
		if s.Start < from || s.End <= s.Start || s.End > to {
			return fmt.Errorf("%s is at %d-%d, outside %d-%d", s.Name, s.Start, s.End, from, to)
		}
		if s.Name == "" || names[s.Name] || !utf8.ValidString(s.Name) {
			return fmt.Errorf("the name %q is empty, taken or not text", s.Name)
		}
		names[s.Name] = true
		if err := checkSpans(s.Children, s.Start, s.End, names); err != nil {
			return err
		}
		from = s.End
	}
	return nil
}

// edit deletes, repeats or inserts a few lines or bytes.
func edit(random *rand.Rand, content []byte) []byte {
	insertions := []string{"\n", "\r", "\r\n", " ", "\t", "#", "//", "/*", "*/", "{", "}", "[", "]", ",", ";", ":", "? ", "- ", "\"", "---\n", "é", "\u2028", "\ufeff"}
	for range 1 + random.IntN(3) {
		pieces := bytes.SplitAfter(content, []byte([]string{"\n", " ", ""}[random.IntN(3)]))
		if len(pieces) == 0 {
			break
		}
		at := random.IntN(len(pieces))
		switch random.IntN(3) {
		case 0:
			pieces = slices.Delete(pieces, at, at+1)
		case 1:
			pieces = slices.Insert(pieces, at, pieces[random.IntN(len(pieces))])
		default:
			pieces = slices.Insert(pieces, at, []byte(insertions[random.IntN(len(insertions))]))
		}
		content = bytes.Join(pieces, nil)
	}
	return content
}

func TestEditedFilesKeepTheInvariants(t *testing.T) {
	const rounds = 400
	for seed, sample := range samples {
		t.Run(sample.path, func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			original, parsed := []byte(sample.content), 0
			for range rounds {
				content := edit(random, original)
				spans, err := Parse(sample.path, content)
				// A panic gives another error.
				if errors.Is(err, errSyntax) {
					continue
				}
				if err == nil {
					err = checkSpans(spans, 0, len(content), map[string]bool{})
				}
				if err != nil {
					t.Fatalf("%v, in %q", err, content)
				}
				parsed++
				changes, err := Compare(sample.path, original, content)
				if err != nil || (len(changes) == 0) != bytes.Equal(original, content) {
					t.Fatalf("got the changes %v and the error %v, for %q", changes, err, content)
				}
			}
			if parsed < rounds/10 {
				t.Errorf("only %d of %d edits parse, which shows little", parsed, rounds)
			}
		})
	}
}
