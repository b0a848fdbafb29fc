package render

import (
	"fmt"
	"strings"

	"github.com/runeward/runeward/client/api"
)

func (p *Printer) repository(repository *api.Repository) {
	for _, line := range gitLines(repository) {
		p.Line("git: %s", line)
	}
}

func gitLines(repository *api.Repository) []string {
	if repository == nil {
		return nil
	}
	var lines, summary []string
	for _, ref := range repository.Refs {
		lines = append(lines, name(ref)+" moved")
	}
	if repository.Objects > 0 {
		summary = append(summary, fmt.Sprintf("%d new object files", repository.Objects))
	}
	if repository.Index {
		summary = append(summary, "index changed")
	}
	if len(summary) > 0 {
		lines = append(lines, strings.Join(summary, " · "))
	}
	for _, path := range repository.Held {
		lines = append(lines, name(path)+" · held in the copy, as it could make git run a program")
	}
	return lines
}
