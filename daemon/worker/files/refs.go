package files

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/runeward/runeward/daemon/worker/apply"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

const (
	packedRefs = "packed-refs"
	// maxRefSize is more than a hash or a symbolic ref takes.
	maxRefSize = 4096
)

// requireRefsUnmoved refuses a commit that moves a ref which the folder has
// moved too. Comparing files does not show that: one side may have written the
// ref's own file, and the other packed-refs.
func requireRefsUnmoved(changes []change, base, task, folder func(string) (*os.File, error)) error {
	repositories := map[string][]string{} // loose refs, by git directory
	for _, c := range changes {
		if c.stays || c.part != git.Ref || c.New.IsDir() || c.Old.IsDir() {
			continue
		}
		if dir, name, ok := strings.Cut(c.Path, "/refs/"); ok {
			repositories[dir] = append(repositories[dir], "refs/"+name)
		} else if dir := path.Dir(c.Path); path.Base(c.Path) == packedRefs && repositories[dir] == nil {
			repositories[dir] = []string{}
		}
	}
	var moved []string
	for dir, names := range repositories {
		was, ours, theirs := &refs{open: base, dir: dir}, &refs{open: task, dir: dir}, &refs{open: folder, dir: dir}
		for _, side := range []*refs{was, ours, theirs} {
			side.readPacked()
		}
		for _, packed := range []map[string]string{was.packed, ours.packed} {
			for name := range packed {
				if was.packed[name] != ours.packed[name] {
					names = append(names, name)
				}
			}
		}
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			old, mine, other := was.value(name), ours.value(name), theirs.value(name)
			if mine != old && other != old && other != mine {
				moved = append(moved, path.Join(dir, name))
			}
		}
		if err := errors.Join(was.err, ours.err, theirs.err); err != nil {
			return err
		}
	}
	if len(moved) > 0 {
		return apply.Conflict(moved...)
	}
	return nil
}

// refs reads one git directory's refs, and keeps the first failure.
type refs struct {
	open   func(string) (*os.File, error)
	dir    string
	packed map[string]string
	err    error
}

func (r *refs) read(name string, use func(io.Reader) error) (found bool) {
	file, err := r.open(path.Join(r.dir, name))
	if err == nil {
		found, err = true, errors.Join(use(file), file.Close())
	}
	if r.err == nil && !errors.Is(err, fs.ErrNotExist) && !tree.Vanished(err) {
		r.err = err
	}
	return found
}

func (r *refs) readPacked() {
	r.packed = map[string]string{}
	r.read(packedRefs, func(file io.Reader) error {
		lines := bufio.NewScanner(file)
		for lines.Scan() {
			id, name, _ := strings.Cut(lines.Text(), " ")
			if strings.HasPrefix(name, "refs/") && name == path.Clean(name) {
				r.packed[name] = id
			}
		}
		return lines.Err()
	})
}

// value is empty for a ref that does not exist. A ref's own file overrides the packed one.
func (r *refs) value(name string) string {
	var loose []byte
	found := r.read(name, func(file io.Reader) (err error) {
		loose, err = io.ReadAll(io.LimitReader(file, maxRefSize))
		return err
	})
	if !found {
		return r.packed[name]
	}
	return strings.TrimSpace(string(loose))
}
