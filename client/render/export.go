package render

import "github.com/runeward/runeward/client/api"

// Export adds where a workspace has gone.
func (p *Printer) Export(export api.Export) {
	p.Line("exported %s of task %s to %s", count(export.Files, "file"), export.Task.ID, name(export.Destination))
}

// ExportGaps adds each way in which an export is less than it seems.
func (p *Printer) ExportGaps(export api.Export) {
	if export.Masked != "" {
		p.styled(yellow, "runeward: exported with placeholders, not your secrets: %s", export.Masked)
	}
	if export.Withheld != "" {
		p.styled(yellow, "runeward: exported empty, as the sandbox saw them: %s", export.Withheld)
	}
	for _, skipped := range export.Skipped {
		p.Notice("left out %s: %s", name(skipped.Path), skipped.Reason)
	}
}
