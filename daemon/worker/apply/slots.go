package apply

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// filler copies new entries into the slots. One goroutine walks the copy and
// makes the directories, and hands regular files to the others.
type filler struct {
	*planner
	files  *errgroup.Group
	failed context.Context
	dirs   []openDir
}

// openDir is a staged directory that stays writable until its files are there.
type openDir struct {
	path  string
	stat  *unix.Stat_t
	entry *entry
}

// fillSlots stages all that is new, durably, and describes it in each change's New.
func (p *planner) fillSlots() error {
	f := &filler{planner: p}
	f.files, f.failed = errgroup.WithContext(context.Background())
	f.files.SetLimit(min(2*runtime.GOMAXPROCS(0), 16))
	var err error
	for i := 0; i < len(p.sources) && err == nil; i++ {
		from := &p.sources[i]
		err = f.fill(from, from.branch, ".", p.slotOf(from.change))
	}
	if err := errors.Join(f.files.Wait(), err); err != nil {
		return err
	}
	for _, dir := range slices.Backward(f.dirs) {
		if err := f.closeDir(dir); err != nil {
			return err
		}
	}
	written := []string{".", p.staging.path, p.slots.path}
	for _, ch := range p.planned {
		if ch.replacesIndex() {
			if err := p.stageBaseIndex(p.Base, ch); err != nil {
				return err
			}
			written = append(written, join(p.staging.path, ch.baseIndexName()))
		}
		if ch.Rank != rankMode {
			for _, e := range ch.New {
				written = append(written, join(p.slotOf(ch).path(), e.Path))
			}
		}
	}
	return p.slots.flush(p.folder, written)
}

// fill copies b, which is at the path at within its change, to a place.
func (f *filler) fill(from *source, b *branch, at string, to place) error {
	stat, err := lstat(f.Copy, b.path)
	if stat == nil || f.failed.Err() != nil {
		return err // if absent, it was beneath an entry whose type has changed
	}
	stat.Mode &^= setID
	stat.Gid = from.group
	e := &entry{Path: at}
	from.change.New = append(from.change.New, e)
	switch {
	case isDir(stat.Mode):
		stat.Mode |= from.setgid
		f.dirs = append(f.dirs, openDir{to.path(), stat, e})
		return f.fillDir(from, b, at, to)
	case isRegular(stat.Mode):
		return f.startFile(b.path, stat, to, e)
	case isDevice(stat.Mode):
		return errDevice(b.path)
	}
	var target string
	if isLink(stat.Mode) {
		if target, err = f.Copy.Readlink(b.path); err != nil {
			return err
		}
		e.Sum = sumText(target)
	}
	return makeSpecial(to, target, stat, e)
}

func (f *filler) fillDir(from *source, b *branch, at string, to place) error {
	dir, err := to.dir.mkdir(to.name)
	if err != nil {
		return err
	}
	defer dir.close()
	for _, child := range b.sorted() {
		if err := f.fill(from, child, join(at, child.name), place{dir, child.name}); err != nil {
			return err
		}
	}
	return nil
}

func (f *filler) closeDir(dir openDir) error {
	n, err := f.resolve(dir.path)
	if err != nil {
		return err
	}
	defer n.close()
	return n.finish(dir.stat, dir.entry)
}

func (f *filler) startFile(at string, stat *unix.Stat_t, to place, e *entry) error {
	from, err := f.Copy.Open(at)
	if err != nil {
		return err
	}
	// The walk may have closed the directory by the time the file's turn comes.
	dir, err := newRoot(to.dir.fd)
	if err != nil {
		return errors.Join(err, from.Close())
	}
	dir.path = to.dir.path
	f.files.Go(func() error {
		defer from.Close()
		defer dir.close()
		return makeFile(place{dir, to.name}, from, stat, e, func(staged *os.File) (err error) {
			e.Sum, err = sumFile(staged)
			return err
		})
	})
	return nil
}
