package repo

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/runeward/runeward/daemon/worker/tree"
)

// maxAnchored bounds the ids that are taken from files which land as they are.
const maxAnchored = 100_000

var hexWord = regexp.MustCompile(`\b[0-9a-f]{40,64}\b`)

// addAnchors notes the files of an unfinished operation or of another worktree.
// They land as they are, so the objects that they name must land too.
func (r *repository) addAnchors(name string, pair tree.Pair) {
	if !strings.HasSuffix(name, head) && !strings.HasPrefix(name, "worktrees/") && !strings.Contains(name, "rebase-") && !strings.Contains(name, "sequencer") {
		return
	}
	// What cannot be listed here cannot land either.
	_ = walk(pair.Path, pair.New, func(at string, node *tree.Node) error {
		if node.IsFile() {
			r.anchors = append(r.anchors, tree.Pair{Path: at, New: node})
		}
		return nil
	})
}

// anchoredObjects returns the objects that the anchors name and the task has.
func (r *repository) anchoredObjects(task gitDir) ([]string, error) {
	var ids, worktrees []string
	for _, anchor := range r.anchors {
		text, _ := readText(anchor.New, maxConfigSize) // a larger file is no list of commits
		ids = append(ids, hexWord.FindAllString(text, maxAnchored-len(ids))...)
		if names := tree.Split(anchor.Path[len(r.Common)+1:]); len(names) > 2 && names[0] == "worktrees" {
			worktrees = append(worktrees, "worktrees/"+names[1])
		}
	}
	slices.Sort(worktrees)
	for _, dir := range slices.Compact(worktrees) {
		needed, err := r.neededBy(dir, task)
		if err != nil {
			return nil, err
		}
		ids = append(ids, needed...)
	}
	return task.existing(slices.DeleteFunc(ids, func(id string) bool { return !isID(id) }))
}

// neededBy returns a worktree's commit and what it has staged.
func (r *repository) neededBy(worktree string, task gitDir) (ids []string, err error) {
	g, err := task.shop.snapshot(r.top.New, location{r.Common, worktree})
	if err != nil {
		return nil, err
	}
	g = g.reading(task.stores...)
	refs, _, err := g.readRefs()
	if err != nil {
		return nil, err
	}
	commit := checkoutOf(refs).commit
	committed, errTree := g.readTree(commit)
	index, err := g.readIndex()
	for _, change := range difference(committed, index) {
		for _, entry := range entriesOf(change.New) {
			ids = append(ids, entry.id)
		}
	}
	return append(ids, commit), errors.Join(errTree, err)
}
