package repo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/tree"
)

const (
	workshopPrefix = "git-"
	// How long git may take in all, to read and to write.
	reviewTime = 2 * time.Minute
	writeTime  = 10 * time.Minute
)

// workshop is the scratch space of one job, and all that git may write.
type workshop struct {
	path     string
	deadline time.Time
	names    int
	opened   []*os.File
}

func (e *Engine) newWorkshop(allowed time.Duration) (*workshop, error) {
	dir, err := os.MkdirTemp(e.scratch, workshopPrefix)
	if err != nil {
		return nil, err
	}
	w := &workshop{path: dir, deadline: time.Now().Add(allowed)}
	if err := errors.Join(os.Mkdir(w.workTree(), 0o700), os.Mkdir(w.noObjects(), 0o700)); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func sweepWorkshops(scratch string) {
	entries, _ := os.ReadDir(scratch) // the first job reports what is wrong with it
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), workshopPrefix) {
			_ = os.RemoveAll(filepath.Join(scratch, entry.Name()))
		}
	}
}

func (w *workshop) close() {
	for _, file := range w.opened {
		_ = file.Close()
	}
	_ = os.RemoveAll(w.path) // or else the next engine does
}

// workTree and noObjects are empty directories that git insists on.
func (w *workshop) workTree() string  { return w.path + "/work" }
func (w *workshop) noObjects() string { return w.path + "/objects" }

// newPath returns a path that nothing has yet.
func (w *workshop) newPath() string {
	w.names++
	return w.path + "/" + strconv.Itoa(w.names)
}

// stack reads directories as one tree, the first on top.
func (w *workshop) stack(dirs ...string) (*tree.Node, error) {
	var roots []*tree.Root
	for _, dir := range dirs {
		file, err := os.Open(dir)
		if err != nil {
			return nil, err
		}
		w.opened, roots = append(w.opened, file), append(roots, tree.FolderRoot(file))
	}
	return tree.Stack(roots...)
}

// node reads an entry of the workshop.
func (w *workshop) node(path string) (*tree.Node, error) {
	dir, err := w.stack(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return dir.Child(filepath.Base(path))
}

// copyFile keeps a file's bytes, permissions and mtime.
func copyFile(from *tree.Node, to string) error {
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = errors.Join(copyContent(file, from), unix.Fchmod(int(file.Fd()), from.Stat.Mode&tree.Permissions|unix.S_IRUSR), file.Close())
	return errors.Join(err, os.Chtimes(to, time.Time{}, time.Unix(from.Stat.Mtim.Unix())))
}

// linkFile goes by descriptor, since a command may be rearranging the path.
func linkFile(from *tree.Node, to string) error {
	file, err := from.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	if unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(int(file.Fd())), unix.AT_FDCWD, to, unix.AT_SYMLINK_FOLLOW) == nil {
		return nil
	}
	return copyFile(from, to)
}

// makeDir gives a new directory the permissions of another.
func makeDir(like *tree.Node, path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return unix.Chmod(path, like.Stat.Mode&tree.Permissions|unix.S_IRWXU)
}

// replaceFile never writes to an existing file, which may have other names.
func replaceFile(path, content string) error {
	if err := errors.Join(os.RemoveAll(path), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

// readText returns the content of a file or link, and nothing for any other entry.
func readText(node *tree.Node, limit int64) (string, error) {
	if !node.IsFile() && !node.IsSymlink() {
		return "", nil
	}
	if node.Stat.Size > limit {
		_, path := node.Source()
		return "", fmt.Errorf("%s is larger than %d MiB", path, limit>>20)
	}
	var text strings.Builder
	err := copyContent(&text, node)
	return text.String(), err
}

func readTextAt(top *tree.Node, path string, limit int64) (string, error) {
	node, err := top.Find(path)
	if err != nil {
		return "", err
	}
	return readText(node, limit)
}

// walk visits an entry and all beneath it, parents first.
func walk(path string, node *tree.Node, visit func(path string, node *tree.Node) error) error {
	if node == nil {
		return nil
	}
	if refusal := tree.CheckLimits(path, 0); refusal != nil {
		return refusal
	}
	if err := visit(path, node); err != nil {
		return err
	}
	return node.Each(func(name string, child *tree.Node) error { return walk(tree.Join(path, name), child, visit) })
}
