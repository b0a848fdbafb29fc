package apply

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var itemTime = time.Unix(1_600_000_000, 123)

type item struct {
	Mode uint32
	Data string
}

func file(data string) item   { return item{unix.S_IFREG | 0o644, data} }
func link(target string) item { return item{unix.S_IFLNK | 0o777, target} }
func dir(perm uint32) item    { return item{Mode: unix.S_IFDIR | perm} }

func (i item) perm(perm uint32) item { return item{i.Mode&unix.S_IFMT | perm, i.Data} }

// model is a Tree in memory.
type model map[string]item

// with returns m with other's items and any missing parents. A zero item deletes a subtree.
func (m model) with(other model) model {
	out := model{".": dir(0o755)}
	maps.Copy(out, m)
	for _, at := range other.paths() {
		if isDir(out[at].Mode) && !isDir(other[at].Mode) {
			maps.DeleteFunc(out, func(p string, _ item) bool { return strings.HasPrefix(p, at+"/") })
		}
		if out[at] = other[at]; other[at] == (item{}) {
			delete(out, at)
		}
	}
	for _, at := range out.paths() {
		for at = path.Dir(at); out[at] == (item{}); at = path.Dir(at) {
			out[at] = dir(0o755)
		}
	}
	return out
}

func (m model) paths() []string { return slices.Sorted(maps.Keys(m)) }

func (m model) differing(other model) []string {
	both := maps.Clone(m)
	maps.Copy(both, other)
	return slices.DeleteFunc(both.paths(), func(at string) bool { return m[at] == other[at] })
}

func (m model) Lstat(at string) (unix.Stat_t, error) {
	it, ok := m[at]
	if !ok {
		return unix.Stat_t{}, fs.ErrNotExist
	}
	when, size := unix.NsecToTimespec(itemTime.UnixNano()), int64(len(it.Data))
	return unix.Stat_t{Mode: it.Mode, Size: size, Blocks: size, Atim: when, Mtim: when}, nil
}

func (m model) Open(at string) (*os.File, error) {
	fd, err := unix.MemfdCreate("model", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), at)
	_, err = f.WriteAt([]byte(m[at].Data), 0)
	return f, err
}

func (m model) Readlink(at string) (string, error) { return m[at].Data, nil }

func (m model) Names(in string) (names []string, _ error) {
	for _, at := range m.paths() {
		if at != "." && path.Dir(at) == in {
			names = append(names, path.Base(at))
		}
	}
	return names, nil
}

// snapshot reads a directory as root, so whatever its modes.
func snapshot(t tester, top string) model {
	t.Helper()
	root, err := os.OpenRoot(top)
	must(t, err)
	defer root.Close()
	m := model{}
	var visit func(at string)
	visit = func(at string) {
		info, err := root.Lstat(at)
		must(t, err)
		it := item{Mode: info.Sys().(*syscall.Stat_t).Mode}
		switch {
		case isLink(it.Mode):
			it.Data, err = root.Readlink(at)
		case isRegular(it.Mode):
			var data []byte
			data, err = root.ReadFile(at)
			it.Data = string(data)
		case isDir(it.Mode):
			listing, err := root.Open(at)
			must(t, err)
			names, err := listing.Readdirnames(-1)
			must(t, errors.Join(err, listing.Close()))
			for _, name := range names {
				visit(join(at, name))
			}
		}
		must(t, err)
		m[at] = it
	}
	visit(".")
	return m
}
