package freeze

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

const (
	progressDelay = 300 * time.Millisecond
	choreInterval = 100 * time.Millisecond

	// Up to this many files and directories are synced one by one. Beyond that
	// it is cheaper to sync the file system, with whatever others have written.
	fewSyncs = 128
)

// writer writes one layer: the entries that are in it, and whiteouts for what
// the tree below has and the entries lack.
type writer struct {
	Destination
	snapshot *Snapshot  // its folder has the fresh entries
	previous *tree.Root // has the others, unless they are grafted

	crew         *crew
	copier       copier
	total        api.Progress
	files, bytes atomic.Int64
	stopped      atomic.Pointer[error]

	syncEach bool
	mu       sync.Mutex
	unsynced []int
}

// write returns the name of a new, durable layer.
func (w *writer) write(top *entry, below *tree.Node) (string, error) {
	if err := w.plan(top); err != nil {
		return "", err
	}
	name := tree.RandomName()
	layer, err := w.Store.MakeLayer(name)
	if err != nil {
		return "", err
	}
	defer layer.Close()
	fd, err := makeDir(int(layer.Fd()), tree.FilesDir)
	if err != nil {
		return "", tree.PathError("make layer", name, err)
	}
	stopReporting := w.repeat(progressDelay, w.reportProgress)
	w.crew, w.copier.advance = newCrew(), w.advance
	err = w.durably(layer, func() error {
		return w.crew.run(func() error { return w.directory(top, tree.Top, fd, below) })
	})
	return name, cmp.Or(err, stopReporting())
}

// durably runs the job that fills a layer, and returns once all of it is on disk.
func (w *writer) durably(layer *os.File, job func() error) error {
	if !w.syncEach {
		syncDisk := func() error { return tree.PathError("sync layer", layer.Name(), unix.Syncfs(int(layer.Fd()))) }
		stopSyncing := w.repeat(choreInterval, syncDisk) // so that the disk works while the copy runs
		if err := cmp.Or(job(), stopSyncing()); err != nil {
			return err
		}
		return syncDisk()
	}
	err := job()
	for _, fd := range w.unsynced {
		if err == nil {
			err = tree.PathError("sync layer", layer.Name(), unix.Fsync(fd))
		}
		_ = unix.Close(fd)
	}
	if err != nil {
		return err
	}
	return errors.Join(layer.Sync(), w.Store.Sync())
}

func (e *entry) isCopied() bool { return !e.isDir() && (e.fresh || e.from != nil && !e.link) }

// plan sizes the job, and refuses one that the disk has no room for.
func (w *writer) plan(top *entry) error {
	var syncs int
	var needed int64
	top.each(func(e *entry) {
		if e.inLayer && (e.isDir() || e.isCopied()) {
			syncs, needed = syncs+1, needed+e.disk
		}
		if e.inLayer && e.isCopied() {
			w.total.TotalFiles++
			w.total.TotalBytes += e.size
		}
	})
	w.syncEach = syncs <= fewSyncs
	if w.total.TotalFiles == 0 {
		return nil
	}
	free, err := w.Store.Free()
	if err == nil && needed > free-w.Reserve {
		const megabyte = 1 << 20
		return api.Errorf(api.KindEnvironment, "the copy needs %d MB, and the state directory's disk has %d MB to spare",
			(needed+megabyte-1)/megabyte, max(free-w.Reserve, 0)/megabyte).
			WithFix("free some space (`runeward gc` may help), or leave large paths out with --exclude")
	}
	return err
}

// repeat runs a chore now and then until the returned function is called.
// An error from it ends the copy.
func (w *writer) repeat(delay time.Duration, chore func() error) (stop func() error) {
	done, failed := make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(failed)
		for ; ; delay = choreInterval {
			select {
			case <-done:
				return
			case <-time.After(delay):
			}
			if err := chore(); err != nil {
				w.stopped.Store(&err)
				failed <- err
				return
			}
		}
	}()
	return func() error {
		close(done)
		return <-failed
	}
}

func (w *writer) reportProgress() error {
	if w.Progress == nil {
		return nil
	}
	progress := w.total
	progress.Files, progress.Bytes = w.files.Load(), min(w.bytes.Load(), progress.TotalBytes)
	return w.Progress(progress)
}

// advance counts copied bytes, and returns the reason to stop if there is one.
func (w *writer) advance(bytes int64) error {
	w.bytes.Add(bytes)
	if reason := w.stopped.Load(); reason != nil {
		return *reason
	}
	return nil
}

// release closes a file or directory that is complete, once it is synced.
func (w *writer) release(fd int) error {
	if !w.syncEach {
		return unix.Close(fd)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unsynced = append(w.unsynced, fd)
	return nil
}

func makeDir(parent int, name string) (int, error) {
	if err := unix.Mkdirat(parent, name, 0o700); err != nil {
		return -1, err
	}
	return unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}

// directory fills the new directory fd, and releases it.
func (w *writer) directory(dir *entry, path string, fd int, below *tree.Node) error {
	err := w.fill(dir, path, fd, below)
	if err == nil {
		err = hideMissing(dir, path, fd, below)
	}
	if err == nil { // last, since adding entries needs the write bit and moves the mtime
		err = tree.PathError("finish", path, errors.Join(setMtime(fd, "", dir.mtime), unix.Fchmod(fd, dir.mode&tree.Permissions)))
	}
	if err != nil {
		w.stopped.CompareAndSwap(nil, &err)
	}
	return errors.Join(err, w.release(fd))
}

func (w *writer) fill(dir *entry, path string, fd int, below *tree.Node) error {
	source := sourceDir{path: path, fd: -1}
	defer source.close()
	for i, child := range dir.children {
		if !child.inLayer {
			continue
		}
		childPath := tree.Join(path, child.name)
		err := w.advance(0)
		switch {
		case err != nil:
		case child.isDir():
			err = w.subdirectory(child, childPath, fd, below)
		case child.from != nil:
			err = w.placeGraft(child, fd)
		case !child.fresh:
			err = w.previous.Link(childPath, fd, child.name)
		default:
			var copied bool
			if copied, err = w.copyFromFolder(child, childPath, &source, fd); !copied {
				dir.children[i] = nil // out of the manifest too, so the next scan looks again
			}
		}
		if err != nil {
			return err
		}
	}
	dir.children = slices.DeleteFunc(dir.children, func(child *entry) bool { return child == nil })
	return nil
}

func (w *writer) subdirectory(dir *entry, path string, parent int, belowParent *tree.Node) error {
	below, err := belowParent.Child(dir.name)
	if err != nil {
		return err
	}
	fd, err := makeDir(parent, dir.name)
	if err != nil {
		return tree.PathError("make directory", path, err)
	}
	return w.crew.do(func() error { return w.directory(dir, path, fd, below) })
}

// hideMissing makes a whiteout only over an entry: a needless one can be listed as a ghost.
func hideMissing(dir *entry, path string, fd int, below *tree.Node) error {
	names, err := below.Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		if dir.child(name) != nil {
			continue
		}
		hidden, err := below.Child(name)
		if hidden != nil {
			err = tree.PathError("hide", tree.Join(path, name), unix.Mknodat(fd, name, unix.S_IFCHR, 0))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
