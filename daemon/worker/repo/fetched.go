package repo

import (
	"maps"
	"slices"
	"strings"
)

func isRemote(ref string) bool { return strings.HasPrefix(ref, "refs/remotes/") }

// takeFetched removes the moves of remote-tracking refs, and returns them.
//
// Nothing tells a fetch from a forgery, and git believes these refs and their
// logs: `git pull --rebase` drops a commit that they claim the remote has had.
func takeFetched(refs moves) moves {
	fetched := moves{}
	for ref, change := range refs {
		if isRemote(ref) {
			fetched[ref] = change
			delete(refs, ref)
		}
	}
	return fetched
}

// admitWithFetched packs the task's objects, and returns the remote-tracking
// refs that stay in the copy. They give way to any obstacle, as a fetch restores them.
func (c *carrier) admitWithFetched(g gitDir, refs values) (store string, fetched moves, err error) {
	fetched = maps.Clone(c.fetched)
	maps.DeleteFunc(fetched, func(ref string, change move) bool { return refs[ref] != change.Old })
	if len(fetched) > 0 && len(clashes(refs, fetched)) == 0 {
		if store, err := c.admitTo(g, slices.Concat(c.roots, edit{Refs: fetched}.ids()), refs, c.top.Old); err == nil {
			return store, fetched, nil
		}
	}
	store, err = c.admitTo(g, c.roots, refs, c.top.Old)
	return store, nil, err
}
