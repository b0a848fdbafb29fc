package merge

import (
	"fmt"

	"github.com/runeward/runeward/daemon/worker/lines"
)

// byLines merges as git does: edits that overlap or touch conflict, unless they agree.
func byLines(content three[string]) Result {
	var texts three[lines.Text]
	for s := range content {
		texts[s] = lines.Split(content[s])
	}
	var edits three[[]lines.Edit]
	for _, s := range bothSides {
		edits[s] = lines.Diff(texts[inBase], texts[s])
	}
	merged, eol := []byte{}, lineEnding(content)
	var found conflicts
	for r := range regions(texts[inBase].Len(), edits) {
		var parts three[string]
		for s := range parts {
			parts[s] = texts[s].Slice(r.at[s])
		}
		if part, ok := agreed(parts); ok {
			merged = append(merged, part...)
			continue
		}
		found.add(nameLines(r.at[inFolder]))
		merged = appendMarked(merged, parts[inTask], parts[inFolder], eol)
	}
	return Result{Content: merged, Conflicts: found.list()}
}

func nameLines(r lines.Range) string {
	if r.Len() <= 1 {
		return fmt.Sprintf("line %d", max(r.End, 1))
	}
	return fmt.Sprintf("lines %d-%d", r.Start+1, r.End)
}
