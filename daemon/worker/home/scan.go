package home

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

const (
	maxDepth = 64
	maxPath  = 2048
	// neverFold lists each file of a new directory.
	neverFold = maxChanges
)

// change is a path at which the task's home differs from its ancestor.
type change struct {
	path string
	node *tree.Node // nil if deleted; a directory stands for all in it
	was  ancestor
}

// scanner finds changes. It does not enter caches, and leaves a new directory
// as soon as it has enough to call that one change.
type scanner struct {
	*layer
	selected  selection
	foldAbove int
	transient map[string]bool
	// known has the directories that hold an ancestor or a place of note, and so never fold.
	known map[string]bool
	seen  map[string]bool
	found []change
}

// scan returns the selected changes in order of path. Each selected path must have one.
func (l *layer) scan(request Request, foldAbove int) ([]change, error) {
	selected, err := l.selectPaths(request)
	if err != nil {
		return nil, err
	}
	changes, err := l.changesAt(selected, foldAbove)
	if err != nil {
		return nil, err
	}
	for _, at := range selected {
		if !slices.ContainsFunc(changes, func(c change) bool { return tree.Within(c.path, at) }) {
			return nil, api.Errorf(api.KindRequest, "the task has no change at ~/%s", at).WithFix("`runeward home` lists those that it has")
		}
	}
	return changes, nil
}

func (l *layer) changesAt(selected selection, foldAbove int) ([]change, error) {
	s := &scanner{layer: l, selected: selected, foldAbove: foldAbove, transient: map[string]bool{}, known: map[string]bool{}, seen: map[string]bool{}}
	transient, ancestors := append(strings.Fields(transientPaths), l.Caches...), slices.Collect(maps.Keys(l.Ancestors))
	for _, at := range transient {
		s.transient[at] = true
	}
	for _, at := range slices.Concat(transient, ancestors, strings.Fields(startupPaths)) {
		for dir := path.Dir(at); !s.known[dir]; dir = path.Dir(dir) {
			s.known[dir] = true
		}
	}
	top, err := l.top()
	if err == nil {
		err = s.walk(tree.Top, top, maxChanges)
	}
	if err != nil {
		return nil, err
	}
	if len(s.found) > maxChanges {
		return nil, api.Errorf(api.KindRequest, "the task's home has more than %d changes", maxChanges).WithFix("name fewer paths, or discard some")
	}
	for _, at := range ancestors {
		if was := l.Ancestors[at]; !s.seen[at] && was.Given.exists() && selected.covers(at) && !s.isTransient(at) {
			s.found = append(s.found, change{path: at, was: was})
		}
	}
	slices.SortFunc(s.found, func(a, b change) int { return strings.Compare(a.path, b.path) })
	return s.found, nil
}

func (s *scanner) isTransient(at string) bool {
	return at != tree.Top && (s.transient[at] || s.isTransient(path.Dir(at)))
}

// walk stops once more than enough changes have been found in all.
func (s *scanner) walk(dir string, node *tree.Node, enough int) error {
	names, err := node.Names()
	for _, name := range names {
		at := tree.Join(dir, name)
		if err != nil || len(s.found) > enough {
			break
		}
		if s.transient[at] || hasTransientName(at) || !s.selected.reaches(at) {
			continue
		}
		var child *tree.Node
		if child, err = node.Child(name); child != nil {
			s.seen[at] = true
			err = s.visit(change{at, child, s.Ancestors[at]}, enough)
		}
	}
	return err
}

func (s *scanner) visit(c change, enough int) error {
	if !c.node.IsDir() || c.was.Given.exists() || tooDeep(c.path) {
		same, err := s.unchanged(c)
		if !same && s.selected.covers(c.path) {
			s.found = append(s.found, c)
		}
		return err
	}
	start := len(s.found)
	if s.known[c.path] || !s.selected.covers(c.path) || s.foldAbove == neverFold {
		return s.walk(c.path, c.node, enough)
	}
	// The outermost new directory is the one that folds.
	foldAbove := s.foldAbove
	s.foldAbove = neverFold
	err := s.walk(c.path, c.node, start+foldAbove)
	if s.foldAbove = foldAbove; len(s.found) > start+foldAbove {
		s.found = append(s.found[:start], c)
	}
	return err
}

func tooDeep(at string) bool { return len(at) > maxPath || strings.Count(at, "/") >= maxDepth }

// unchanged compares what is at a path with its ancestor. Sockets, pipes and
// fixtures count as nothing. So does a seeded file's mode, which is not the real one.
func (l *layer) unchanged(c change) (bool, error) {
	given, node := c.was.Given, c.node
	if node == nil || node.IsSpecial() || !given.exists() {
		return !given.exists() && (node == nil || node.IsSpecial() || l.isFixture(c)), nil
	}
	if stampOf(&node.Stat) == c.was.Stamp {
		return true, nil
	}
	if node.Stat.Size != given.Size || node.Stat.Mode != given.Mode && (!c.was.seeded() || !node.IsFile() || given.isLink()) {
		return false, nil
	}
	sum, err := sumNode(node)
	if tree.Vanished(err) {
		return false, nil // a command is at work
	}
	return sum == given.Sum, err
}

func (l *layer) isFixture(c change) bool {
	made := l.Fixtures[c.path]
	if len(made) == 0 || !c.node.IsSymlink() {
		return c.node.IsFile() && c.node.Stat.Size == 0 && slices.Contains(made, "")
	}
	target, err := c.node.Readlink()
	return err == nil && slices.Contains(made, target)
}

// isPending reports whether the task has changed a path, or put something in its way.
func (l *layer) isPending(top *tree.Node, at string) (bool, error) {
	node := top
	for _, name := range tree.Split(at) {
		if node != nil && !node.IsDir() {
			return true, nil
		}
		var err error
		if node, err = node.Child(name); err != nil {
			return true, err
		}
	}
	same, err := l.unchanged(change{at, node, l.Ancestors[at]})
	return !same, err
}

// contentOf opens a file's bytes or a link's target.
func contentOf(node *tree.Node) (content io.ReaderAt, done func(), err error) {
	if node.IsSymlink() {
		target, err := node.Readlink()
		return strings.NewReader(target), func() {}, err
	}
	file, err := node.Open()
	return file, func() { _ = file.Close() }, err
}

func sumNode(node *tree.Node) (string, error) {
	content, done, err := contentOf(node)
	if err != nil {
		return "", err
	}
	defer done()
	hash := sha256.New()
	_, err = io.Copy(hash, io.NewSectionReader(content, 0, node.Stat.Size))
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
