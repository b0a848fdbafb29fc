package merge

import (
	"cmp"
	"slices"

	"github.com/runeward/runeward/daemon/worker/lines"
)

// sidedEdit is an edit and the side that made it.
type sidedEdit struct {
	lines.Edit
	side side
}

// weave applies both sides' edits to a region, which merging by line would refuse to do.
func (l *level) weave(r region) ([]place, bool) {
	task, folder := r.edits[inTask][0], r.edits[inFolder][0]
	if task.Old == folder.Old {
		return l.weaveAtOneSpot(task.Old, three[lines.Range]{inTask: task.New, inFolder: folder.New})
	}
	var edits []sidedEdit
	for _, s := range bothSides {
		for _, edit := range r.edits[s] {
			edits = append(edits, sidedEdit{edit, s})
		}
	}
	slices.SortFunc(edits, func(a, b sidedEdit) int {
		return cmp.Or(a.Old.Start-b.Old.Start, a.Old.End-b.Old.End)
	})
	// The edits cover the region, so nothing of the base is left between them.
	var woven []place
	reaching, onlySymbols := edits[0], !l.lists[inBase].slice(edits[0].Old).has(line)
	for i, edit := range edits {
		if i > 0 && !l.compatible(reaching, onlySymbols, edit) {
			return nil, false
		}
		woven = append(woven, l.take(edit.side, edit.New)...)
		if edit.Old.End > reaching.Old.End {
			reaching, onlySymbols = edit, !l.lists[inBase].slice(edit.Old).has(line)
		}
	}
	return woven, true
}

// compatible reports whether edit b, which starts within a or at its end, can
// follow it. onlySymbols says that a removes no line.
func (l *level) compatible(a sidedEdit, onlySymbols bool, b sidedEdit) bool {
	base := l.lists[inBase]
	switch {
	case b.Old.Start == a.Old.End:
		above := base.slice(a.Old).endsWithLine() || l.lists[a.side].slice(a.New).endsWithLine()
		below := base.slice(b.Old).startsWithLine() || l.lists[b.side].slice(b.New).startsWithLine()
		return !above || !below
	case b.Old.Len() == 0:
		return onlySymbols
	}
	// What both remove must not have been replaced by either: that may be a rename.
	return a.New.Len()+b.New.Len() == 0 && (onlySymbols || !base.slice(b.Old).has(line))
}

// weaveAtOneSpot combines two additions. Each may come with the same change to
// the lines around it, as when both open up an empty pair of braces.
func (l *level) weaveAtOneSpot(old lines.Range, added three[lines.Range]) ([]place, bool) {
	whole := added[inFolder]
	task, folder := &added[inTask], &added[inFolder]
	same := func(i, j int) bool {
		return task.Len() > 0 && folder.Len() > 0 && l.tokens[inTask][i] == l.tokens[inFolder][j]
	}
	for same(task.Start, folder.Start) {
		task.Start, folder.Start = task.Start+1, folder.Start+1
	}
	for same(task.End-1, folder.End-1) {
		task.End, folder.End = task.End-1, folder.End-1
	}
	taskItems, folderItems := l.lists[inTask].slice(*task), l.lists[inFolder].slice(*folder)
	withLines := taskItems.has(line) || folderItems.has(line)
	switch {
	case old.Len() > 0 && (withLines || *folder == whole),
		taskItems.has(line) && !folderItems.has(symbol),
		folderItems.has(line) && !taskItems.has(symbol),
		taskItems.has(line) && folderItems.has(line):
		return nil, false
	}
	// New lines, such as imports, stay next to the lines that they continue.
	first, afterSymbol := l.first, l.lists[inFolder][folder.Start-1].class == symbol
	switch {
	case !afterSymbol && folderItems.startsWithLine(), afterSymbol && !taskItems.has(symbol):
		first = inFolder
	case !afterSymbol && taskItems.startsWithLine(), afterSymbol && !folderItems.has(symbol):
		first = inTask
	}
	second := inTask + inFolder - first
	return slices.Concat(
		l.take(inFolder, lines.Range{Start: whole.Start, End: folder.Start}),
		l.take(first, added[first]), l.take(second, added[second]),
		l.take(inFolder, lines.Range{Start: folder.End, End: whole.End}),
	), true
}

func (l list) startsWithLine() bool { return len(l) > 0 && l[0].class == line }

func (l list) endsWithLine() bool { return len(l) > 0 && l[len(l)-1].class == line }
