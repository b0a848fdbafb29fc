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
	for _, broken := range repository.Broken {
		lines = append(lines, name(broken.Path)+" cannot be read or committed: "+broken.Reason)
	}
	for _, move := range repository.Moves {
		lines = append(lines, inRepository(move.In)+refMoveLine(move))
	}
	if repository.Objects > 0 {
		summary = append(summary, count(repository.Objects, "new object file"))
	}
	if repository.Index {
		summary = append(summary, "index changed")
	}
	if len(summary) > 0 {
		lines = append(lines, strings.Join(summary, " · "))
	}
	for _, staged := range repository.Staged {
		lines = append(lines, name(staged.Path)+" · "+staged.Reason)
	}
	if repository.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("… and %d more refs and staged paths", repository.Omitted))
	}
	for _, key := range repository.Config {
		lines = append(lines, inRepository(key.In)+configLine(key))
	}
	for _, hook := range repository.Hooks {
		lines = append(lines, "hook "+gitFileLine(hook))
	}
	for _, other := range repository.Other {
		lines = append(lines, gitFileLine(other))
	}
	return lines
}

func inRepository(path string) string {
	if path == "" {
		return ""
	}
	return name(path) + ": "
}

func refMoveLine(move api.RefMove) string {
	var parts []string
	switch ref := shortRef(move.Ref); {
	case move.Old == "":
		parts = []string{ref + " created at " + shortRef(move.New)}
	case move.New == "":
		parts = []string{ref + " deleted", "was " + shortRef(move.Old)}
	default:
		parts = []string{ref + " " + shortRef(move.Old) + " → " + shortRef(move.New)}
	}
	if move.FastForward {
		parts = append(parts, "fast-forward")
	}
	if move.Rewritten {
		parts = append(parts, "history rewritten")
	}
	if move.Commits > 0 {
		parts = append(parts, count(move.Commits, "commit"))
	}
	return strings.Join(parts, " · ")
}

// shortRef shortens an id or a branch. A branch that could pass for another kind of ref keeps its full name.
func shortRef(value string) string {
	const idLength = 7
	branch, isBranch := strings.CutPrefix(value, "refs/heads/")
	switch {
	case isBranch && branch != "HEAD" && !strings.HasPrefix(branch, "refs/"):
		return name(branch)
	case strings.HasPrefix(value, "refs/"):
		return name(value)
	}
	return value[:min(len(value), idLength)]
}

func configLine(key api.ConfigKey) string {
	if len(key.Values) == 0 {
		return "config " + name(key.Key) + " unset"
	}
	return "config " + name(key.Key) + " = " + name(strings.Join(key.Values, ", "))
}

func gitFileLine(effect api.Effect) string {
	path := name(effect.Path)
	if effect.Kind == api.Dir {
		path += "/"
	}
	return path + " " + string(effect.Change)
}
