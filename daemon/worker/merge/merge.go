// Package merge combines what a task and its folder did to one file.
//
// A file that package outline can parse merges by symbol, and any other text by
// line. Bytes are never decoded or normalised. A side's change is in the result,
// or between conflict markers; only for the blank space between two symbols does
// the folder's choice prevail.
package merge

import (
	"bytes"
	"fmt"

	"github.com/runeward/runeward/daemon/worker/lines"
	"github.com/runeward/runeward/daemon/worker/outline"
)

// MaxSize is the size of the largest file that can be merged.
const MaxSize = 16 << 20

const byteOrderMark = "\xef\xbb\xbf"

// Result is a merged file.
type Result struct {
	// Content has conflict markers if there are Conflicts. It is nil if the
	// files cannot be merged at all, being binary or too large.
	Content []byte
	// Conflicts names symbols ("function main"), lines of the folder's version
	// ("lines 3-5"), or what is wrong with the whole ("binary file").
	Conflicts []string
	// ByLines says why a file of a known language was not merged by symbol.
	ByLines string
}

// Files merges the changes from base to task and from base to folder. A nil base
// means that both created the file, which is a conflict unless they agree.
func Files(path string, base, task, folder []byte) Result {
	switch {
	case bytes.Equal(task, folder), base != nil && bytes.Equal(base, task):
		return Result{Content: append([]byte{}, folder...)}
	case base != nil && bytes.Equal(base, folder):
		return Result{Content: append([]byte{}, task...)}
	case lines.IsBinary(base) || lines.IsBinary(task) || lines.IsBinary(folder):
		return Result{Conflicts: []string{"binary file"}}
	case max(len(base), len(task), len(folder)) > MaxSize:
		return Result{Conflicts: []string{fmt.Sprintf("file over %d MiB", MaxSize>>20)}}
	}
	content := three[string]{inBase: string(base), inTask: string(task), inFolder: string(folder)}
	if base == nil {
		return wholeConflict(content, "created on both sides")
	}
	if !outline.Knows(path) {
		return byLines(content)
	}
	result, err := bySymbols(path, content)
	if err != nil {
		result = byLines(content)
		result.ByLines = err.Error()
	}
	return result
}

// wholeConflict marks every difference between the task and the folder.
func wholeConflict(content three[string], reason string) Result {
	return Result{
		Content:   appendMarked(nil, content[inTask], content[inFolder], lineEnding(content)),
		Conflicts: []string{reason},
	}
}
