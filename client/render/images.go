package render

import (
	"fmt"

	"github.com/runeward/runeward/client/api"
)

// Images lists cached images, with whole digests for a Charter to pin.
func (p *Printer) Images(images []api.Image) {
	if len(images) == 0 {
		p.Line("no images")
		return
	}
	rows := [][]string{{"IMAGE", "TASKS", "PULLED", "DIGEST"}}
	for _, image := range images {
		rows = append(rows, []string{image.Reference, fmt.Sprint(image.Tasks), moment(image.Pulled), image.Digest})
	}
	p.table(rows)
}
