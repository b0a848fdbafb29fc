package files

import (
	"cmp"
	"os"
	"path"
	"slices"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/repo"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// change is one path in which a copy differs from its base.
type change struct {
	tree.Pair
	ignored bool // stands for all beneath it
	stays   bool // in the copy, at a commit
	swept   bool // ignored, yet a commit removes it with a deleted directory
	inGit   bool // in a git directory that goes with a deleted directory

	moved  bool    // it is one end of a move, or lies beneath one
	source *change // what a moved entry was; only the new end has one
	inMove bool    // a directory above it has moved
}

// counts reports whether a commit writes the change, and a review shows it.
func (c *change) counts() bool { return !c.stays && !c.inGit }

// ignoreRule reports whether a path is ignored.
type ignoreRule func(path string, isDir bool) (bool, error)

func ignoreNothing(string, bool) (bool, error) { return false, nil }

// review is a copy, open beside its real folder.
type review struct {
	*worker
	site
	*openCopy
	daemon *wire.Conn
	opened time.Time

	top     *os.File // the real one; nil if it is gone, or if there is no folder
	gone    error
	ignorer *git.Ignorer // nil without top
	ignored ignoreRule
	closers []func()

	changes  []*change   // outside git directories, parents first
	gitPairs []tree.Pair // in them
	delta    *repo.Delta
	drafts   drafts
}

func (w *worker) openReview(daemon *wire.Conn, folder Folder, of Copy) (*review, error) {
	layers, err := w.openCopy(daemon, of)
	if err != nil {
		return nil, err
	}
	r := &review{worker: w, site: site{folder, of.Span}, openCopy: layers, daemon: daemon, opened: time.Now(), ignored: ignoreNothing}
	r.atClose(layers.close)
	var dir *os.File
	if dir, r.gone = openFolder(folder.Path); r.gone == nil {
		r.atClose(func() { _ = dir.Close() })
		if r.top = dir; r.Top != "" {
			r.top, r.gone = r.open()
			r.atClose(func() { _ = r.top.Close() })
		}
	}
	switch {
	case r.gone == nil:
		r.ignorer = git.NewIgnorer(dir, folder.Path)
		r.ignored = r.inFolder(r.ignorer.Ignored)
		r.atClose(r.ignorer.Close)
	case folder.Path != "":
		r.ignored = rulesOfBase(layers.Old)
	}
	return r, nil
}

func (r *review) atClose(release func()) { r.closers = append(r.closers, release) }

func (r *review) close() {
	for _, release := range slices.Backward(r.closers) {
		release()
	}
}

// examine opens a review and lists the selected changes.
func (w *worker) examine(daemon *wire.Conn, folder Folder, of Copy, selection api.Selection) (*review, error) {
	r, err := w.openReview(daemon, folder, of)
	if err != nil {
		return nil, err
	}
	lister := &lister{review: r, skips: r.ignored}
	if selection.IncludeIgnored {
		lister.skips = ignoreNothing
	}
	if err = r.New.Preload(func(at string) (bool, error) { return lister.skips(at, true) }); err == nil {
		err = lister.visit(r.Pair, false)
	}
	if err == nil && len(selection.Paths) > 0 {
		err = r.narrow(selection.Paths)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

type lister struct {
	*review
	skips ignoreRule
}

func (l *lister) visit(pair tree.Pair, inDeleted bool) error {
	same, err := pair.Same()
	if err != nil || same && !pair.New.IsDir() {
		return err
	}
	inGit := git.Classify(pair.Path) != git.Outside
	if !inGit && pair.Path != tree.Top {
		if ignored, err := l.skips.holdsFor(pair); err != nil {
			return err
		} else if ignored {
			return l.visitIgnored(pair, same, inDeleted)
		}
	}
	switch {
	case same:
	case inGit && !inDeleted:
		l.gitPairs = append(l.gitPairs, pair)
	case pair.New.IsSpecial():
		l.changes = append(l.changes, &change{Pair: pair, stays: true})
		return nil // what it replaced stays in the folder
	default:
		l.changes = append(l.changes, &change{Pair: pair, inGit: inGit})
		inDeleted = inDeleted || pair.Old.IsDir() && !pair.New.IsDir()
	}
	return pair.Each(func(inner tree.Pair) error { return l.visit(inner, inDeleted) })
}

func keepsDir(pair tree.Pair) bool { return pair.Old.IsDir() && pair.New.IsDir() }

// holdsFor is true of a change of type only if both types are ignored.
func (ignored ignoreRule) holdsFor(pair tree.Pair) (bool, error) {
	for _, side := range []*tree.Node{pair.Old, pair.New} {
		if side == nil {
			continue
		}
		if holds, err := ignored(pair.Path, side.IsDir()); !holds {
			return false, err
		}
	}
	return true, nil
}

// visitIgnored looks no further into a directory than to its first difference.
func (l *lister) visitIgnored(pair tree.Pair, same, inDeleted bool) (err error) {
	if same {
		same, err = pair.SameThroughout()
	}
	if err == nil && !same {
		l.changes = append(l.changes, &change{Pair: pair, ignored: true, stays: true, swept: inDeleted})
	}
	return err
}

// narrow keeps the changes at and beneath some paths of the folder, and the new directories that lead to them.
func (r *review) narrow(paths []string) error {
	wanted, above := map[string]bool{}, map[string]bool{} // wanted turns true once a path has matched
	for _, name := range paths {
		at := path.Join(r.workTree(), name)
		for wanted[at] = false; at != tree.Top; above[at] = true {
			at = path.Dir(at)
		}
	}
	isWanted := func(at string) (found bool) {
		for ; ; at = path.Dir(at) {
			if _, ok := wanted[at]; ok {
				wanted[at], found = true, true
			}
			if at == tree.Top {
				return found
			}
		}
	}
	r.changes = slices.DeleteFunc(r.changes, func(c *change) bool {
		switch { // these go only with the directory that holds them
		case c.inGit:
			return !isWanted(path.Dir(gitRootOf(c.Path)))
		case c.swept:
			return !isWanted(path.Dir(c.Path))
		}
		leadsThere := above[c.Path] && c.New.IsDir() && !c.Old.IsDir()
		return !isWanted(c.Path) && !leadsThere
	})
	// A repository goes whole or not at all, and the folder's own only by name.
	own := path.Join(r.workTree(), ".git")
	r.gitPairs = slices.DeleteFunc(r.gitPairs, func(pair tree.Pair) bool {
		root := gitRootOf(pair.Path)
		if root != own && tree.Within(root, r.workTree()) {
			return !isWanted(root)
		}
		_, named := wanted[own]
		return !named || !isWanted(own)
	})
	for _, name := range paths {
		if at := path.Join(r.workTree(), name); !wanted[at] && name != tree.Top && at != own {
			return api.Errorf(api.KindRequest, "the task has no change at %q", name).
				WithFix("`runeward status` lists its changes; an ignored path needs --include-ignored, and git's changes go together, as .git")
		}
	}
	return nil
}

// gitRootOf returns the outermost git directory, or .git file, on a path that has one.
func gitRootOf(at string) string {
	for git.Classify(path.Dir(at)) != git.Outside {
		at = path.Dir(at)
	}
	return at
}

func (r *review) place() repo.Place {
	return repo.Place{Top: r.top, TopPath: r.topPath(), WorkTree: r.workTree(), GitDir: cmp.Or(r.GitDir, ".git")}
}

// repository tells what the changes in git directories mean.
func (r *review) repository() (_ *repo.Delta, err error) {
	if r.delta == nil {
		if r.delta, err = r.repositories.Review(r.place(), r.Pair, r.gitPairs); err != nil {
			return nil, err
		}
		r.atClose(r.delta.Close)
	}
	return r.delta, nil
}

// isEmpty reports whether a commit would write nothing.
func (r *review) isEmpty() (bool, error) {
	if slices.ContainsFunc(r.changes, (*change).counts) {
		return false, nil
	}
	delta, err := r.repository()
	return err == nil && delta.Empty(), err
}
