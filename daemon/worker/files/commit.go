package files

import (
	"errors"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/apply"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

func (w *worker) stage(daemon *wire.Conn, request StageRequest) (Staged, error) {
	folder, err := request.Folder.open()
	if err != nil {
		return Staged{}, err
	}
	defer folder.Close()
	layers, err := w.openCopy(daemon, request.Copy)
	if err != nil {
		return Staged{}, err
	}
	defer layers.close()
	ignorer := git.NewIgnorer(folder, request.Folder.Path)
	defer ignorer.Close()

	ignored := ignorer.Ignored
	if request.IncludeIgnored {
		ignored = ignoreNothing
	}
	changes, err := w.review(layers.Pair, ignored)
	if err != nil {
		return Staged{}, err
	}
	// The counts are of what the commit writes, so special files drop out.
	changes = slices.DeleteFunc(changes, func(c change) bool { return c.stays && !c.ignored && c.part == git.Outside })
	staged := Staged{Changes: summarize(changes, request.Limit), Empty: !slices.ContainsFunc(changes, change.counts)}
	if staged.Empty {
		return staged, nil
	}

	excluded := git.NewPatterns(request.Folder.Exclude)
	plan := apply.Plan{
		Base: tree.Paths{Top: layers.Old}, Copy: tree.Paths{Top: layers.New},
		// The task never saw an excluded path, so it cannot have meant to delete it.
		Discardable: func(path string, isDir bool) bool {
			ignored, err := ignorer.Ignored(path, isDir)
			return ignored && err == nil && !excluded.Match(path, isDir)
		},
	}
	if err := requireRefsUnmoved(changes, plan.Base.Open, plan.Copy.Open, tree.FolderRoot(folder).OpenFile); err != nil {
		return Staged{}, err
	}
	for _, c := range changes {
		if !c.stays {
			plan.Paths = append(plan.Paths, c.Path)
		}
	}
	slices.Sort(plan.Paths)

	checkpoint, err := w.store.MakeLayer(request.Checkpoint)
	if err != nil {
		return Staged{}, err
	}
	defer checkpoint.Close()
	// A power cut that reverses the commit must not find the task's own files unwritten.
	if err := unix.Syncfs(int(checkpoint.Fd())); err != nil {
		return Staged{}, tree.PathError("sync", "the copy", err)
	}
	staged.Digest, err = apply.Stage(folder, checkpoint, plan)
	return staged, err
}

func (w *worker) install(_ *wire.Conn, commit CommitRef) (struct{}, error) {
	checkpoint, err := w.store.Layer(commit.Checkpoint)
	if err != nil {
		return struct{}{}, err
	}
	defer checkpoint.Close()
	folder, err := commit.Folder.open()
	if err != nil {
		return struct{}{}, err
	}
	defer folder.Close()
	return struct{}{}, apply.Install(folder, checkpoint)
}

func (w *worker) settle(_ *wire.Conn, commit CommitRef) (Settled, error) {
	checkpoint, err := w.store.Layer(commit.Checkpoint)
	if errors.Is(err, fs.ErrNotExist) {
		return Settled{}, nil // staging never began
	}
	if err != nil {
		return Settled{}, err
	}
	defer checkpoint.Close()
	folder, gone := commit.Folder.open()
	if gone == nil {
		defer folder.Close()
	} else {
		// Given another directory, apply answers only for a commit that is not midway.
		folder = checkpoint
	}
	outcome, err := apply.Settle(folder, checkpoint)
	if err != nil && gone != nil {
		err = gone
	}
	return Settled{Applied: outcome.Applied, Kept: outcome.Kept}, err
}
