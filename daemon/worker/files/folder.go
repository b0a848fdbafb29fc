package files

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/apply"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// site is a folder and the place that it has in a copy's trees. The paths of
// those trees start at their top, and the paths that users see at the folder.
type site struct {
	Folder
	Span
}

func (s site) topPath() string  { return cmp.Or(s.Top, s.Path) }
func (s site) workTree() string { return cmp.Or(s.WorkTree, tree.Top) }

// show turns a path from the top into one from the folder.
func (s site) show(at string) string {
	if s.WorkTree == "" {
		return at
	}
	shown, _ := filepath.Rel(s.WorkTree, at) // both are relative
	return shown
}

func (s site) showAll(paths []string) []string {
	shown := make([]string, len(paths))
	for i, at := range paths {
		shown[i] = s.show(at)
	}
	return shown
}

// showError gives the paths of a conflict as users know them.
func (s site) showError(err error) error {
	if failure, ok := errors.AsType[*api.Error](err); ok {
		failure.Paths = s.showAll(failure.Paths)
		for i := range failure.Conflicts {
			failure.Conflicts[i].Path = s.show(failure.Conflicts[i].Path)
		}
	}
	return err
}

// inFolder adapts a rule about the folder's paths. It holds for nothing outside them.
func (s site) inFolder(rule ignoreRule) ignoreRule {
	if s.WorkTree == "" {
		return rule
	}
	return func(at string, isDir bool) (bool, error) {
		if inner, ok := strings.CutPrefix(at, s.WorkTree+"/"); ok {
			return rule(inner, isDir)
		}
		return false, nil
	}
}

func (s site) excluded() func(at string, isDir bool) bool {
	patterns := git.NewPatterns(s.Exclude)
	rule := s.inFolder(func(at string, isDir bool) (bool, error) { return len(s.Exclude) > 0 && patterns.Match(at, isDir), nil })
	return func(at string, isDir bool) bool {
		excluded, _ := rule(at, isDir)
		return excluded
	}
}

// omitter tells what no copy has. A lock file of git's would never be released there.
func (s site) omitter() func(at string, isDir bool) bool {
	excluded := s.excluded()
	return func(at string, isDir bool) bool {
		return isDir && apply.IsStaging(path.Base(at)) || git.Classify(at) == git.Transient || excluded(at, isDir) ||
			s.WorkTree != "" && !related(at, s.WorkTree) && !related(at, s.CommonDir)
	}
}

func related(a, b string) bool { return tree.Within(a, b) || tree.Within(b, a) }

// spanOf takes in the folder's git directory if that lies outside it, names the
// folder as its own, and is near enough for one rename to reach both.
func spanOf(folder string) Span {
	if folder == "" {
		return Span{}
	}
	found := git.Discover(folder)
	if found == nil || found.WorkTree != folder || related(found.CommonDir, folder) || !found.OwnsWorkTree() {
		return Span{}
	}
	span := Span{Top: folder}
	for !tree.Within(found.CommonDir, span.Top) {
		span.Top = path.Dir(span.Top)
	}
	span.WorkTree, _ = filepath.Rel(span.Top, folder)
	span.CommonDir, _ = filepath.Rel(span.Top, found.CommonDir)
	span.GitDir, _ = filepath.Rel(span.Top, found.GitDir)
	if git.Classify(span.CommonDir) == git.Outside || git.Classify(span.WorkTree) != git.Outside || !span.canBeListed() {
		return Span{}
	}
	return span
}

// canBeListed reports whether a scan from the top gets to both ends, with no mount on the way.
func (s Span) canBeListed() bool {
	top, err := openFolder(s.Top)
	if err != nil {
		return false
	}
	defer top.Close()
	for _, dir := range []string{s.WorkTree, s.CommonDir} {
		for ; dir != tree.Top; dir = path.Dir(dir) {
			fd, err := tree.FolderRoot(top).Open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
			if err != nil {
				return false
			}
			_ = unix.Close(fd)
		}
	}
	return true
}

// open returns the real top, provided that the folder and its git directory are in their places.
func (s site) open() (*os.File, error) {
	if s.Top != "" {
		for _, end := range []string{s.Path, path.Join(s.Top, s.GitDir)} {
			dir, err := openFolder(end)
			if err != nil {
				return nil, err
			}
			_ = dir.Close()
		}
	}
	return openFolder(s.topPath())
}

// openFolder refuses a path that has come to lead through a symlink: it names another folder.
func openFolder(at string) (*os.File, error) {
	if !path.IsAbs(at) {
		return nil, api.Errorf(api.KindRequest, "this needs a task with a folder").
			WithFix("make one with `runeward new DIR`")
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, at, &unix.OpenHow{
		Flags:   unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	switch {
	case err == nil:
		return os.NewFile(uintptr(fd), at), nil
	case tree.Vanished(err):
		return nil, api.Errorf(api.KindEnvironment, "the folder %q has been moved or deleted", at).
			WithFix("put it back at that path, as a directory and not a link, and try again")
	case errors.Is(err, fs.ErrPermission):
		return nil, api.Errorf(api.KindEnvironment, "you may not read the folder %q", at).
			WithFix("check its owner and mode, and those of the directories above it")
	}
	return nil, api.Errorf(api.KindEnvironment, "cannot open the folder %q: %v", at, err).
		WithFix("check that its file system is mounted and working")
}
