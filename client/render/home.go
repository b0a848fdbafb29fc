package render

import "github.com/runeward/runeward/client/api"

// homeWrites adds the part of a report that tells of the task's home. It may be given nil.
func (p *Printer) homeWrites(task api.Task, home *api.HomeChanges) {
	if home != nil && home.Count > 0 {
		p.styled(bold, "home: %s, caught for review: `runeward home diff %s`", count(home.Count, "change"), task.ID)
		p.homeEffects(task, *home)
	}
}

// Home adds the changes in a task's home.
func (p *Printer) Home(home api.Home) {
	if home.Count == 0 {
		p.Line("no changes in the home")
		return
	}
	p.styled(bold, "%s in the task's home", count(home.Count, "change"))
	p.homeEffects(home.Task, home.HomeChanges)
	p.styled(dim, "next: `runeward home diff|apply|discard %s`, with paths or --all", home.Task.ID)
}

func (p *Printer) homeEffects(task api.Task, home api.HomeChanges) {
	for _, effect := range home.Effects {
		sign, look := mark(effect.Change)
		text := "~/" + effectText(effect.Effect)
		if effect.Startup {
			text += " (startup file)"
		}
		if effect.Held != "" {
			text += " (cannot be applied: " + effect.Held + ")"
		}
		p.styled(look, "%s %s", sign, text)
	}
	if hidden := home.Count - len(home.Effects); hidden > 0 {
		p.Line("… and %d more; `runeward home %s --all` lists them", hidden, task.ID)
	}
}

// HomeResult adds what `home VERB` did.
func (p *Printer) HomeResult(verb string, result api.HomeResult) {
	done := map[string][2]string{
		"apply": {"applied", "undo"}, "undo": {"undid"}, "discard": {"discarded", "restore"}, "restore": {"restored"},
	}[verb]
	if len(result.Paths) == 0 {
		p.Line("nothing to %s", verb)
	} else {
		p.Line("%s %s", done[0], count(len(result.Paths), "home change"))
	}
	shortList(p, result.Paths, "paths", func(path string) { p.Line("  ~/%s", name(path)) })
	shortList(p, result.Left, "that stay in the task", func(effect api.HomeEffect) {
		p.styled(yellow, "~/%s stays in the task: %s", effectPath(effect.Effect), effect.Held)
	})
	if len(result.Paths) > 0 && done[1] != "" {
		p.styled(dim, "`runeward home %s %s` takes this back", done[1], result.Task.ID)
	}
}
