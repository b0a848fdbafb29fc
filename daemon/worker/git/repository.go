package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Repository locates the parts of a repository. Its paths are absolute.
type Repository struct {
	WorkTree  string
	GitDir    string // holds HEAD and the index
	CommonDir string // holds objects and refs; differs from GitDir in a linked worktree
}

// Discover returns the repository whose work tree is dir or the nearest
// directory above it, or nil. dir is absolute and free of symlinks. Like git,
// it stays on one file system and distrusts a stranger's repository above dir,
// such as one planted in /tmp.
func Discover(dir string) *Repository {
	var start, here unix.Stat_t
	if unix.Stat(dir, &start) != nil {
		return nil
	}
	for at := dir; ; at = filepath.Dir(at) {
		if repository := repositoryAt(at); repository != nil {
			if unix.Lstat(filepath.Join(at, dotGit), &here) != nil {
				return nil
			}
			trusted := here.Dev == start.Dev && (here.Uid == start.Uid || int(here.Uid) == os.Geteuid())
			if at != dir && !trusted {
				return nil
			}
			return repository
		}
		if at == "/" {
			return nil
		}
	}
}

// repositoryAt returns the repository whose work tree is exactly dir, or nil.
func repositoryAt(dir string) *Repository {
	gitDir := filepath.Join(dir, dotGit)
	var stat unix.Stat_t
	if unix.Stat(gitDir, &stat) != nil {
		return nil
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		if gitDir = readPointer(dir, dotGit, "gitdir: "); gitDir == "" {
			return nil
		}
	}
	commonDir := readPointer(gitDir, "commondir", "")
	if commonDir == "" {
		commonDir = gitDir
	}
	for _, needed := range []string{gitDir + "/HEAD", commonDir + "/objects", commonDir + "/refs"} {
		if unix.Lstat(needed, &stat) != nil {
			return nil
		}
	}
	return &Repository{WorkTree: dir, GitDir: gitDir, CommonDir: commonDir}
}

// readPointer returns the real path that a file in dir names after prefix, or "".
func readPointer(dir, name, prefix string) string {
	content, err := readRegular(unix.AT_FDCWD, filepath.Join(dir, name), 0, 2*unix.PathMax)
	target, ok := strings.CutPrefix(strings.TrimRight(string(content), "\r\n"), prefix)
	if err != nil || !ok {
		return ""
	}
	return resolveFrom(dir, target)
}

// resolveFrom returns the real path of target as seen from dir, or "".
func resolveFrom(dir, target string) string {
	if target == "" {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = dir + "/" + target
	}
	resolved, err := filepath.EvalSymlinks(target)
	if err != nil {
		return ""
	}
	return resolved
}

// Tracks reports whether the index holds dir, a directory of the work tree,
// or anything in it. An unreadable index holds nothing.
func (r *Repository) Tracks(dir string) bool {
	relative, err := filepath.Rel(r.WorkTree, dir)
	if err != nil {
		return false
	}
	paths, _ := loadTracked(r.GitDir)
	return paths.holds(relative, true)
}

// OwnsWorkTree reports whether the git directory names the work tree as its
// own. A .git file proves nothing by itself, since it can name any repository.
func (r *Repository) OwnsWorkTree() bool {
	link := filepath.Join(r.WorkTree, dotGit)
	if r.CommonDir != r.GitDir {
		return filepath.Dir(r.GitDir) == filepath.Join(r.CommonDir, "worktrees") && readPointer(r.GitDir, "gitdir", "") == link
	}
	config, _ := readRegular(unix.AT_FDCWD, filepath.Join(r.GitDir, "config"), 0, maxTextSize)
	return r.GitDir == link || slices.ContainsFunc(ParseConfig(config), func(s Setting) bool {
		return s.Section == "core" && s.Key == "worktree" && resolveFrom(r.GitDir, s.Value) == r.WorkTree
	})
}
