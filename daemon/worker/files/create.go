package files

import (
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
	"github.com/runeward/runeward/daemon/worker/tree/freeze"
)

func (w *worker) create(daemon *wire.Conn, request CreateRequest) (Built, error) {
	scan, err := w.scan(request.Folder, request.Latest)
	if err != nil {
		return Built{}, err
	}
	defer scan.close()
	return w.build(daemon, request, scan, carried{})
}

func (w *worker) reset(_ *wire.Conn, old Copy) (Built, error) {
	upper, err := freeze.EmptyUpper(w.store, old.Base)
	return Built{Copy: Copy{Base: old.Base, Upper: upper}}, err
}

// scan is a folder as it is now.
type scan struct {
	*freeze.Snapshot
	folder *os.File
	// since is how it differs from the base last compared with. If that has no
	// manifest to read, it is nil and unknown says why.
	since   *freeze.Difference
	unknown error
}

// scan reads the folder and, meanwhile, the manifest to compare it with.
func (w *worker) scan(folder Folder, base Base) (_ *scan, err error) {
	if folder.Path == "" {
		return &scan{Snapshot: freeze.Empty()}, nil
	}
	s := &scan{}
	if s.folder, err = folder.open(); err != nil {
		return nil, err
	}
	var manifest *freeze.Manifest
	var loading sync.WaitGroup
	loading.Go(func() { manifest, s.unknown = freeze.Load(w.store, base) })
	s.Snapshot, err = freeze.Scan(tree.FolderRoot(s.folder), folder.omitter())
	loading.Wait()
	if err == nil && manifest != nil {
		s.since, err = s.Compare(manifest)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// compareWith repeats the comparison against another base.
func (s *scan) compareWith(store *tree.Store, base Base) (err error) {
	var manifest *freeze.Manifest
	s.since = nil
	if manifest, s.unknown = freeze.Load(store, base); manifest != nil {
		s.since, err = s.Compare(manifest)
	}
	return err
}

// changed lists the folder's changes outside .git.
func (s *scan) changed() ([]string, error) {
	if s.unknown != nil {
		return nil, fmt.Errorf("compare the folder with the task's base: %w", s.unknown)
	}
	return slices.DeleteFunc(slices.Clone(s.since.Changed), func(path string) bool { return git.Classify(path) != git.Outside }), nil
}

func (s *scan) close() {
	if s.folder != nil {
		_ = s.folder.Close()
	}
}

// build freezes a scan that was compared with the request's Latest.
// If that is lost or damaged, a new full layer takes its place.
func (w *worker) build(daemon *wire.Conn, request CreateRequest, scan *scan, work carried) (Built, error) {
	to := freeze.Destination{
		Store: w.store, Reserve: request.Reserve,
		Progress: func(progress api.Progress) error { return daemon.Send(api.EventProgress, progress) },
	}
	shared, err := scan.Freeze(to, scan.since, work.renew)
	if err != nil {
		return Built{}, err
	}
	built := Built{Latest: shared, Skipped: scan.Skipped()}
	built.Copy.Base, built.Copy.Upper, err = freeze.Carry(to, shared, work.from, work.changes)
	return built, err
}
