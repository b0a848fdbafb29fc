package freeze

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type fixture struct {
	dir    string
	folder *tree.Root
	to     Destination
}

func newFixture(t *testing.T, names ...string) *fixture {
	folder, store := must(os.Open(t.TempDir())), must(os.Open(t.TempDir()))
	t.Cleanup(func() { folder.Close(); store.Close() })
	f := &fixture{folder.Name(), tree.FolderRoot(folder), Destination{Store: tree.NewStore(store)}}
	for _, name := range names {
		f.write(name, "old")
	}
	return f
}

func (f *fixture) write(name, text string) {
	must(0, os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
}

// scan pretends that the folder was last written just now, or long ago.
func (f *fixture) scan(racy bool) *Snapshot {
	snapshot := must(Scan(f.folder, func(string, bool) bool { return false }, nil))
	snapshot.top.each(func(e *entry) { e.racy = racy && !e.isDir() })
	return snapshot
}

func (f *fixture) changed(snapshot *Snapshot, base Base) []string {
	return must(snapshot.Compare(must(Load(f.to.Store, base)))).Changed
}

// sameStat is a scan after a write that fell in the same tick as the one before.
func (f *fixture) sameStat(base Base) *Snapshot {
	snapshot := f.scan(false)
	snapshot.top.child("file").facts = must(loadManifest(f.to.Store, base)).child("file").facts
	snapshot.top.child("file").racy = false
	return snapshot
}

func TestRacyFilesAreComparedOnce(t *testing.T) {
	f := newFixture(t, "file")
	base := must(f.scan(true).Freeze(f.to, nil, nil))
	f.write("file", "new")
	if got := f.changed(f.sameStat(base), base); !slices.Equal(got, []string{"file"}) {
		t.Errorf("a racy file was trusted: changed = %q", got)
	}

	base = must(f.scan(true).Freeze(f.to, nil, nil))
	if got := f.changed(f.scan(false), base); got != nil {
		t.Errorf("an unchanged racy file: changed = %q", got)
	}
	f.write("file", "two")
	if got := f.changed(f.sameStat(base), base); got != nil {
		t.Errorf("a file that had proved the same was read again: changed = %q", got)
	}
}

func TestRacyWindowFollowsTheClock(t *testing.T) {
	seen := time.Unix(100, 5e8)
	for ctime, want := range map[int64]bool{100_400_000_001: true, 101e9 + 1: true, 99e9 + 1: false, 99e9: true, 90e9: false} {
		if got := Racy(ctime, seen); got != want {
			t.Errorf("Racy(%d) = %v", ctime, got)
		}
	}
}

func TestChangesBetweenScanAndCopyAreNotHidden(t *testing.T) {
	f := newFixture(t, "grown", "moved")
	snapshot := f.scan(false)
	f.write("grown", "longer")
	must(0, os.Rename(f.dir+"/moved", f.dir+"/away"))
	base := must(snapshot.Freeze(f.to, nil, nil))
	must(0, os.Rename(f.dir+"/away", f.dir+"/moved"))
	if got := f.changed(f.scan(false), base); !slices.Equal(got, []string{"grown", "moved"}) {
		t.Errorf("changed = %q", got)
	}
}

func TestProgressComesLateAndCanEndTheCopy(t *testing.T) {
	hungUp, heard := errors.New("hung up"), make(chan api.Progress)
	w := &writer{total: api.Progress{TotalBytes: 9}, Destination: Destination{Progress: func(progress api.Progress) error {
		heard <- progress
		return hungUp
	}}}
	must(0, w.advance(4))
	started := time.Now()
	stop := w.repeat(progressDelay, w.reportProgress)
	progress := <-heard
	failure := stop()
	if waited := time.Since(started); waited < progressDelay || progress != (api.Progress{Bytes: 4, TotalBytes: 9}) {
		t.Errorf("got %+v after %v", progress, waited)
	}
	if err := w.advance(1); !errors.Is(err, hungUp) || !errors.Is(failure, hungUp) {
		t.Errorf("the copy went on: %v", err)
	}
}
