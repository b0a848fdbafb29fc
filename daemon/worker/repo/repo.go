// Package repo reviews, lands and carries what a task did to git directories,
// by meaning: ref values, index entries, config keys and objects.
//
// Invariants:
//   - Git only ever sees directories that this package built in the scratch
//     directory, with a config of its own, and runs confined.
//   - An object of the copy counts for nothing until index-pack has derived its
//     name from its content.
//   - Refs, index and config are written from the values that were reviewed, and
//     never copied, so what a file hides from git does not land.
//   - Remote-tracking refs and their logs never land.
//   - Nothing here writes a real file. A [Landing] says what to replace, and
//     what must still be there.
package repo

import (
	"os"
	"path/filepath"
	"sync"

	"github.com/runeward/runeward/daemon/worker/tree"
)

// Place says where a folder and its git directory lie. The top of the trees is
// the folder, or for a linked worktree or a submodule an ancestor of both.
type Place struct {
	Top      *os.File // the real top; nil if it is gone
	TopPath  string
	WorkTree string // the folder, relative to the top
	GitDir   string // the folder's own git directory, relative to the top
}

// real returns the real top, or nil.
func (p Place) real() (*tree.Node, error) {
	if p.Top == nil {
		return nil, nil
	}
	return tree.Stack(tree.FolderRoot(p.Top))
}

// shown makes a path relative to the folder.
func (p Place) shown(path string) string {
	if relative, err := filepath.Rel(p.WorkTree, path); err == nil {
		return relative
	}
	return path
}

// Engine serves one worker, and may be used concurrently.
type Engine struct {
	scratch string

	mu         sync.Mutex
	remembered map[stamp]*memory
}

// NewEngine returns an engine that works in scratchPath, a private directory on
// the layer store's mount. It clears what an earlier one left there.
func NewEngine(scratchPath string) *Engine {
	sweepWorkshops(scratchPath)
	return &Engine{scratch: scratchPath, remembered: map[stamp]*memory{}}
}

// Review reads the changes to git directories, which come parents first. A git
// directory that cannot be read is no error, but a part of the delta.
func (e *Engine) Review(place Place, top tree.Pair, changed []tree.Pair) (*Delta, error) {
	d := &Delta{engine: e, place: place, top: top}
	repositories, err := d.sort(changed)
	if err != nil {
		return nil, err
	}
	for _, r := range repositories {
		if r.analysis = e.recall(r); r.broken != "" || !r.edit.empty() || len(r.anchors) > 0 {
			d.repositories = append(d.repositories, r)
		} else if len(r.fetched) > 0 {
			d.onlyFetched = append(d.onlyFetched, r)
		}
	}
	for _, r := range d.repositories {
		r.mismatches = r.findMismatches()
	}
	return d, nil
}
