package render

import (
	"fmt"
	"strings"

	"github.com/runeward/runeward/client/api"
)

// ListLimit is how many paths of one list a report shows, unless it is asked for all.
const ListLimit = 40

// symbolLimit is the same for the symbols of one file.
const symbolLimit = 12

// changes adds files, ignored paths and git lines. It shows up to maxSymbols of each file; 0 means all.
func (p *Printer) changes(task api.Task, changes *api.Changes, outlines []api.Outline, maxSymbols int) {
	if changes.Total() > 0 {
		p.styled(bold, "%s", headline(changes))
		outlineOf := make(map[string]api.Outline, len(outlines))
		for _, outline := range outlines {
			outlineOf[outline.Path] = outline
		}
		for _, effect := range changes.Effects {
			p.effect(effect)
			p.outline(outlineOf[effect.Path], maxSymbols)
		}
		p.more(changes.Total()-len(changes.Effects), task, "--all")
	}
	if changes.IgnoredCount > 0 {
		p.ignoredCount(changes)
		for _, effect := range changes.Ignored {
			p.styled(dim, "· %s", effectPath(effect))
		}
		p.more(changes.IgnoredCount-len(changes.Ignored), task, "--all")
	}
	p.repository(changes.Repository)
}

func headline(changes *api.Changes) string {
	text := fmt.Sprintf("%d file changes: +%d ~%d -%d", changes.Total(), changes.Created, changes.Modified, changes.Deleted)
	if changes.Moved > 0 {
		text += fmt.Sprintf(" »%d", changes.Moved)
	}
	return text
}

func (p *Printer) ignoredCount(changes *api.Changes) {
	p.Line("%d ignored by the workspace, staying in the copy unless you commit with --include-ignored", changes.IgnoredCount)
}

func (p *Printer) effect(effect api.Effect) {
	sign, look := mark(effect.Change)
	p.styled(look, "%s %s", sign, effectText(effect))
}

func mark(change api.Change) (sign string, look style) {
	switch change {
	case api.Created:
		return "+", green
	case api.Deleted:
		return "-", red
	case api.Moved:
		return "»", cyan
	default:
		return "~", yellow
	}
}

func effectText(effect api.Effect) string {
	text := effectPath(effect)
	switch {
	case effect.Change == api.Moved:
		return effectPath(api.Effect{Path: effect.From, Kind: effect.Kind}) + " → " + text
	case effect.Was != "":
		return fmt.Sprintf("%s (%s → %s)", text, effect.Was, effect.Kind)
	case effect.OldMode != "":
		return fmt.Sprintf("%s (mode %s → %s)", text, effect.OldMode, effect.Mode)
	case effect.Kind == api.Symlink:
		return text + " (symlink)"
	case effect.Kind == api.Special:
		return text + " (special file, stays in the copy)"
	}
	return text
}

func effectPath(effect api.Effect) string {
	if effect.Kind == api.Dir {
		return name(effect.Path) + "/"
	}
	return name(effect.Path)
}

func (p *Printer) outline(outline api.Outline, limit int) {
	shown, hidden := shorten(outline.Symbols, limit)
	for _, symbol := range shown {
		sign, look := mark(symbol.Change)
		p.styled(look, "    %s %s", sign, symbolText(symbol))
	}
	if hidden > 0 {
		p.styled(dim, "    … and %d more", hidden)
	}
	if outline.Skipped != "" {
		p.styled(dim, "    no outline: %s", outline.Skipped)
	}
}

func symbolText(symbol api.Symbol) string {
	return strings.TrimSuffix(symbol.Kind+" "+symbol.Name, " ")
}

// shorten cuts a list to limit; 0 means no limit.
func shorten[Item any](list []Item, limit int) (shown []Item, hidden int) {
	if limit == 0 || len(list) <= limit {
		return list, 0
	}
	return list[:limit], len(list) - limit
}

func (p *Printer) more(hidden int, task api.Task, flags string) {
	if hidden > 0 {
		p.Line("… and %d more; `runeward status %s %s` lists them", hidden, task.ID, flags)
	}
}
