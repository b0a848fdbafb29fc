package render

import "github.com/runeward/runeward/client/api"

// Reveals adds a table of the directories that are revealed, or of added tools.
func (p *Printer) Reveals(reveals []api.Reveal, tools bool) {
	switch {
	case len(reveals) == 0 && tools:
		p.Line("no added tools")
	case len(reveals) == 0:
		p.Line("nothing is revealed")
	default:
		rows := [][]string{{"ID", "PATH", "SHOWN TO"}}
		for _, reveal := range reveals {
			rows = append(rows, []string{reveal.ID, name(reveal.Path), audience(reveal)})
		}
		p.table(rows)
	}
}

// RevealAdded adds what tasks see from now on.
func (p *Printer) RevealAdded(reveal api.Reveal) {
	p.Line("added %s · %s is shown, read-only, to %s", reveal.ID, name(reveal.Path), audience(reveal))
}

// RevealRemoved adds what they no longer see.
func (p *Printer) RevealRemoved(reveal api.Reveal) {
	p.Line("removed %s · %s is no longer shown to %s", reveal.ID, name(reveal.Path), audience(reveal))
}

func audience(reveal api.Reveal) string {
	if reveal.Folder == "" {
		return "all your tasks"
	}
	return "the tasks of " + name(reveal.Folder)
}

// Suggestions adds the directories that a new task's builds may need.
func (p *Printer) Suggestions(task api.Task, suggestions []api.Suggestion) {
	for _, suggestion := range suggestions {
		p.Line("%s refers to %s; to let tasks read it: runeward reveal add %s --folder %s",
			name(suggestion.Manifest), name(suggestion.Path), shellWord(suggestion.Path), shellWord(task.Folder))
	}
}
