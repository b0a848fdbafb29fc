package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/runeward/runeward/client/api"
	"golang.org/x/sys/unix"
)

// Ignorer tells which paths of a real folder git ignores. It reads each file
// once, when an answer first needs it, and is safe for concurrent use.
type Ignorer struct {
	folder *os.File
	// above is the folder's absolute path. Paths are judged in absolute form,
	// so that the rules above the folder need no special case.
	above []string

	mu   sync.Mutex
	root *directory // the folder's own
}

// directory is what decides about the entries of one directory.
type directory struct {
	parent   *directory // nil at the outermost directory that counts
	depth    int        // the number of names in its absolute path
	absent   bool       // from the real folder, so there is nothing to read below
	excluded bool       // a rule matches it or a directory above it
	rules    *Patterns
	tree     *workTree // nil outside any repository
	children map[string]*directory
}

type workTree struct {
	outer   *workTree
	depth   int
	exclude *Patterns
	tracked func() (trackedPaths, error)
}

// NewIgnorer borrows folder, which must stay open until [Ignorer.Close].
// folderPath is its absolute path, free of symlinks.
func NewIgnorer(folder *os.File, folderPath string) *Ignorer {
	return &Ignorer{folder: folder, above: splitPath(folderPath)}
}

// Close drops what the Ignorer has read. It leaves the folder open.
func (g *Ignorer) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.root = nil
}

// Ignored reports whether path, which need not exist, is untracked and is
// matched by a .gitignore or info/exclude, itself or through a directory above
// it. A directory with tracked content is not ignored, and a git directory is
// ignored only along with the directory that holds it.
func (g *Ignorer) Ignored(path string, isDir bool) (bool, error) {
	inside := splitPath(path)
	if i := slices.IndexFunc(inside, isDotGit); i >= 0 {
		inside, isDir = inside[:i], true
	}
	if len(inside) == 0 {
		return false, nil
	}
	names := slices.Concat(g.above, inside)
	dir, err := g.directoryAt(names[:len(names)-1])
	if err != nil || !dir.excludes(names, isDir) {
		return false, err
	}
	tracked, err := dir.tracks(names, isDir)
	return !tracked && err == nil, err
}

// excludes reports whether the rules match names, an entry of d.
func (d *directory) excludes(names []string, isDir bool) bool {
	if d.excluded {
		return true
	}
	for at := d; at != nil && (d.tree == nil || at.depth >= d.tree.depth); at = at.parent {
		if excluded, decided := at.rules.decide(names[at.depth:], isDir); decided {
			return excluded
		}
	}
	if d.tree == nil {
		return false
	}
	excluded, _ := d.tree.exclude.decide(names[d.tree.depth:], isDir)
	return excluded
}

// tracks reports whether a repository around names, an entry of d, tracks it.
func (d *directory) tracks(names []string, isDir bool) (bool, error) {
	for tree := d.tree; tree != nil; tree = tree.outer {
		paths, err := tree.tracked()
		if err != nil {
			return false, err
		}
		if paths.holds(strings.Join(names[tree.depth:], "/"), isDir) {
			return true, nil
		}
	}
	return false, nil
}

func (g *Ignorer) directoryAt(names []string) (dir *directory, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.root == nil {
		if g.root, err = g.loadRoot(); err != nil {
			return nil, err
		}
	}
	for dir = g.root; dir.depth < len(names); {
		name := names[dir.depth]
		child := dir.children[name]
		if child == nil {
			if child, err = g.load(dir, names[:dir.depth+1]); err != nil {
				return nil, err
			}
			if dir.children == nil {
				dir.children = map[string]*directory{}
			}
			dir.children[strings.Clone(name)] = child
		}
		dir = child
	}
	return dir, nil
}

func (g *Ignorer) loadRoot() (dir *directory, err error) {
	top := len(g.above)
	if repository := Discover(absolute(g.above)); repository != nil {
		top = len(splitPath(repository.WorkTree))
	}
	for depth := top; depth <= len(g.above); depth++ {
		if dir, err = g.load(dir, g.above[:depth]); err != nil {
			return nil, err
		}
	}
	if !dir.excluded {
		return dir, nil
	}
	// A folder that the enclosing repository wholly ignores, as one for dotfiles
	// in the home does, is no part of it. Otherwise nothing could be committed.
	switch tracked, err := dir.parent.tracks(g.above, true); {
	case err != nil:
		return nil, err
	case tracked:
		return dir, nil
	default:
		return g.load(nil, g.above)
	}
}

func (g *Ignorer) load(parent *directory, names []string) (dir *directory, err error) {
	dir = &directory{parent: parent, depth: len(names)}
	if parent != nil {
		dir.tree, dir.absent, dir.excluded = parent.tree, parent.absent, parent.excludes(names, true)
	}
	if dir.absent {
		return dir, nil
	}
	if dir.excluded {
		// Only a submodule starts afresh below an excluded directory.
		if tracked, err := parent.tracks(names, true); !tracked {
			dir.absent = true
			return dir, err
		}
	}
	fd, err := g.open(names)
	if dir.absent = isUnreachable(err); dir.absent {
		return dir, nil
	}
	if err != nil {
		return nil, unreadable(absolute(names), err)
	}
	defer unix.Close(fd)
	if repository := repositoryAt(absolute(names)); repository != nil {
		dir.excluded = false
		if dir.tree, err = newWorkTree(repository, dir.tree); err != nil {
			return nil, err
		}
	}
	if dir.excluded {
		return dir, nil
	}
	content, err := readRegular(fd, ".gitignore", unix.RESOLVE_NO_SYMLINKS, maxTextSize)
	if err != nil {
		return nil, unreadable(filepath.Join(absolute(names), ".gitignore"), err)
	}
	dir.rules = parseIgnoreFile(content)
	return dir, nil
}

func (g *Ignorer) open(names []string) (int, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if len(names) < len(g.above) {
		return unix.Openat2(unix.AT_FDCWD, absolute(names), how)
	}
	return unix.Openat2(int(g.folder.Fd()), "."+absolute(names[len(g.above):]), how)
}

func newWorkTree(repository *Repository, outer *workTree) (*workTree, error) {
	excludePath := filepath.Join(repository.CommonDir, "info/exclude")
	content, err := readRegular(unix.AT_FDCWD, excludePath, 0, maxTextSize)
	if err != nil {
		return nil, unreadable(excludePath, err)
	}
	tracked := sync.OnceValues(func() (trackedPaths, error) {
		paths, err := loadTracked(repository.GitDir)
		if err != nil {
			return nil, unreadable(filepath.Join(repository.GitDir, "index"), err)
		}
		return paths, nil
	})
	return &workTree{outer: outer, depth: len(splitPath(repository.WorkTree)), exclude: parseIgnoreFile(content), tracked: tracked}, nil
}

func absolute(names []string) string { return "/" + strings.Join(names, "/") }

func unreadable(path string, err error) error {
	return api.Errorf(api.KindEnvironment, "cannot tell which files git ignores: %s: %v", path, err).
		WithFix("repair that file and try again")
}
