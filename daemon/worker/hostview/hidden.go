package hostview

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/internal/lexical"
)

// maxHidden bounds the covers, each of which is a mount.
const maxHidden = 500

// movedPaths reads a table whose entries start at a variable, and leaves out those whose variable is unset.
func (c *caller) movedPaths(table string) []string {
	var paths []string
	for entry := range strings.FieldsSeq(table) {
		if variable, rest, _ := strings.Cut(entry, "/"); c.pathIn(variable) != "" {
			paths = append(paths, filepath.Join(c.pathIn(variable), rest))
		}
	}
	return paths
}

// doubt notes the settings files of a tool installed at prefix.
func (v *view) doubt(prefix string) {
	for name := range strings.FieldsSeq(doubtfulInPrefix) {
		v.doubts = append(v.doubts, prefix+"/"+name)
	}
}

// hidden lists what must be covered, once the mounts are known.
func (v *view) hidden() ([]string, error) {
	var covers []string
	for _, path := range slices.Concat(v.secrets, v.leakingSettings()) {
		// The folder may be the home, or a checkout of dotfiles.
		if lexical.Within(path, v.folder) && path != v.folder && v.resolve(path, "").exists() {
			v.notice("%q is hidden in the copy: it holds credentials or private data", path)
			covers = append(covers, path)
		}
		covers = v.cover(covers, path)
	}
	for _, path := range slices.Concat(v.private, v.projects, v.personal) {
		covers = v.cover(covers, path)
	}
	for _, path := range v.hides {
		if isKernelPath(path) || v.isOwn(path) && !holdsAny(path, append(v.wanted(), v.realHome)) {
			covers = append(covers, path)
		}
		covers = v.cover(covers, path)
	}
	for _, path := range v.ownHides {
		if !v.shows(path) && !holdsAny(path, v.wanted()) {
			covers = append(covers, path)
		}
	}
	if covers = outermost(covers); len(covers) > maxHidden {
		return nil, api.Errorf(api.KindRequest, "the sandbox would have to hide %d paths; the limit is %d", len(covers), maxHidden).
			WithFix("give narrower paths to --reveal and --allow-write")
	}
	return covers, nil
}

// wanted lists what no cover may take away.
func (v *view) wanted() []string {
	paths := []string{v.folder}
	for _, m := range v.mounts {
		if m.Required {
			paths = append(paths, m.Path)
		}
	}
	return paths
}

// cover adds path if the view shows it. Where it holds something wanted, all
// else in it is covered instead.
func (v *view) cover(covers []string, path string) []string {
	if !v.shows(path) || v.isHole(path) || !v.locate(path).exists() {
		return covers
	}
	if !holdsAny(path, v.wanted()) {
		return append(covers, path)
	}
	for _, entry := range v.list(path) {
		// Covering a link would cover its target.
		if below := filepath.Join(path, entry.Name()); !v.lstat(below).isLink() {
			covers = v.cover(covers, below)
		}
	}
	return covers
}

// leakingSettings returns the settings files in view that hold a credential.
func (v *view) leakingSettings() []string {
	if v.request.showsNothing() {
		return nil
	}
	doubts := slices.Concat(v.doubts, v.npmrcs())
	for _, m := range v.mounts {
		if listed("miniconda3 anaconda3 miniforge3 mambaforge micromamba mamba", filepath.Base(m.Path)) {
			doubts = append(doubts, m.Path+"/.condarc", m.Path+"/.mambarc")
		}
	}
	return slices.DeleteFunc(v.realPaths(doubts), func(path string) bool {
		if !v.shows(path) || !v.watch(path).isFile() {
			return true
		}
		content, err := readSettings(path)
		return err == nil && !holdsCredentials(string(content))
	})
}

// outermost sorts paths and drops those within others.
func outermost(paths []string) []string {
	// With a final slash, a directory sorts right before its content.
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(a+"/", b+"/") })
	var kept []string
	for _, path := range paths {
		if len(kept) == 0 || !lexical.Within(path, kept[len(kept)-1]) {
			kept = append(kept, path)
		}
	}
	return kept
}
