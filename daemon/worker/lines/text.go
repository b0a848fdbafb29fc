package lines

import (
	"bytes"
	"strings"
)

// SniffSize is how much of a file's start [IsBinary] looks at.
const SniffSize = 8000

// IsBinary reports whether git would take content for binary.
func IsBinary(content []byte) bool {
	return bytes.IndexByte(content[:min(len(content), SniffSize)], 0) >= 0
}

// Text is a [Sequence] of lines, each with its line ending, if it has one.
type Text struct {
	content string
	offsets []int32 // where each line starts, and the last one ends
}

// Split cuts content, which is under 2 GiB, after each line feed.
func Split(content string) Text {
	offsets := make([]int32, 1, strings.Count(content, "\n")+2)
	end := 0
	for line := range strings.Lines(content) {
		end += len(line)
		offsets = append(offsets, int32(end))
	}
	return Text{content, offsets}
}

// Len is the number of lines.
func (t Text) Len() int { return len(t.offsets) - 1 }

// At returns one line.
func (t Text) At(i int) string { return t.Slice(Range{i, i + 1}) }

// Slice returns a run of lines.
func (t Text) Slice(r Range) string { return t.content[t.offsets[r.Start]:t.offsets[r.End]] }
