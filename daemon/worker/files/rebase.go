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
	to := b.destination(b.daemon, b.request)
	shared, err := scan.Freeze(to, scan.since, b.renew)
	if err != nil {
		return Built{}, err
	}
	if err := b.moveOnto(shared); err != nil {
		return Built{}, err
	}
	built := Built{Copy: Copy{Span: b.Span}, Latest: shared, Skipped: scan.skipped()}
	built.Copy.Base, built.Copy.Upper, err = freeze.Carry(to, shared, b.New, b.carried)
	return built, err
}

func (b *rebuilder) moveOnto(shared Base) error {
	frozen, err := freeze.Open(b.store, shared)
	if err != nil {
		return err
	}
	b.atClose(frozen.Close)
	b.newBase = frozen.Top
	for _, pair := range b.pending {
		if err := b.reconcile(pair); err != nil {
			return err
		}
	}
	if b.stance == combine && len(b.conflicts) > 0 {
		return errConflicts(b.conflicts, "nothing was synced")
	}
	delta, err := b.repository()
	if err != nil {
		return err
	}
	ofGit, notes, err := delta.Carry(b.newBase)
	b.carried, b.gitNotes = append(b.carried, ofGit...), notes
	return err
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
		if last := len(undone) - 1; git.Classify(at) != git.Outside || last >= 0 && !keepsDir(undone[last]) && within(at, undone[last].Path) {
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
	result := &Copy{Span: b.Span}
	var err error
	result.Base, result.Upper, err = freeze.Carry(b.destination(b.daemon, b.request), shared, b.Old, undone)
	return result, err
}

func errConflicts(conflicts []api.Conflict, outcome string) error {
	failure := api.Errorf(api.KindConflict, "the task and the folder have changed %d paths in ways that conflict; %s", len(conflicts), outcome)
	if len(conflicts) == 1 {
		failure = api.Errorf(api.KindConflict, "%q changed in the folder too; %s", conflicts[0].Path, outcome)
	}
	failure.Conflicts = conflicts
	for _, conflict := range conflicts {
		failure.Paths = append(failure.Paths, conflict.Path)
	}
	return failure.WithFix("`runeward sync --markers` writes the conflicts into the copy, to be settled there")
}
