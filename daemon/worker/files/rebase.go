package files

import (
	"slices"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
	"github.com/runeward/runeward/daemon/worker/tree/freeze"
)

// rebase follows a commit or an undo.
func (w *worker) rebase(daemon *wire.Conn, request RebaseRequest) (Built, error) {
	taken, err := w.readCheckpoint(request.Checkpoint)
	if err != nil {
		return Built{}, err
	}
	r, err := w.openReview(daemon, request.Folder, request.Copy)
	if err != nil {
		return Built{}, err
	}
	defer r.close()
	scan, err := w.scan(r.site, request.Latest)
	if err != nil {
		return Built{}, err
	}
	defer scan.close()
	b := &rebuilder{reconciler: reconciler{review: r}, request: request.CreateRequest, taken: taken}
	if request.Undone {
		b.taken = outcome{}
	}
	built, err := b.rebuild(scan)
	if err == nil && request.Undone {
		built.Undone, err = b.copyOfUndone(built.Latest, taken.paths)
	}
	return built, err
}

// rebuilder makes a new copy from the folder as it is now and what an old copy has not committed.
type rebuilder struct {
	reconciler
	request CreateRequest
	taken   outcome

	pending []tree.Pair
	// renew has the base's files that may have been copied up and not changed.
	// A carried file may be such a copy under another name, which overlayfs knows
	// by the lower inode. With that inode in sight again, it would confuse the two.
	renew    []string
	gitNotes []string
}

// rebuild takes a scan that was compared with the request's Latest.
func (b *rebuilder) rebuild(scan *scan) (Built, error) {
	if err := b.New.Preload(func(string) (bool, error) { return false, nil }); err != nil {
		return Built{}, err
	}
	if err := b.collect(b.Pair); err != nil {
		return Built{}, err
	}
	if len(b.pending) == 0 {
		b.renew = nil
	}
	shared, err := scan.Freeze(b.destination(b.daemon, b.request), scan.since, b.renew)
	if err != nil {
		return Built{}, err
	}
	if err := b.moveOnto(shared); err != nil {
		return Built{}, err
	}
	built := Built{Latest: shared, Skipped: scan.skipped()}
	built.Copy, err = b.carry(shared, b.New, slices.Concat(b.revived, b.carried))
	built.Copy.Postponed = b.postponed
	return built, err
}

func (b *rebuilder) carry(shared Base, from *tree.Node, changes []tree.Pair) (result Copy, err error) {
	result.Span = b.Span
	result.Base, result.Upper, err = freeze.Carry(b.destination(b.daemon, b.request), shared, from, changes)
	if result.Base != shared {
		result.Unpinned = shared
	}
	return result, err
}

func (b *rebuilder) moveOnto(shared Base) error {
	frozen, err := freeze.Open(b.store, shared)
	if err != nil {
		return err
	}
	b.atClose(frozen.Close)
	b.newBase, b.isRevived = frozen.Top, map[string]bool{}
	for _, pair := range b.pending {
		if err := b.reconcile(pair); err != nil {
			return err
		}
	}
	if b.stance == combine && len(b.conflicts) > 0 {
		return errUnsynced(b.conflicts)
	}
	var ofGit []tree.Pair
	delta, err := b.repository()
	if err == nil {
		ofGit, b.gitNotes, err = delta.Carry(b.newBase)
	}
	// The folder may be written already, so what git cannot combine now goes on as files.
	if err != nil && b.stance == postpone {
		ofGit, err = outermost(b.gitPairs), nil
	}
	b.carried = append(b.carried, ofGit...)
	return err
}

// outermost drops each pair for which an earlier one stands. Parents come first.
func outermost(pairs []tree.Pair) (kept []tree.Pair) {
	for _, pair := range pairs {
		if last := len(kept) - 1; last < 0 || keepsDir(kept[last]) || !tree.Within(pair.Path, kept[last].Path) {
			kept = append(kept, pair)
		}
	}
	return kept
}

// collect goes by what the commit took, not by ignore rules, which it may have changed.
func (b *rebuilder) collect(pair tree.Pair) error {
	if git.Classify(pair.Path) != git.Outside && gitRootOf(pair.Path) == pair.Path {
		if slices.Contains(b.taken.Repositories, pair.Path) {
			return nil
		}
		if ignored, err := b.ignored.holdsFor(pair); err != nil {
			return err
		} else if !ignored {
			return (&lister{review: b.review, skips: ignoreNothing}).visit(pair, false)
		}
	}
	_, taken := slices.BinarySearch(b.taken.paths, pair.Path)
	same := false
	if !taken {
		var err error
		if same, err = pair.Same(); err != nil {
			return err
		}
	}
	if !taken && !same {
		b.pending = append(b.pending, pair)
	} else if pair.Old != nil && !pair.Old.IsDir() && !pair.SameInode() {
		b.renew = append(b.renew, pair.Path)
	}
	if !pair.New.IsDir() || !taken && !keepsDir(pair) {
		return nil
	}
	return pair.Each(b.collect)
}

// copyOfUndone returns a copy whose changes are those that an undo has taken out of the folder.
func (b *rebuilder) copyOfUndone(shared Base, paths []string) (*Copy, error) {
	var undone []tree.Pair
	for _, at := range paths {
		if git.Classify(at) != git.Outside {
			continue
		}
		pair, err := findPair(tree.Pair{Path: tree.Top, Old: b.newBase, New: b.Old}, at)
		if err != nil {
			return nil, err
		}
		undone = append(undone, pair)
	}
	if len(undone) == 0 {
		return nil, nil
	}
	result, err := b.carry(shared, b.Old, undone)
	return &result, err
}

func errUnsynced(conflicts []api.Conflict) error {
	failure := api.Errorf(api.KindConflict, "the task and the folder have changed %d paths in ways that conflict; nothing was synced", len(conflicts))
	if len(conflicts) == 1 {
		failure = api.Errorf(api.KindConflict, "%q changed in the folder too; nothing was synced", conflicts[0].Path)
	}
	failure.Conflicts = conflicts
	for _, conflict := range conflicts {
		failure.Paths = append(failure.Paths, conflict.Path)
	}
	return failure.WithFix("`runeward sync --markers` writes the conflicts into the copy, to be settled there")
}
