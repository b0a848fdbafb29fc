package files

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/apply"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// gitRecordName is a file beside a checkpoint's journal.
const gitRecordName = "git"

// gitRecord is what a commit did to git directories.
type gitRecord struct {
	Repositories []string `cbor:"repositories"` // those whose changes it took
	Undo         []byte   `cbor:"undo"`
}

// outcome is what an applied commit took.
type outcome struct {
	paths []string // sorted
	gitRecord
}

func (w *worker) readCheckpoint(name string) (taken outcome, err error) {
	checkpoint, err := w.store.Layer(name)
	if err != nil {
		return taken, err
	}
	defer checkpoint.Close()
	if taken.paths, err = apply.Committed(checkpoint); err != nil {
		return taken, err
	}
	slices.Sort(taken.paths)
	file, err := tree.FolderRoot(checkpoint).OpenFile(gitRecordName)
	if errors.Is(err, fs.ErrNotExist) {
		return taken, nil
	} else if err != nil {
		return taken, err
	}
	defer file.Close()
	decoding, err := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode() // file names are bytes
	if err == nil {
		err = decoding.NewDecoder(file).Decode(&taken.gitRecord)
	}
	return taken, err
}

// stageIn makes a checkpoint and stages a plan for it.
func (r *review) stageIn(name string, plan apply.Plan, record gitRecord) (digest string, err error) {
	checkpoint, err := r.store.MakeLayer(name)
	if err != nil {
		return "", err
	}
	defer checkpoint.Close()
	// A power cut that reverses the commit must not find the task's own files unwritten.
	if err := unix.Syncfs(int(checkpoint.Fd())); err != nil {
		return "", tree.PathError("sync", "the copy", err)
	}
	plan.StageIn = r.WorkTree
	if digest, err = apply.Stage(r.top, checkpoint, plan); err != nil || len(record.Repositories) == 0 {
		return digest, r.showError(err)
	}
	fd, err := unix.Openat(int(checkpoint.Fd()), gitRecordName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return "", tree.PathError("create", gitRecordName, err)
	}
	file := os.NewFile(uintptr(fd), gitRecordName)
	return digest, errors.Join(cbor.NewEncoder(file).Encode(record), file.Sync(), file.Close(), checkpoint.Sync())
}

func (c CommitRef) site() site { return site{c.Folder, c.Span} }

func (w *worker) install(_ *wire.Conn, commit CommitRef) (struct{}, error) {
	checkpoint, err := w.store.Layer(commit.Checkpoint)
	if err != nil {
		return struct{}{}, err
	}
	defer checkpoint.Close()
	folder, err := commit.site().open()
	if err != nil {
		return struct{}{}, err
	}
	defer folder.Close()
	return struct{}{}, commit.site().showError(apply.Install(folder, checkpoint))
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
	folder, gone := commit.site().open()
	if gone == nil {
		defer folder.Close()
	} else {
		// Given another directory, apply answers only for a commit that is not midway.
		folder = checkpoint
	}
	ended, err := apply.Settle(folder, checkpoint)
	if err != nil && gone != nil {
		err = gone
	}
	return Settled{Applied: ended.Applied, Kept: commit.site().showAll(ended.Kept)}, err
}
