// Package outline finds the symbols of a file.
package outline

import (
	"errors"

	"github.com/runeward/runeward/client/api"
)

// MaxSize is the size of the largest file that is parsed.
const MaxSize = 1 << 20

// Span is a symbol and the bytes that it covers.
type Span struct {
	Kind, Name string
	Start, End int
	Children   []Span
}

var errUnknown = errors.New("its language is not known")

// Knows reports whether path names a file of a language that has a parser.
func Knows(_ string) bool { return false }

// Parse returns a file's symbols in order.
func Parse(_ string, _ []byte) ([]Span, error) { return nil, errUnknown }

// Compare lists the innermost symbols that differ.
func Compare(_ string, _, _ []byte) ([]api.Symbol, error) { return nil, errUnknown }
