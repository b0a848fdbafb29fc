package apply

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/tree"
)

// maxWaitingDirs bounds the descriptors that are held for files yet to be written.
const maxWaitingDirs = 128

// filler copies new entries into the slots. It walks the copy and makes the
// directories, and writes the regular files in parallel batches.
type filler struct {
	*planner
	files   []waitingFile
	waiting []*node // directories that only those files still need
	dirs    []openDir
}

type waitingFile struct {
	from  *version
	to    place
	stat  *unix.Stat_t
	entry *entry
}

// openDir is a staged directory that stays writable until its files are there.
type openDir struct {
	path  string
	stat  *unix.Stat_t
	entry *entry
}

// fillSlots stages all that is new, describes it in each change's New, and returns the paths that it wrote.
func (p *planner) fillSlots() (written []string, err error) {
	f := &filler{planner: p}
	defer f.closeWaiting()
	for i := range p.sources {
		from := &p.sources[i]
		if err := f.fill(from, from.branch, ".", p.slotOf(from.change)); err != nil {
			return nil, err
		}
		if from.change.replacesIndex() {
			if err := p.stageBaseIndex(from.branch.base, from.change); err != nil {
				return nil, err
			}
			written = append(written, join(p.staging.path, from.change.baseIndexName()))
		}
	}
	if err := f.writeFiles(); err != nil {
		return nil, err
	}
	for _, dir := range slices.Backward(f.dirs) {
		if err := f.closeDir(dir); err != nil {
			return nil, err
		}
	}
	if err := p.restoreSlots(); err != nil {
		return nil, err
	}
	for _, ch := range p.planned {
		if ch.Rank != rankMode {
			for _, e := range ch.New {
				written = append(written, join(p.slotOf(ch).path(), e.Path))
			}
		}
	}
	return written, nil
}

// fill copies b, which is at the path at within its change, to a place.
func (f *filler) fill(from *source, b *branch, at string, to place) (err error) {
	if err := f.lookUp(b); b.want == nil || err != nil {
		return err // if absent, it was beneath an entry whose type has changed
	}
	stat := b.want.stat
	if b.want == impliedDir { // like its parent, which keeps a shared repository shared
		now := unix.NsecToTimespec(time.Now().UnixNano())
		stat = unix.Stat_t{Mode: unix.S_IFDIR | 0o700 | from.parentMode&0o075, Atim: now, Mtim: now}
	}
	stat.Mode &^= setID
	stat.Gid = from.group
	e := &entry{Path: at}
	from.change.New = append(from.change.New, e)
	switch {
	case isDir(stat.Mode):
		stat.Mode |= from.parentMode & unix.S_ISGID
		f.dirs = append(f.dirs, openDir{to.path(), &stat, e})
		return f.fillDir(from, b, at, to)
	case isRegular(stat.Mode):
		f.files = append(f.files, waitingFile{b.want, to, &stat, e})
		return nil
	case isDevice(stat.Mode):
		return errDevice(b.path)
	}
	var target string
	if isLink(stat.Mode) {
		if target, err = b.want.readlink(); err != nil {
			return err
		}
		e.Sum = sumText(target)
	}
	return makeSpecial(to, target, &stat, e)
}

func (f *filler) fillDir(from *source, b *branch, at string, to place) error {
	dir, err := to.dir.mkdir(to.name)
	if err != nil {
		return err
	}
	for _, child := range b.sorted() {
		if err = f.fill(from, child, join(at, child.name), place{dir, child.name}); err != nil {
			break
		}
	}
	if f.waiting = append(f.waiting, dir); err != nil || len(f.waiting) < maxWaitingDirs {
		return err
	}
	return f.writeFiles()
}

func (f *filler) writeFiles() error {
	defer f.closeWaiting()
	files := f.files
	f.files = nil
	return tree.InParallel(len(files), func(i int) error {
		file := files[i]
		from, err := file.from.open()
		if err != nil {
			return err
		}
		defer from.Close()
		return makeFile(file.to, contentOf(from, file.stat.Size), file.stat, file.entry)
	})
}

func (f *filler) closeWaiting() {
	for _, dir := range f.waiting {
		dir.close()
	}
	f.waiting = nil
}

func (f *filler) closeDir(dir openDir) error {
	n, err := f.resolve(dir.path)
	if err != nil {
		return err
	}
	defer n.close()
	return n.finish(dir.stat, dir.entry)
}
