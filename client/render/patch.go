package render

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/runeward/runeward/client/api"
)

// pieceSize bounds the memory that a patch takes, however long its lines. Any header line fits.
const pieceSize = 64 << 10

const fileHeading = "diff --git "

// role is what a line of a git patch is.
type role int

const (
	fileStart role = iota
	fileHeader
	hunkStart
	unchangedLine
	addedLine
	deletedLine
)

// piece is a line of a patch with its newline, or part of a long one.
type piece struct {
	text       string
	role       role
	startsLine bool
}

// scanPatch hands each piece to visit, until that returns false.
func scanPatch(patch io.Reader, visit func(piece) bool) error {
	scanner := bufio.NewScanner(patch)
	scanner.Buffer(make([]byte, 2*pieceSize), 0)
	scanner.Split(splitPieces)
	current := piece{role: fileHeader, startsLine: true}
	for scanner.Scan() {
		if current.text = scanner.Text(); current.startsLine {
			current.role = roleOf(current.text, current.role)
		}
		if !visit(current) {
			break
		}
		current.startsLine = strings.HasSuffix(current.text, "\n")
	}
	return scanner.Err()
}

// splitPieces cuts after each newline, and in a long line between two characters.
func splitPieces(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.IndexByte(data, '\n') + 1
	switch {
	case end > 0:
	case len(data) > pieceSize:
		for end = pieceSize; end > pieceSize-utf8.UTFMax && !utf8.RuneStart(data[end]); {
			end--
		}
	case atEOF && len(data) > 0:
		end = len(data)
	default:
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// roleOf needs the previous line's role, since `--- x` is a header before a file's first hunk and a deletion in one.
func roleOf(line string, previous role) role {
	switch {
	case strings.HasPrefix(line, fileHeading):
		return fileStart
	case strings.HasPrefix(line, "@@ "):
		return hunkStart
	case previous == fileStart || previous == fileHeader:
		return fileHeader
	case line[0] == '+':
		return addedLine
	case line[0] == '-':
		return deletedLine
	}
	return unchangedLine
}

// Patch writes a patch as it reads it: exactly for a program, and for a terminal
// in colour and escaped, with tabs kept. It stops at a failed write; see [Printer.Err].
func (p *Printer) Patch(patch io.Reader) error {
	looks := [...]style{fileStart: bold, fileHeader: bold, hunkStart: cyan, unchangedLine: plain, addedLine: green, deletedLine: red}
	defer p.Flush()
	return scanPatch(patch, func(next piece) bool {
		if p.terminal {
			text, endsLine := strings.CutSuffix(next.text, "\n")
			p.paint(looks[next.role], escapeAroundTabs(text))
			if endsLine {
				p.pending.WriteByte('\n')
			}
		} else {
			p.pending.WriteString(next.text)
		}
		if p.pending.Len() >= pieceSize {
			p.Flush()
		}
		return p.err == nil
	})
}

func escapeAroundTabs(text string) string {
	parts := strings.Split(text, "\t")
	for i, part := range parts {
		parts[i] = Escape(part)
	}
	return strings.Join(parts, "\t")
}

// Omitted adds the changes that a patch lacks.
func (p *Printer) Omitted(effects []api.Effect) {
	shortList(p, effects, "that are not in the patch", func(effect api.Effect) {
		sign, _ := mark(effect.Change)
		p.Notice("not in the patch: %s %s", sign, effectText(effect))
	})
}
