package merge

import (
	"bytes"
	"strings"

	"github.com/runeward/runeward/daemon/worker/lines"
)

const (
	taskMarker   = "<<<<<<< task"
	middleMarker = "======="
	folderMarker = ">>>>>>> folder"

	// Differences this close read better as one conflict.
	nearbyLines = 3
)

// HasMarkers reports whether content still holds a line that opens or closes
// one of this package's conflicts.
func HasMarkers(content []byte) bool {
	for line := range bytes.Lines(bytes.TrimPrefix(content, []byte(byteOrderMark))) {
		if line = bytes.TrimRight(line, "\r\n"); string(line) == taskMarker || string(line) == folderMarker {
			return true
		}
	}
	return false
}

// appendMarked appends what task and folder share, with markers around each difference.
func appendMarked(out []byte, task, folder, eol string) []byte {
	taskText, folderText := lines.Split(task), lines.Split(folder)
	done := 0
	for _, cluster := range lines.Cluster(lines.Diff(taskText, folderText), nearbyLines) {
		edit := lines.Cover(cluster)
		out = append(out, taskText.Slice(lines.Range{Start: done, End: edit.Old.Start})...)
		for _, part := range []string{taskMarker, taskText.Slice(edit.Old), middleMarker, folderText.Slice(edit.New), folderMarker} {
			out = append(out, part...)
			if part != "" && !strings.HasSuffix(part, "\n") {
				out = append(out, eol...)
			}
		}
		done = edit.Old.End
	}
	return append(out, taskText.Slice(lines.Range{Start: done, End: taskText.Len()})...)
}

// lineEnding returns the ending of most lines.
func lineEnding(content three[string]) string {
	crlf, all := 0, 0
	for _, s := range bothSides {
		crlf += strings.Count(content[s], "\r\n")
		all += strings.Count(content[s], "\n")
	}
	if 2*crlf > all {
		return "\r\n"
	}
	return "\n"
}
