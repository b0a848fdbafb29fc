package merge

import "strings"

// draft is a merge by symbol in which one side wins every conflict.
type draft struct {
	*source
	winner side
	first  side // whose additions come first, where both add at one spot

	text         string
	conflicts    conflicts
	symbolsClash bool // some conflict is about a symbol, not just lines between symbols
}

func (src *source) draft(winner, first side) *draft {
	d := &draft{source: src, winner: winner, first: first}
	d.text, _ = d.mergeSymbol(src.files)
	return d
}

func (d *draft) clash(it *item) {
	d.symbolsClash = true
	d.conflicts.add(it.label)
}

// mergeSymbol combines the versions of a symbol, of which absent ones are nil.
func (d *draft) mergeSymbol(versions three[*item]) (text string, present bool) {
	var texts three[string]
	var some *item
	nested := false
	for s, it := range versions {
		if it != nil {
			texts[s], some = it.text, it
			nested = nested || len(it.children) > 0
		}
	}
	text, ok := agreed(texts)
	switch {
	case ok:
	case some.label == "", nested && versions[inBase] != nil && versions[inTask] != nil && versions[inFolder] != nil:
		text = d.mergeInside(versions)
	default:
		d.clash(some)
		text = texts[d.winner]
	}
	return text, text != ""
}

// mergeInside orders the items within a symbol, merges each, and joins them.
func (d *draft) mergeInside(parents three[*item]) string {
	l := d.newLevel(parents)
	var merged strings.Builder
	joiner := newJoiner(d.syntax, l.lists)
	var previous place // the opening, in every version
	for _, at := range l.onceEach(l.arrange())[1:] {
		it := at.itemIn(l.lists)
		text := it.text
		if it.class == symbol {
			var present bool
			if text, present = d.mergeSymbol(at.versionsIn(l.lists)); !present {
				continue
			}
		}
		merged.WriteString(joiner.between(previous, at))
		merged.WriteString(text)
		previous = at
	}
	return merged.String()
}
