package hostview

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/internal/lexical"
	"golang.org/x/sys/unix"
)

// maxHoles bounds the paths of one command's options.
const maxHoles = 100

func (v *view) applyHoles() error {
	holes := v.request.Holes
	paths := slices.Concat(holes.Hide, holes.Reveal, holes.AllowWrite)
	if len(paths) > maxHoles {
		return api.Errorf(api.KindRequest, "%d paths to hide, reveal or write; the limit is %d", len(paths), maxHoles).
			WithFix("name a directory that holds several of them")
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) || strings.Contains(path, "\x00") || len(path) >= unix.PathMax {
			return api.Errorf(api.KindRequest, "%.200q is not an absolute path", path).WithFix("give the whole path")
		}
	}
	for _, path := range holes.Hide {
		if err := v.hide(path); err != nil {
			return err
		}
	}
	for _, path := range holes.Reveal {
		if err := v.open("--reveal", path, ReadOnly); err != nil {
			return err
		}
	}
	for _, path := range holes.AllowWrite {
		if err := v.open("--allow-write", path, Writable); err != nil {
			return err
		}
	}
	return nil
}

func badHole(option, path, cause, fix string) error {
	return api.Errorf(api.KindRequest, "%s %q: %s", option, path, cause).WithFix("%s", fix)
}

func (v *view) open(option, path string, access Access) error {
	found := v.locate(path)
	switch {
	case lexical.Within(found.path, v.folder):
		return badHole(option, path, "it is part of the task's folder, which only commit changes",
			"leave the option out: the command can read and write its copy. For a link, name its target")
	case access == ReadOnly && lexical.Within(v.folder, found.path):
		return badHole(option, path, "it holds the task's own folder", "name the directories beside the folder one by one")
	case withinAny(found.path, v.private):
		return badHole(option, path, "it belongs to Runeward's state or to another task", "name a path outside it")
	case found.path == "/" || isKernelPath(found.path):
		return badHole(option, path, "the sandbox has its own", "name a narrower path that holds ordinary files")
	case !found.exists():
		return badHole(option, path, "no such file or directory, or no permission to reach it", "check the path, or create it first")
	case !found.mountable():
		return badHole(option, path, "it is a socket, a pipe or a device", "name a file or a directory")
	case slices.Contains(v.hides, found.path):
		return badHole(option, path, "--hide names it too", "leave one of the two out")
	}
	v.mounts = slices.DeleteFunc(v.mounts, func(m mount) bool { return m.Path == found.path })
	v.mounts = append(v.mounts, mount{Mount: Mount{Path: found.path, Access: access, Required: true}, dev: found.dev})
	v.links = append(v.links, found.links...)
	return nil
}

func (v *view) hide(path string) error {
	// Links in /proc mean something else in the sandbox.
	if path = filepath.Clean(path); isKernelPath(path) {
		v.hides = append(v.hides, path)
		return nil
	}
	found := v.locate(path)
	switch {
	case found.path == "/" || found.path == v.folder:
		return badHole("--hide", path, "the command runs there", "name a path inside it")
	case found.exists() || lexical.Within(found.path, v.folder):
	case v.isOwn(found.path):
		v.notice("--hide %q: no such path on the host; it is hidden if the task has made it", path)
	default:
		return badHole("--hide", path, "no such file or directory", "check the path")
	}
	v.hides = append(v.hides, found.path)
	// The task's home has its own file where the real one has a link.
	if rest, ok := strings.CutPrefix(path, v.home+"/"); ok && !lexical.Within(path, v.folder) {
		if v.request.Image != nil {
			v.ownHides = append(v.ownHides, filepath.Join(imageHome, rest))
		} else if len(found.links) > 0 {
			v.ownHides = append(v.ownHides, filepath.Join(v.realHome, rest))
		}
	}
	return nil
}
