package repo

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// requireNotCheckedOut keeps a branch from moving under a HEAD whose index stays behind.
func (l *lander) requireNotCheckedOut(at location, now checkout, changes moves) {
	if _, moves := changes[now.branch()]; moves {
		l.conflict(path.Join(at.Common, now.branch()), fmt.Sprintf("the folder has %q checked out now", shortName(now.value)),
			"switch the folder to another branch and try again")
	}
}

// requireNotCheckedOutElsewhere does the same for the other worktrees. Those that
// the landing writes as well are exempt, while they are on the given branches.
func (l *lander) requireNotCheckedOutElsewhere(g gitDir, changes moves, written values) error {
	if len(changes) == 0 {
		return nil
	}
	dirs, err := g.otherWorktrees(l.folder)
	for _, dir := range dirs {
		branch := g.branchIn(l.folder, dir)
		if _, moved := changes[branch]; moved && written[dir] != branch {
			l.conflict(path.Join(g.Common, branch), fmt.Sprintf("another worktree has %q checked out", shortName(branch)),
				"switch that worktree to another branch or remove it (`git worktree list` shows it), and try again")
		}
	}
	return err
}

// otherWorktrees lists where their HEADs lie. That of a bare repository has nothing checked out.
func (l location) otherWorktrees(top *tree.Node) (dirs []string, err error) {
	common, err := top.Find(l.Common)
	if err != nil {
		return nil, err
	}
	settings, errSettings := settingsOf(common)
	if !slices.ContainsFunc(settings, func(s git.Setting) bool { return s.Section == "core" && s.Key == "bare" && s.Value == "true" }) {
		dirs = append(dirs, tree.Top)
	}
	worktrees, errFind := common.Child("worktrees")
	names, err := worktrees.Names()
	for _, name := range names {
		dirs = append(dirs, "worktrees/"+name)
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return dir == l.Own }), errors.Join(errSettings, errFind, err)
}

// workedIn returns the branch that a tree has in each other worktree whose HEAD or index the task changed.
func (r *repository) workedIn(g gitDir, top *tree.Node) values {
	branches := values{}
	dirs, _ := r.otherWorktrees(top) // what cannot be listed is not exempt
	for _, dir := range dirs {
		at := path.Join(r.Common, dir)
		if slices.ContainsFunc(r.files, func(f file) bool { return f.Path == at || f.Path == at+"/index" || f.Path == at+"/"+head }) {
			branches[dir] = g.branchIn(top, dir)
		}
	}
	return branches
}

// branchIn returns the branch that a worktree is on or is rebasing, or nothing if it cannot tell.
func (g gitDir) branchIn(top *tree.Node, dir string) string {
	read := func(name string) string {
		text, _ := readTextAt(top, path.Join(g.Common, dir, name), maxConfigSize)
		return strings.TrimSpace(text)
	}
	if branch := cmp.Or(read("rebase-merge/head-name"), read("rebase-apply/head-name")); strings.HasPrefix(branch, branchPrefix) {
		return branch
	}
	if !g.reftable() {
		return checkout{value: read(head)}.branch()
	}
	other, err := g.shop.snapshot(top, location{g.Common, dir})
	if err != nil {
		return ""
	}
	refs, _, _ := other.reading(g.stores...).readRefs()
	return checkoutOf(refs).branch()
}
