package files

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
	"github.com/runeward/runeward/daemon/worker/tree/freeze"
)

func (w *worker) status(daemon *wire.Conn, request StatusRequest) (status Status, err error) {
	layers, err := w.openCopy(daemon, request.Copy)
	if err != nil {
		return Status{}, err
	}
	defer layers.close()

	ignored := ignoreRule(ignoreNothing)
	folder, gone := request.Folder.open()
	switch {
	case gone == nil:
		defer folder.Close()
		ignorer := git.NewIgnorer(folder, request.Folder.Path)
		defer ignorer.Close()
		ignored = ignorer.Ignored
	case request.Folder.Path != "":
		ignored, status.Drift.FolderGone = rulesOfBase(layers.Old), true
	}
	changes, err := w.review(layers.Pair, ignored)
	if err != nil {
		return Status{}, err
	}
	status.Changes = summarize(changes, request.Limit)
	if gone != nil || request.Drift == DriftNone {
		return status, nil
	}

	both, err := changedInBoth(folder, changes, ignored)
	status.Drift.Both = shortenPaths(both, request.Limit)
	if err != nil || request.Drift != DriftOfFolder {
		return status, err
	}
	scan, err := w.scan(request.Folder, request.Copy.Base)
	if err != nil {
		return Status{}, err
	}
	defer scan.close()
	changed, err := scan.changed()
	status.Drift.Changed, status.Drift.ChangedCount = shortenPaths(changed, request.Limit), len(changed)
	return status, err
}

// changedInBoth returns the files and refs to commit that the folder has changed in another way.
func changedInBoth(folder *os.File, changes []change, ignored ignoreRule) (paths []string, err error) {
	if len(changes) == 0 {
		return nil, nil
	}
	top, err := tree.Stack(tree.FolderRoot(folder))
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		if c.stays || c.part != git.Outside && c.part != git.Ref {
			continue
		}
		diverged, err := hasDiverged(top, c.Pair, ignored)
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, unix.EXDEV) && !tree.Vanished(err) {
			return nil, err
		}
		if diverged || err != nil {
			paths = append(paths, c.Path)
		}
	}
	return paths, nil
}

func hasDiverged(folder *tree.Node, c tree.Pair, ignored ignoreRule) (bool, error) {
	now, err := folder.Find(c.Path)
	if err != nil || looksUntouched(c.Old, now) {
		return false, err
	}
	drift := tree.Pair{Path: c.Path, Old: c.Old, New: now}
	same, err := drift.Same()
	switch {
	case err != nil:
		return false, err
	case same && now.IsDir() && !c.New.IsDir():
		return hasGained(drift, ignored)
	case same, !c.Old.IsDir() && now.IsDir() && c.New.IsDir():
		return false, nil
	}
	agreed, err := tree.Pair{Path: c.Path, Old: now, New: c.New}.Same()
	return !agreed, err
}

// looksUntouched spares reading a real file that last changed well before it was copied.
// It serves a warning only: a commit compares bytes.
func looksUntouched(frozen, now *tree.Node) bool {
	if !frozen.IsFile() || !now.IsFile() {
		return false
	}
	a, b := &frozen.Stat, &now.Stat
	return a.Mode == b.Mode && a.Size == b.Size && a.Mtim == b.Mtim && !freeze.Racy(b.Ctim.Nano(), time.Unix(a.Ctim.Unix()))
}

// hasGained reports whether a real directory has an entry that is neither in the base nor ignored.
func hasGained(drift tree.Pair, ignored ignoreRule) (gained bool, err error) {
	err = drift.New.Each(func(name string, entry *tree.Node) error {
		known, err := drift.Old.Child(name)
		if gained || known != nil || err != nil {
			return err
		}
		harmless, err := ignored(tree.Join(drift.Path, name), entry.IsDir())
		gained = !harmless
		return err
	})
	return gained, err
}
