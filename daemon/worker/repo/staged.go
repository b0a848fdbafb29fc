package repo

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

const (
	maxHashed     = 8 << 30
	maxNormalised = 16 << 20
)

// findMismatches compares the index with the files, which change without it.
func (r *repository) findMismatches() (found []api.Mismatch) {
	for _, name := range sortedKeys(r.edit.Index) {
		change, reason := r.edit.Index[name], ""
		if _, staged := slices.BinarySearch(r.staged, name); staged || change.New == "" {
			reason = r.mismatch(name, change, r.fileIn(r.top.New, name))
		}
		if _, displaced := slices.BinarySearch(r.displaced, name); displaced {
			reason = strings.TrimSuffix("discards the folder's staged version, which no file or commit has; "+reason, "; ")
		}
		if reason != "" {
			found = append(found, api.Mismatch{Path: r.shownFile(name), Reason: reason})
		}
	}
	return found
}

// fileIn returns a file of the work tree. One that cannot be read is absent, and so matches nothing.
func (r *repository) fileIn(top *tree.Node, name string) (file *tree.Node) {
	if r.workTree != "" {
		file, _ = top.Find(tree.Join(r.workTree, name))
	}
	return file
}

// findDisplaced is given the files of the task's HEAD.
func (a *analysis) findDisplaced(r *repository, g gitDir, committed values) (err error) {
	original := committed
	if a.was.commit != a.is.commit {
		if original, err = g.readTree(a.was.commit); err != nil {
			return err
		}
	}
	for _, name := range sortedKeys(a.edit.Index) {
		change := a.edit.Index[name]
		was := firstEntry(change.Old)
		// The sides of an unmerged path come from commits.
		if was.stage != "0" || was.mode == modeSubmodule || was.flags&intentToAdd != 0 ||
			slices.ContainsFunc([]string{change.New, original[name], committed[name]}, func(value string) bool { return firstEntry(value).id == was.id }) {
			continue
		}
		if file := r.fileIn(r.top.Old, name); !file.IsFile() && !file.IsSymlink() || !isBlobOf(was.id, file) {
			a.displaced = append(a.displaced, name)
		}
	}
	return nil
}

// uncommitted returns those of the paths for which the index has something other than the commit.
func (g gitDir) uncommitted(names []string, index moves, commit string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	committed, err := g.readTree(commit)
	return slices.DeleteFunc(names, func(name string) bool {
		entry := firstEntry(index[name].Old)
		isPlaceholder := entry.flags&intentToAdd != 0
		entry.flags = 0
		return isPlaceholder || entry == firstEntry(committed[name])
	}), err
}

func (r *repository) mismatch(name string, change move, file *tree.Node) string {
	was, entry := firstEntry(change.Old), firstEntry(change.New)
	switch {
	case change.New == "":
		if file != nil && (!file.IsDir() || was.mode == modeSubmodule) {
			return "dropped from the index, but the file remains"
		}
	case entry.stage != "0":
		return "unmerged"
	case entry.flags&^was.flags&(assumeUnchanged|skipWorkTree) != 0:
		return "hidden from git status"
	case entry.flags&intentToAdd != 0, entry.mode == was.mode && entry.id == was.id:
	case !r.matchesFile(name, entry, was, file):
		return "staged content is unlike the file"
	}
	return ""
}

func (r *repository) matchesFile(name string, entry, was indexEntry, file *tree.Node) bool {
	switch entry.mode {
	case modeSubmodule:
		return slices.ContainsFunc(r.repositories, func(inner *repository) bool {
			return inner.workTree == tree.Join(r.workTree, name) && inner.is.commit == entry.id
		})
	case modeLink:
		if !file.IsSymlink() {
			return false
		}
	default:
		if !file.IsFile() || entry.mode != was.mode && (entry.mode == modeExecutable) != (file.Stat.Mode&unix.S_IXUSR != 0) {
			return false
		}
	}
	key := name + " " + versionOf(file)
	if known, ok := r.matches.Load(key); ok {
		return known.(bool)
	}
	racy, matches := isRacy(file), isBlobOf(entry.id, file)
	if !racy {
		r.matches.Store(key, matches)
	}
	return matches
}

// isBlobOf runs no filter, but knows what git's line endings and LFS make of a file.
func isBlobOf(id string, file *tree.Node) bool {
	is := func(size int64, write func(io.Writer) error) bool {
		hash := sha1.New()
		if len(id) == 2*sha256.Size {
			hash = sha256.New()
		}
		fmt.Fprintf(hash, "blob %d\x00", size)
		return write(hash) == nil && hex.EncodeToString(hash.Sum(nil)) == id
	}
	isText := func(text string) bool {
		return is(int64(len(text)), func(to io.Writer) error { _, err := io.WriteString(to, text); return err })
	}
	size := file.Stat.Size
	if size > maxHashed {
		return false
	}
	if is(size, func(to io.Writer) error { return copyContent(to, file) }) {
		return true
	}
	if text, err := readText(file, maxNormalised); err == nil && isText(strings.ReplaceAll(text, "\r\n", "\n")) {
		return true
	}
	content := sha256.New()
	return copyContent(content, file) == nil &&
		isText(fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%x\nsize %d\n", content.Sum(nil), size))
}
