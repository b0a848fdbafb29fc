package files

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/apply"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
	"github.com/runeward/runeward/daemon/worker/tree/freeze"
)

type worker struct {
	store     *tree.Store
	scratch   string
	refreshed refreshedIndexes
}

// Handlers serves every call of this package on an owner's layer store, which
// must stay open. The process runs as the owner, with umask 0.
func Handlers(store *os.File, scratch string) map[string]wire.Handler {
	w := &worker{store: tree.NewStore(store), scratch: scratch}
	return map[string]wire.Handler{
		CallCreate:  wire.Handle(w.create),
		CallReset:   wire.Handle(w.reset),
		CallStatus:  wire.Handle(w.status),
		CallSync:    wire.Handle(w.sync),
		CallStage:   wire.Handle(w.stage),
		CallInstall: wire.Handle(w.install),
		CallSettle:  wire.Handle(w.settle),
		CallRebase:  wire.Handle(w.rebase),
	}
}

// open refuses a path that has come to lead through a symlink: it names another folder.
func (f Folder) open() (*os.File, error) {
	if !path.IsAbs(f.Path) {
		return nil, api.Errorf(api.KindRequest, "this needs a task with a folder").
			WithFix("make one with `runeward new DIR`")
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, f.Path, &unix.OpenHow{
		Flags:   unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	switch {
	case err == nil:
		return os.NewFile(uintptr(fd), f.Path), nil
	case tree.Vanished(err):
		return nil, api.Errorf(api.KindEnvironment, "the folder %q has been moved or deleted", f.Path).
			WithFix("put it back at that path, as a directory and not a link, and try again")
	case errors.Is(err, fs.ErrPermission):
		return nil, api.Errorf(api.KindEnvironment, "you may not read the folder %q", f.Path).
			WithFix("check its owner and mode, and those of the directories above it")
	}
	return nil, api.Errorf(api.KindEnvironment, "cannot open the folder %q: %v", f.Path, err).
		WithFix("check that its file system is mounted and working")
}

// omitter tells what no copy has. A lock file of git's would never be released there.
func (f Folder) omitter() func(at string, isDir bool) bool {
	excluded := git.NewPatterns(f.Exclude)
	return func(at string, isDir bool) bool {
		return isDir && apply.IsStaging(path.Base(at)) || git.Classify(at) == git.Transient ||
			len(f.Exclude) > 0 && excluded.Match(at, isDir)
	}
}

// openCopy is a copy's base and what its mount shows.
type openCopy struct {
	tree.Pair
	base  *freeze.Frozen
	upper *tree.Root
}

func (w *worker) openCopy(daemon *wire.Conn, layers Copy) (*openCopy, error) {
	base, err := freeze.Open(w.store, layers.Base)
	if err != nil {
		return nil, err
	}
	upper, err := w.store.Files(layers.Upper)
	if err != nil {
		base.Close()
		return nil, err
	}
	c := &openCopy{Pair: tree.Pair{Path: tree.Top, Old: base.Top}, base: base, upper: upper}
	c.New, err = tree.Merge(upper, base.Top, func(dirs []*os.File) (marks []Mark, err error) {
		err = askDaemon(daemon, EventMarks, &marks, dirs...)
		return marks, err
	})
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func askDaemon(daemon *wire.Conn, event string, answer any, given ...*os.File) error {
	if err := daemon.Send(event, nil, given...); err != nil {
		return err
	}
	_, err := daemon.Await(answer, nil)
	return err
}

func (c *openCopy) close() {
	c.upper.Close()
	c.base.Close()
}
