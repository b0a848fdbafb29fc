package outline

import (
	"bytes"
	"slices"

	"github.com/runeward/runeward/client/api"
)

// Compare lists the innermost symbols that differ, in file order. Nil content
// means that the file is absent. What is new or deleted is one symbol, whatever
// it holds. Line endings and blank lines count only if nothing else differs.
func Compare(path string, before, after []byte) ([]api.Symbol, error) {
	if Knows(path) && bytes.Equal(before, after) {
		return nil, nil
	}
	var c comparison
	var err error
	if c.after, err = parse(path, after); err != nil {
		return nil, err
	}
	if c.before, err = parse(path, before); err != nil {
		return nil, err
	}
	if before != nil && after != nil {
		return c.differing(&c.before.root, &c.after.root), nil
	}

	present, change := c.after, api.Created
	if after == nil {
		present, change = c.before, api.Deleted
	}
	changes, _ := c.children(c.before.root.children, c.after.root.children)
	if len(changes) == 0 || len(bytes.Trim(present.ownText(&present.root), "{}"+space)) > 0 {
		changes = slices.Insert(changes, 0, present.root.as(change))
	}
	return changes, nil
}

type comparison struct{ before, after file }

func (s *symbol) as(change api.Change) api.Symbol {
	return api.Symbol{Change: change, Kind: s.kind, Name: s.name}
}

// differing describes a symbol whose two versions are known to differ.
func (c *comparison) differing(before, after *symbol) []api.Symbol {
	changes, reordered := c.children(before.children, after.children)
	if len(changes) == 0 || reordered || !bytes.Equal(c.before.ownText(before), c.after.ownText(after)) {
		changes = slices.Insert(changes, 0, after.as(api.Modified))
	}
	return changes
}

func (c *comparison) children(before, after []symbol) (changes []api.Symbol, reordered bool) {
	inBefore, inAfter := indexOf(before), indexOf(after)
	next := 0 // in before, the first symbol whose deletion has not been considered
	listDeleted := func(upTo int) {
		for ; next < len(before); next++ {
			s := &before[next]
			_, kept := inAfter[s.identity()]
			if kept && next >= upTo {
				return
			}
			if !kept && !s.ownerIsOnlyIn(inBefore, inAfter) {
				changes = append(changes, s.as(api.Deleted))
			}
		}
	}
	listDeleted(0)
	for i := range after {
		s := &after[i]
		was, existed := inBefore[s.identity()]
		if !existed {
			if !s.ownerIsOnlyIn(inAfter, inBefore) {
				changes = append(changes, s.as(api.Created))
			}
			continue
		}
		reordered = reordered || was < next
		if !c.same(&before[was], s) {
			changes = append(changes, c.differing(&before[was], s)...)
		}
		listDeleted(was + 1)
	}
	return changes, reordered
}

type identity struct{ kind, name string }

func (s *symbol) identity() identity { return identity{s.kind, s.name} }

func indexOf(symbols []symbol) map[identity]int {
	index := make(map[identity]int, len(symbols))
	for i := range symbols {
		index[symbols[i].identity()] = i
	}
	return index
}

// ownerIsOnlyIn reports whether the symbol comes or goes with its type.
func (s *symbol) ownerIsOnlyIn(one, other map[identity]int) bool {
	_, inOne := one[identity{KindType, s.owner}]
	_, inOther := other[identity{KindType, s.owner}]
	return inOne && !inOther
}

func (c *comparison) same(before, after *symbol) bool {
	a, b := c.before.code(before), c.after.code(after)
	return (bytes.Equal(a, b) || bytes.Equal(withoutCR(a), withoutCR(b))) &&
		bytes.Equal(c.before.closingComment(before), c.after.closingComment(after))
}

func withoutCR(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }

func (f *file) code(s *symbol) []byte { return bytes.TrimRight(f.text[s.start:s.codeEnd], space) }

// closingComment leaves out the comma, which comes and goes with a neighbour.
func (f *file) closingComment(s *symbol) []byte {
	return bytes.Trim(f.text[s.codeEnd:s.end], ",;"+space)
}

// ownText is a symbol's text outside its children, in a form that adding a
// child leaves alone. Indentation stays, since it can carry meaning.
func (f *file) ownText(s *symbol) []byte {
	var own []byte
	add := func(gap []byte) {
		for line := range bytes.Lines(gap) {
			switch bare := bytes.Trim(line, space); {
			case len(bare) == 0:
			case bare[0] == '}' || bare[0] == ')':
				own = append(own, bare...) // an empty body is closed on its first line
			default:
				own = append(append(own, '\n'), bytes.TrimRight(line, space)...)
			}
		}
	}
	from := s.start
	for i := range s.children {
		add(f.text[from:s.children[i].start])
		from = s.children[i].end
	}
	add(f.text[from:s.codeEnd])
	return append(own, f.closingComment(s)...)
}
