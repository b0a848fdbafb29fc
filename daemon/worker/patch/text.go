package patch

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/runeward/runeward/daemon/worker/lines"
)

const (
	contextLines   = 3
	maxHeadingSize = 80
)

func (c change) writeText(out *bufio.Writer, beforeContent, afterContent string) error {
	if err := c.writeIndex(out, shortID); err != nil {
		return err
	}
	fmt.Fprintf(out, "--- %s\n+++ %s\n", terminated(c.before.label("a/")), terminated(c.after.label("b/")))
	before, after := lines.Split(beforeContent), lines.Split(afterContent)
	heading, searched := "", 0
	for _, edits := range lines.Cluster(lines.Diff(before, after), 2*contextLines) {
		hunk := lines.Cover(edits)
		above, below := min(contextLines, hunk.Old.Start), min(contextLines, before.Len()-hunk.Old.End)
		hunk.Old = lines.Range{Start: hunk.Old.Start - above, End: hunk.Old.End + below}
		hunk.New = lines.Range{Start: hunk.New.Start - above, End: hunk.New.End + below}
		for ; searched < hunk.Old.Start; searched++ {
			if line := before.At(searched); isHeading(line) {
				heading = line
			}
		}
		fmt.Fprintf(out, "@@ -%s +%s @@%s\n", position(hunk.Old), position(hunk.New), caption(heading))
		done := hunk.Old.Start
		for _, edit := range edits {
			writeLines(out, ' ', before, lines.Range{Start: done, End: edit.Old.Start})
			writeLines(out, '-', before, edit.Old)
			writeLines(out, '+', after, edit.New)
			done = edit.Old.End
		}
		writeLines(out, ' ', before, lines.Range{Start: done, End: hunk.Old.End})
	}
	return nil
}

func writeLines(out *bufio.Writer, sign byte, text lines.Text, r lines.Range) {
	for line := range strings.Lines(text.Slice(r)) {
		_ = out.WriteByte(sign)
		_, _ = out.WriteString(line)
		if !strings.HasSuffix(line, "\n") {
			_, _ = out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}

func position(r lines.Range) string {
	switch r.Len() {
	case 0:
		return fmt.Sprintf("%d,0", r.Start)
	case 1:
		return strconv.Itoa(r.End)
	}
	return fmt.Sprintf("%d,%d", r.Start+1, r.Len())
}

// isHeading guesses that a line which starts with an identifier opens a definition.
func isHeading(line string) bool {
	c := line[0]
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c == '$'
}

// caption is what follows a hunk's position.
func caption(heading string) string {
	end := min(len(heading), maxHeadingSize)
	for end < len(heading) && !utf8.RuneStart(heading[end]) {
		end--
	}
	return strings.TrimRight(" "+heading[:end], " \t\r\n")
}
