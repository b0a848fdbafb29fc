package home

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// sheet is a tree for package apply that has only the entries of a plan, by path.
type sheet map[string]page

type page struct {
	mode uint32
	size int64
	open func() (*os.File, error) // a file's bytes or a link's target
}

func (l *layer) pageOf(v version, mode uint32) page {
	return page{mode, v.Size, func() (*os.File, error) { return l.open(v) }}
}

// textPage stays in memory, since it may hold secrets.
func textPage(text string, mode uint32) page {
	return page{mode, int64(len(text)), func() (*os.File, error) {
		fd, err := unix.MemfdCreate("home", unix.MFD_CLOEXEC)
		if err != nil {
			return nil, err
		}
		file := os.NewFile(uintptr(fd), "home")
		if _, err := file.WriteAt([]byte(text), 0); err != nil {
			return nil, errors.Join(err, file.Close())
		}
		return file, nil
	}}
}

func (s sheet) Lstat(at string) (unix.Stat_t, error) {
	entry, found := s[at]
	if !found {
		return unix.Stat_t{}, fs.ErrNotExist
	}
	now := unix.NsecToTimespec(time.Now().UnixNano())
	return unix.Stat_t{Mode: entry.mode, Size: entry.size, Blocks: entry.size/512 + 1, Atim: now, Mtim: now}, nil
}

func (s sheet) Open(at string) (*os.File, error) {
	if s[at].open == nil {
		return nil, fs.ErrNotExist
	}
	return s[at].open()
}

func (s sheet) Readlink(at string) (string, error) {
	file, err := s.Open(at)
	if err != nil {
		return "", err
	}
	defer file.Close()
	target, err := io.ReadAll(file)
	return string(target), err
}

func (s sheet) Names(dir string) (names []string, _ error) {
	for at := range s {
		if path.Dir(at) == dir {
			names = append(names, path.Base(at))
		}
	}
	slices.Sort(names)
	return names, nil
}
