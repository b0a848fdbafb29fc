package render

import (
	"fmt"
	"time"

	"github.com/runeward/runeward/client/api"
)

const (
	eraseLine = "\r\x1b[K"
	// plainProgressInterval keeps a log from filling up with progress.
	plainProgressInterval = 5 * time.Second
)

// Progress shows how far a copy or a pull has come, at once: as one redrawn line on a
// terminal, and elsewhere as a plain line now and then.
func (p *Printer) Progress(progress api.Progress, now time.Time) {
	text := fmt.Sprintf("runeward: copying %d files, %s", progress.Files, size(progress.Bytes))
	if progress.TotalFiles > 0 {
		text = fmt.Sprintf("runeward: copying %d of %d files, %s of %s",
			progress.Files, progress.TotalFiles, size(progress.Bytes), size(progress.TotalBytes))
	}
	if progress.Pulling {
		text = fmt.Sprintf("runeward: downloaded %s of %s, unpacked %d of %s",
			size(progress.Bytes), size(progress.TotalBytes), progress.Files, count(int(progress.TotalFiles), "layer"))
	}
	switch {
	case p.terminal:
		p.write([]byte(eraseLine + text))
		p.redrawn = true
	case now.Sub(p.progress) >= plainProgressInterval:
		p.write([]byte(text + "\n"))
		p.progress = now
	}
}

// busy redraws a line that says what goes on, and for how long. One that wrapped could not be erased.
func (p *Printer) busy(doing string, since time.Duration, columns int) {
	const frameTime = 100 * time.Millisecond
	since = max(since, 0)
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	text := fmt.Sprintf("%c %v · %s", frames[int(since/frameTime)%len(frames)], since.Truncate(time.Second), doing)
	p.pending.WriteString(eraseLine)
	p.paint(dim, oneLine(text, columns-1))
	p.write(p.pending.Bytes())
	p.pending.Reset()
	p.redrawn = true
}

func (p *Printer) eraseRedrawn() {
	if p.redrawn {
		p.redrawn = false
		p.write([]byte(eraseLine))
	}
}
