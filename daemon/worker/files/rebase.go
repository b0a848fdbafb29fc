package files

import (
	"slices"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/apply"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

func (w *worker) rebase(daemon *wire.Conn, request RebaseRequest) (Built, error) {
	committed, err := w.committed(request.Checkpoint)
	if err != nil {
		return Built{}, err
	}
	layers, err := w.openCopy(daemon, request.Copy)
	if err != nil {
		return Built{}, err
	}
	defer layers.close()
	scan, err := w.scan(request.Folder, request.Latest)
	if err != nil {
		return Built{}, err
	}
	defer scan.close()
	return w.rebuild(daemon, request.CreateRequest, scan, layers.Pair, committed)
}

// committed returns the sorted paths of an applied commit, if one is named.
func (w *worker) committed(name string) ([]string, error) {
	if name == "" {
		return nil, nil
	}
	checkpoint, err := w.store.Layer(name)
	if err != nil {
		return nil, err
	}
	defer checkpoint.Close()
	paths, err := apply.Committed(checkpoint)
	slices.Sort(paths)
	return paths, err
}

func (w *worker) sync(daemon *wire.Conn, request RebaseRequest) (Synced, error) {
	if request.Folder.Path == "" {
		return Synced{}, nil
	}
	scan, err := w.scan(request.Folder, request.Copy.Base)
	if err != nil {
		return Synced{}, err
	}
	defer scan.close()
	behind, err := scan.changed()
	if err != nil || len(scan.since.Changed) == 0 && !scan.since.Touched {
		return Synced{}, err
	}
	synced := Synced{Behind: len(behind)}

	ignorer := git.NewIgnorer(scan.folder, request.Folder.Path)
	defer ignorer.Close()
	// Holding the copy ends its sandbox, so look first; then look again, since it was live.
	if idle, err := w.hasNothingToCommit(daemon, request.Copy, ignorer.Ignored); !idle {
		return synced, err
	}
	var held bool
	if err := askDaemon(daemon, EventHold, &held); !held {
		return synced, err
	}
	if idle, err := w.hasNothingToCommit(daemon, request.Copy, ignorer.Ignored); !idle {
		return synced, err
	}
	layers, err := w.openCopy(daemon, request.Copy)
	if err != nil {
		return Synced{}, err
	}
	defer layers.close()
	if request.Latest != request.Copy.Base {
		if err := scan.compareWith(w.store, request.Latest); err != nil {
			return Synced{}, err
		}
	}
	built, err := w.rebuild(daemon, request.CreateRequest, scan, layers.Pair, nil)
	synced.Built = &built
	return synced, err
}

func (w *worker) hasNothingToCommit(daemon *wire.Conn, of Copy, ignored ignoreRule) (bool, error) {
	layers, err := w.openCopy(daemon, of)
	if err != nil {
		return false, err
	}
	defer layers.close()
	changes, err := w.review(layers.Pair, ignored)
	return err == nil && !slices.ContainsFunc(changes, change.counts), err
}

// carried is what a new copy takes over from an old one.
type carried struct {
	from    *tree.Node
	changes []tree.Pair
	// renew has the base's files that may have been copied up and not changed.
	// A carried file may be such a copy under another name, which overlayfs knows
	// by the lower inode. With that inode in sight again, it would confuse the two.
	renew []string
}

func (w *worker) rebuild(daemon *wire.Conn, request CreateRequest, scan *scan, old tree.Pair, committed []string) (Built, error) {
	if err := old.New.Preload(func(string) (bool, error) { return false, nil }); err != nil {
		return Built{}, err
	}
	work := carried{from: old.New}
	if err := w.collect(&work, old, committed); err != nil {
		return Built{}, err
	}
	if len(work.changes) == 0 {
		work.renew = nil
	}
	return w.build(daemon, request, scan, work)
}

// collect goes by what the commit took, not by ignore rules, which it may have changed.
func (w *worker) collect(work *carried, pair tree.Pair, committed []string) (err error) {
	_, taken := slices.BinarySearch(committed, pair.Path)
	worthKeeping := false
	if !taken {
		if worthKeeping, err = w.isWorthKeeping(pair); err != nil {
			return err
		}
	}
	if worthKeeping {
		work.changes = append(work.changes, pair)
	} else if pair.Old != nil && !pair.Old.IsDir() && !pair.SameInode() {
		work.renew = append(work.renew, pair.Path)
	}
	if !pair.New.IsDir() || !taken && !keepsDir(pair) {
		return nil
	}
	return pair.Each(func(inner tree.Pair) error { return w.collect(work, inner, committed) })
}

func (w *worker) isWorthKeeping(pair tree.Pair) (bool, error) {
	if same, err := pair.Same(); same || err != nil {
		return false, err
	}
	part := partOf(pair)
	if part == git.Log && !pair.Old.IsDir() && !pair.New.IsDir() {
		return false, nil
	}
	void, err := w.isVoid(pair, part)
	return !void, err
}
