package hostview

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runeward/runeward/internal/lexical"
)

// maxMounts bounds what is shown unasked: each mount slows a sandbox's start.
const maxMounts = 60

type mount struct {
	Mount
	dev uint64
}

// isOwn reports whether the sandbox has its own of path: in its copy, home, /tmp or image.
func (v *view) isOwn(path string) bool {
	return v.request.Image != nil || withinAny(path, []string{v.folder, v.realHome, "/tmp", "/dev/shm"})
}

// shows reports whether the host's path is in the view, unless it is covered.
func (v *view) shows(path string) bool {
	if lexical.Within(path, v.folder) {
		return false
	}
	from := ""
	for _, dir := range systemDirList() {
		if lexical.Within(path, dir) && v.request.Image == nil {
			from = dir
		}
	}
	for _, m := range v.mounts {
		if lexical.Within(path, m.Path) && len(m.Path) > len(from) {
			from = m.Path
		}
	}
	if !v.request.showsOwnTools() {
		return from != ""
	}
	// The sandbox's home lies over whatever holds the real one.
	return from != "" && (!lexical.Within(path, v.realHome) || lexical.Within(from, v.realHome) || v.isHole(from))
}

func (v *view) isHole(path string) bool {
	return slices.ContainsFunc(v.mounts, func(m mount) bool { return m.Required && m.Path == path })
}

// mayShow reports whether a place is fit to be shown unasked.
func (v *view) mayShow(p place) bool {
	return v.mayShowInProject(p) && !withinAny(p.path, v.private) && !withinAny(p.path, v.projects)
}

func (v *view) mayShowInProject(p place) bool {
	isHome := filepath.Dir(p.path) == "/home" || holdsAny(p.path, []string{v.realHome, account().HomeDir})
	isRuntime := isKernelPath(p.path) || lexical.Within(p.path, "/run") && !strings.HasPrefix(p.path, "/run/media/")
	return p.mountable() && !isHome && !isRuntime && !lexical.Within(v.folder, p.path) &&
		!slices.Contains(v.broad, p.path) && !slices.Contains(v.personal, p.path) &&
		!withinAny(p.path, v.secrets) && !withinAny(p.path, v.hides)
}

// show adds a place to the view if that is safe, and reports whether it was.
func (v *view) show(p place, access Access) bool {
	if lexical.Within(p.path, v.folder) {
		v.links = append(v.links, p.links...)
	}
	if !v.mayShow(p) {
		return false
	}
	v.add(p, access)
	return true
}

// add merges a place into the mounts. A mount does not show another file
// system below it, so only places on one device merge.
func (v *view) add(p place, access Access) {
	v.links = append(v.links, p.links...)
	if p.isFile() {
		access = ReadOnly
	}
	if access == ReadOnly && withinAny(p.path, systemDirList()) && v.shows(p.path) {
		return
	}
	for i, m := range v.mounts {
		switch {
		case !lexical.Within(p.path, m.Path) || m.dev != p.dev && m.Access != Writable:
		case !m.Required:
			v.mounts[i].Access = min(m.Access, access)
			return
		case m.Access == Writable || access == ReadOnly || m.Path == p.path:
			return
		}
	}
	v.mounts = slices.DeleteFunc(v.mounts, func(m mount) bool {
		nested := !m.Required && lexical.Within(m.Path, p.path) && m.dev == p.dev
		if nested {
			access = min(access, m.Access)
		}
		return nested
	})
	if len(v.mounts) >= maxMounts {
		v.notice("some tools are not in the sandbox, which shows at most %d places; shorten PATH or use --reveal", maxMounts)
		return
	}
	v.mounts = append(v.mounts, mount{Mount: Mount{Path: p.path, Access: access}, dev: p.dev})
}

func (v *view) finishMounts() []Mount {
	mounts := make([]Mount, len(v.mounts))
	for i, m := range v.mounts {
		mounts[i] = m.Mount
	}
	slices.SortFunc(mounts, func(a, b Mount) int { return cmp.Compare(a.Path, b.Path) })
	return mounts
}

// finishLinks returns the links on the way to mounts that no mount shows.
func (v *view) finishLinks() map[string]string {
	links := map[string]string{}
	for _, l := range v.links {
		if v.shows(l.at) || withinAny(l.at, v.hides) || isKernelPath(l.at) {
			continue
		}
		// If ~/.cache is a link, it must stay writable: link just the part that is shown.
		if lexical.Within(l.at, v.realHome) && !v.shows(l.target) && !lexical.Within(l.target, v.folder) {
			l.at, l.target = filepath.Join(l.at, l.rest), filepath.Join(l.target, l.rest)
		}
		links[l.at] = l.target
	}
	for at := range links {
		for dir := filepath.Dir(at); dir != "/"; dir = filepath.Dir(dir) {
			if _, linked := links[dir]; linked {
				delete(links, at)
			}
		}
	}
	return links
}
