package merge

import (
	"slices"
	"strings"

	"github.com/runeward/runeward/daemon/worker/lines"
)

const nowhere = -1

// place is an item's index in each version of a list, or nowhere.
type place three[int]

func (p place) versionsIn(lists three[list]) (versions three[*item]) {
	for s, index := range p {
		if index != nowhere {
			versions[s] = &lists[s][index]
		}
	}
	return versions
}

func (p place) itemIn(lists three[list]) *item {
	if p[inFolder] != nowhere {
		return &lists[inFolder][p[inFolder]]
	}
	return &lists[inTask][p[inTask]]
}

// tokens stands for a list in a diff: lines by their text, and symbols by their keys.
type tokens []string

func (t tokens) Len() int        { return len(t) }
func (t tokens) At(i int) string { return t[i] }

// level is the three versions of one symbol's inside. It decides which items the
// merged symbol has, and in what order.
type level struct {
	*draft
	parent *item
	lists  three[list]
	tokens three[tokens]
	edits  three[[]lines.Edit]
	places three[[]place]
}

func (d *draft) newLevel(parents three[*item]) *level {
	l := &level{draft: d, parent: parents[inFolder]}
	symbols := map[string]place{}
	for s := range parents {
		l.lists[s] = d.list(parents[s])
		for i, it := range l.lists[s] {
			if it.class == symbol {
				at, seen := symbols[it.key]
				if !seen {
					at = place{nowhere, nowhere, nowhere}
				}
				at[s] = i
				symbols[it.key] = at
			}
		}
	}
	for s := range l.lists {
		for i, it := range l.lists[s] {
			at, token := place{nowhere, nowhere, nowhere}, string(rune('0'+it.class))+it.text
			if at[s] = i; it.class == symbol {
				at, token = symbols[it.key], "="+it.key
				// An edit must show as one, or the other side's deletion would pass unopposed.
				if at[inBase] != nowhere && slices.Contains(at[:], nowhere) && l.lists[inBase][at[inBase]].text != it.text {
					token = "~" + it.key
				}
			}
			l.places[s], l.tokens[s] = append(l.places[s], at), append(l.tokens[s], token)
		}
	}
	for _, s := range bothSides {
		l.edits[s] = lines.Diff(l.tokens[inBase], l.tokens[s])
		l.eachKept(s, func(old, now int) { l.places[inBase][old][s] = now })
	}
	for _, s := range bothSides {
		l.eachKept(s, func(old, now int) { l.places[s][now] = l.places[inBase][old] })
	}
	return l
}

// eachKept visits the base's items that lie outside a side's edits.
func (l *level) eachKept(s side, visit func(old, now int)) {
	old, now := 0, 0
	for _, edit := range l.edits[s] {
		for ; old < edit.Old.Start; old, now = old+1, now+1 {
			visit(old, now)
		}
		old, now = edit.Old.End, edit.New.End
	}
	for ; old < len(l.lists[inBase]); old, now = old+1, now+1 {
		visit(old, now)
	}
}

func (l *level) take(s side, r lines.Range) []place { return l.places[s][r.Start:r.End] }

// arrange lists the merged items, from the opening to the closing.
func (l *level) arrange() []place {
	var own three[string]
	for s := range own {
		own[s] = l.lists[s].ownText()
	}
	// A symbol's own lines are one thing, however far apart. The top level's are not.
	_, ownAgrees := agreed(own)
	contested := !ownAgrees && l.parent.label != ""
	if contested {
		l.clash(l.parent)
	}
	var merged []place
	for r := range regions(len(l.lists[inBase]), l.edits) {
		task, folder := r.at[inTask], r.at[inFolder]
		switch {
		case contested && l.lists[inTask].slice(task).ownText() != l.lists[inFolder].slice(folder).ownText():
			merged = append(merged, l.take(l.winner, r.at[l.winner])...)
		case len(r.edits[inFolder]) == 0:
			merged = append(merged, l.take(inTask, task)...)
		case len(r.edits[inTask]) == 0, slices.Equal(l.tokens[inTask][task.Start:task.End], l.tokens[inFolder][folder.Start:folder.End]):
			merged = append(merged, l.take(inFolder, folder)...)
		default:
			woven, ok := l.weave(r)
			if !ok {
				l.report(r)
				woven = l.take(l.winner, r.at[l.winner])
			}
			merged = append(merged, woven...)
		}
	}
	return merged
}

// onceEach leaves each symbol one place. Where moves have doubled one, or have
// carried it into a conflict that its side lost, the winner's order prevails.
func (l *level) onceEach(merged []place) []place {
	var unique []place
	placed := map[place]bool{}
	for _, at := range merged {
		switch it := at.itemIn(l.lists); {
		case it.class != symbol || !placed[at]:
			unique, placed[at] = append(unique, at), true
		case at[inBase] != nowhere:
			l.clash(it)
			return l.places[l.winner]
		}
	}
	for i, at := range l.places[l.winner] {
		it := l.lists[l.winner][i]
		deleted := at[inBase] != nowhere && slices.Contains(at[:], nowhere) && l.lists[inBase][at[inBase]].text == it.text
		if it.class == symbol && !placed[at] && !deleted {
			return l.places[l.winner]
		}
	}
	return unique
}

// report names a region that cannot be woven.
func (l *level) report(r region) {
	named := false
	for _, at := range l.take(inBase, r.at[inBase]) {
		versions := at.versionsIn(l.lists)
		untouched := func(it *item) bool { return it != nil && it.text == versions[inBase].text }
		if it := versions[inBase]; it.class == symbol && slices.Contains(at[:], nowhere) && !slices.ContainsFunc(versions[inTask:], untouched) {
			l.clash(it)
			named = true
		}
	}
	switch {
	case named:
	case l.parent.label != "":
		l.conflicts.add(l.parent.label)
	case l.conflicts.full():
		l.conflicts.more++ // counting lines for each of them would take quadratic time
	default:
		items, at := l.lists[inFolder], r.at[inFolder]
		lineOf := func(offset int) int { return strings.Count(l.parent.text[:offset], "\n") }
		last := items[at.End-1]
		l.conflicts.add(nameLines(lines.Range{Start: lineOf(items[at.Start].offset), End: lineOf(last.offset+len(last.text)) + 1}))
	}
}
