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

// Progress shows how far a copy has come, at once: as one redrawn line on a
// terminal, and elsewhere as a plain line now and then.
func (p *Printer) Progress(progress api.Progress, now time.Time) {
	text := fmt.Sprintf("runeward: copying %d files, %s", progress.Files, size(progress.Bytes))
	if progress.TotalFiles > 0 {
		text = fmt.Sprintf("runeward: copying %d of %d files, %s of %s",
			progress.Files, progress.TotalFiles, size(progress.Bytes), size(progress.TotalBytes))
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
