package hostview

import (
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/git"
)

// CallCheckRoots takes a [Rooted], and fails unless its folder lies within the roots.
const CallCheckRoots = "check-roots"

// Rooted is a folder that is to be copied or written, and the directories of which one must hold it.
type Rooted struct {
	Folder string
	Roots  []string
}

func handleCheckRoots(_ *wire.Conn, request Rooted) (any, error) {
	c := newCaller(Request{})
	roots, folder := c.realPaths(request.Roots), c.locate(request.Folder).path
	// The answer is the same whether or not the folder exists.
	if !withinAny(folder, roots) {
		return nil, api.Errorf(api.KindPermission, "%q is not within %s", request.Folder, api.RootsEnv).
			WithFix("name a folder beneath one of those roots, or add its parent to them")
	}
	// A linked worktree is copied together with its repository.
	if repository := git.Discover(folder); repository != nil && repository.WorkTree == folder && !withinAny(c.locate(repository.CommonDir).path, roots) {
		return nil, api.Errorf(api.KindPermission, "the repository of %q is not within %s", request.Folder, api.RootsEnv).
			WithFix("add the main worktree to those roots, or name a clone")
	}
	return nil, nil
}
