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
	at := site{request.Folder, spanOf(request.Folder.Path)}
	scan, err := w.scan(at, request.Latest)
	if err != nil {
		return Built{}, err
	}
	defer scan.close()
	// If the latest base is lost or damaged, a new full layer takes its place.
	shared := request.Latest
	if request.Folder.Path != "" || !w.hasBase(shared) { // one empty base serves every Citadel with no folder
		if shared, err = scan.Freeze(w.destination(daemon, request), scan.since, nil); err != nil {
			return Built{}, err
		}
	}
	v, veil := w.newVeiler(daemon, request, at.Span), request.LatestVeil
	current, err := v.isCurrent(veil)
	if err == nil && (!current || shared != request.Latest || !w.isIntact(veil)) {
		veil, _, err = v.cover(shared, scan.Named(mayBeMasked), veil)
	}
	if err != nil {
		return Built{}, err
	}
	built, err := w.reset(daemon, Copy{Base: shared, Veil: veil, Span: at.Span})
	built.Latest, built.LatestVeil, built.Skipped = shared, veil, scan.skipped()
	return built, err
}

func (w *worker) hasBase(base Base) bool {
	manifest, _ := freeze.Load(w.store, base)
	return manifest != nil
}

func (w *worker) reset(_ *wire.Conn, emptied Copy) (_ Built, err error) {
	if emptied.Unpinned != (Base{}) {
		emptied.Base, emptied.Veil = emptied.Unpinned, emptied.UnpinnedVeil
	}
	emptied = Copy{Base: emptied.Base, Veil: emptied.Veil, Span: emptied.Span}
	emptied.Upper, err = freeze.EmptyUpper(w.store, emptied.Base)
	return Built{Copy: emptied}, err
}

func (w *worker) destination(daemon *wire.Conn, request CreateRequest) freeze.Destination {
	return freeze.Destination{
		Store: w.store, Reserve: request.Reserve,
		Progress: func(progress api.Progress) error { return daemon.Send(api.EventProgress, progress) },
	}
}

// scan is a folder as it is now.
type scan struct {
	*freeze.Snapshot
	site   site
	folder *os.File // the top
	// since is how it differs from the base last compared with. If that has no
	// manifest to read, it is nil and unknown says why.
	since   *freeze.Difference
	unknown error
}

// scan reads the folder and, meanwhile, the manifest to compare it with.
func (w *worker) scan(folder site, base Base) (*scan, error) { return w.scanWith(folder, base, nil) }

func (w *worker) scanWith(folder site, base Base, entering func(dir int)) (_ *scan, err error) {
	if folder.Path == "" {
		return &scan{Snapshot: freeze.Empty()}, nil
	}
	s := &scan{site: folder}
	if s.folder, err = folder.open(); err != nil {
		return nil, err
	}
	var manifest *freeze.Manifest
	var loading sync.WaitGroup
	loading.Go(func() { manifest, s.unknown = freeze.Load(w.store, base) })
	s.Snapshot, err = freeze.Scan(tree.FolderRoot(s.folder), folder.omitter(), entering)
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
	return s.site.showAll(slices.DeleteFunc(slices.Clone(s.since.Changed), func(path string) bool {
		return git.Classify(path) != git.Outside || !tree.Within(path, s.site.workTree())
	})), nil
}

func (s *scan) skipped() []api.Skipped {
	skipped := slices.Clone(s.Skipped())
	for i := range skipped {
		skipped[i].Path = s.site.show(skipped[i].Path)
	}
	return skipped
}

func (s *scan) close() {
	if s.folder != nil {
		_ = s.folder.Close()
	}
}
