package git

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Part says what a path is to git, and so how a change to it is treated.
type Part uint8

// Parts.
const (
	// Outside is not in a git directory.
	Outside Part = iota
	// Object is a loose object, a pack, an index of those, an LFS object, or a directory for them.
	Object
	// Ref is HEAD, a ref or a store of refs.
	Ref
	// Index is the staging area.
	Index
	// Log is bookkeeping, such as a reflog.
	Log
	// Transient belongs to a running git: neither shown nor committed.
	Transient
	// Held is unknown or could make git run a program.
	Held
)

const dotGit = ".git"

// Classify tells the part of a path relative to the folder.
//
// A directory's path ends in a slash. That matters where the name does not
// tell: ".git/" is [Log], but ".git" may be a file and is [Held]. Callers that
// know the entry's type should use [ClassifyEntry].
func Classify(path string) Part {
	if !mayHoldDotGit(path) {
		return Outside
	}
	names := splitPath(path)
	start := slices.IndexFunc(names, isDotGit)
	if start < 0 {
		return Outside
	}
	inner := names[start+1:]
	if names[start] != dotGit || slices.ContainsFunc(inner, isDotGit) {
		return Held
	}
	isDir := strings.HasSuffix(path, "/")
	if len(inner) > 0 && inner[0] == "modules" {
		return classifyInModules(inner[1:], isDir)
	}
	return classifyInGitDir(inner, isDir)
}

// ClassifyEntry is [Classify] for an entry of a known type. In a git directory
// it holds whatever is neither file nor directory, since git follows links.
func ClassifyEntry(path string, mode fs.FileMode) Part {
	part := Classify(path)
	switch {
	case part == Outside || part == Transient || mode.IsRegular():
		return part
	case mode.IsDir():
		return Classify(path + "/")
	default:
		return Held
	}
}

// mayHoldDotGit spares most paths an allocation.
func mayHoldDotGit(path string) bool {
	return strings.Contains(path, ".g") || strings.Contains(path, ".G")
}

func isDotGit(name string) bool { return strings.EqualFold(name, dotGit) }

func classifyInGitDir(names []string, isDir bool) Part {
	if len(names) == 0 {
		return partIf(isDir, Log)
	}
	if strings.HasSuffix(names[len(names)-1], ".lock") {
		return Transient
	}
	top, below := names[0], names[1:]
	switch top {
	case "objects":
		return classifyInObjects(below)
	case "lfs":
		return classifyInLFS(below)
	case "refs":
		return partIf(len(below) == 0 || !strings.EqualFold(below[0], "replace"), Ref)
	case "reftable":
		return partIf(len(below) <= 1, Ref)
	case "logs":
		return Log
	case "info":
		return partIf(isDir && len(below) == 0 || slices.Equal(below, []string{"refs"}), Log)
	}
	if len(below) > 0 || isDir {
		return Held
	}
	return classifyTopFile(top)
}

func classifyTopFile(name string) Part {
	switch name {
	case "HEAD", "packed-refs", "shallow":
		return Ref
	case "index":
		return Index
	case "COMMIT_EDITMSG", "TAG_EDITMSG", "ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "MERGE_HEAD", "MERGE_MODE",
		"MERGE_MSG", "MERGE_RR", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD":
		return Log
	case "gc.pid", "gc.log", "packed-refs.new":
		return Transient
	}
	id, shared := strings.CutPrefix(name, "sharedindex.")
	return partIf(shared && isHex(id), Index)
}

func classifyInObjects(names []string) Part {
	if slices.ContainsFunc(names, isTemporary) {
		return Transient
	}
	if len(names) == 0 {
		return Object
	}
	top, below := names[0], names[1:]
	switch top {
	case "info":
		return partIf(len(below) == 0 || slices.Contains([]string{"packs", "commit-graph", "commit-graphs"}, below[0]), Object)
	case "pack":
		return partIf(len(below) == 0 || strings.HasPrefix(below[0], "multi-pack-index") || len(below) == 1 && isPackFile(below[0]), Object)
	default:
		return partIf(len(top) == 2 && len(below) <= 1 && isHex(strings.Join(names, "")), Object)
	}
}

func classifyInLFS(names []string) Part {
	if len(names) == 0 {
		return Object
	}
	if slices.Contains([]string{"tmp", "incomplete", "cache"}, names[0]) {
		return Transient
	}
	return partIf(names[0] == "objects" && isHex(strings.Join(names[1:], "")), Object)
}

// classifyInModules cannot tell where a submodule's name ends, since names
// hold slashes: "a/logs/config" is a log of "a" or the config of "a/logs". So
// a path is held if any reading of it is dangerous.
func classifyInModules(names []string, isDir bool) Part {
	part := Held
	for start := 1; start <= len(names) && part == Held; start++ {
		part = classifyInGitDir(names[start:], isDir)
	}
	if part == Transient {
		return part
	}
	for i := 1; i < len(names); i++ {
		if steersGit(names[i-1], names[i], names[i+1:]) {
			return Held
		}
	}
	if len(names) == 0 {
		return partIf(isDir, Log)
	}
	return part
}

// steersGit reports whether name could be an entry of a git directory that
// changes what git does.
func steersGit(parent, name string, below []string) bool {
	switch strings.ToLower(name) {
	case "config", "config.worktree", "hooks", "commondir", "gitdir", "worktrees", "rebase-merge", "rebase-apply", "sequencer", "rr-cache":
		return true
	case "remotes", "branches":
		return parent != "refs"
	case "replace":
		return strings.EqualFold(parent, "refs")
	case "info":
		if parent == "objects" {
			return classifyInObjects(append([]string{name}, below...)) == Held
		}
		return len(below) > 0 && !slices.Equal(below, []string{"refs"})
	}
	return false
}

func partIf(known bool, part Part) Part {
	if known {
		return part
	}
	return Held
}

func isTemporary(name string) bool {
	return strings.HasPrefix(name, "tmp_") || strings.HasPrefix(name, ".tmp-")
}

func isPackFile(name string) bool {
	return slices.Contains([]string{".pack", ".idx", ".rev", ".bitmap", ".mtimes", ".keep", ".promisor"}, path.Ext(name))
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }
