package git

import (
	"runtime"
	"sync"
	"weak"

	"github.com/runeward/runeward/client/api"
)

// trackedKinds has the set of kinds of each workTree that was asked, for as long as that lives.
var trackedKinds sync.Map

// TracksKind reports whether the index of the folder's repository has a file
// of the same [api.FileKind] as path.
func (g *Ignorer) TracksKind(path string) (bool, error) {
	root, err := g.directoryAt(g.above)
	if err != nil || root.tree == nil {
		return false, err
	}
	kinds, err := root.tree.kinds()
	return kinds[api.FileKind(path)], err
}

func (t *workTree) kinds() (map[string]bool, error) {
	key := weak.Make(t)
	if known, found := trackedKinds.Load(key); found {
		return known.(map[string]bool), nil
	}
	paths, err := t.tracked()
	if err != nil {
		return nil, err
	}
	kinds := map[string]bool{}
	for _, path := range paths {
		kinds[api.FileKind(path)] = true
	}
	trackedKinds.Store(key, kinds)
	runtime.AddCleanup(t, trackedKinds.Delete, any(key))
	return kinds, nil
}
