package files

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/daemon/worker/merge"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// merged is a file that the task and the folder have both changed.
type merged struct {
	tree.Pair        // the folder's version as it was read, and the result, which is nil if there is none
	conflict  string // empty if the result is clean
	byLines   string
}

// mergeFile combines a change to a regular file with the folder's version of it.
func (r *review) mergeFile(c tree.Pair, now *tree.Node) (result merged, err error) {
	result.Path = c.Path
	mode, agreed := mergeModes(modeOf(c.Old), c.New.Stat.Mode, now.Stat.Mode)
	if !agreed {
		result.conflict = "both sides changed its mode"
		return result, nil
	}
	if max(c.New.Stat.Size, now.Stat.Size) > merge.MaxSize || c.Old != nil && c.Old.Stat.Size > merge.MaxSize {
		result.conflict = "both sides changed it, and it is too large to merge"
		return result, nil
	}
	var sides [3][]byte
	for i, node := range []*tree.Node{c.Old, c.New, now} {
		if node == nil {
			continue
		}
		if sides[i], err = contentOf(node); err != nil {
			return result, err
		}
	}
	outcome := merge.Files(c.Path, sides[0], sides[1], sides[2])
	result.conflict, result.byLines = strings.Join(outcome.Conflicts, ", "), outcome.ByLines
	if outcome.Content == nil && result.conflict != "" {
		return result, nil
	}
	if result.Old, err = r.draft(sides[2], now.Stat.Mode); err == nil {
		result.New, err = r.draft(outcome.Content, mode)
	}
	return result, err
}

func mergeModes(base, task, folder uint32) (mode uint32, agreed bool) {
	if task == base {
		return folder, true
	}
	return task, folder == base || folder == task
}

// drafts are files that last as long as a review.
type drafts struct {
	dir   *os.File
	count int
}

func (r *review) draft(content []byte, mode uint32) (*tree.Node, error) {
	if r.drafts.dir == nil {
		dir, err := os.MkdirTemp(r.scratch, "merge")
		if err != nil {
			return nil, err
		}
		r.atClose(func() { _ = errors.Join(r.drafts.dir.Close(), os.RemoveAll(dir)) })
		if r.drafts.dir, err = os.Open(dir); err != nil {
			return nil, err
		}
	}
	r.drafts.count++
	name := strconv.Itoa(r.drafts.count)
	at := r.drafts.dir.Name() + "/" + name
	if err := errors.Join(os.WriteFile(at, content, fs.FileMode(0o600)), unix.Chmod(at, mode&tree.Permissions)); err != nil {
		return nil, err
	}
	top, err := tree.Stack(tree.FolderRoot(r.drafts.dir))
	if err != nil {
		return nil, err
	}
	return top.Child(name)
}
