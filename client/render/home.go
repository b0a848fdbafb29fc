package render

import "github.com/runeward/runeward/client/api"

// homeWrites adds the part of a report that tells of the task's home. It may be given nil.
func (p *Printer) homeWrites(task api.Task, home *api.HomeChanges) {
	if home != nil && home.Count > 0 {
		p.Line("%d in your home, caught for review: `runeward home %s`", home.Count, task.ID)
	}
}
