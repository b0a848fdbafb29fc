package git

import (
	"io/fs"
	"os"
	"strings"
	"testing"
)

func TestClassify(t *testing.T) {
	for want, paths := range map[Part]string{
		Outside: "main.go .gitignore .github/config x.git/config",
		Object: `.git/objects/ .git/objects/ab/ .git/objects/ab/cdef .git/objects/pack/pack-1.idx .git/objects/info/packs
			.git/lfs/objects/ab/cd/abcd .git/modules/a/b/objects/ab/cdef .git/modules/a/objects/info/`,
		Ref: `.git/HEAD .git/refs/heads/config .git/packed-refs .git/reftable/tables.list .git/shallow sub/.git/HEAD
			.git/modules/a/HEAD .git/modules/a/refs/remotes/origin/main`,
		Index:     ".git/index .git/sharedindex.12ab .git/modules/a/index",
		Log:       ".git/ .git/logs/HEAD .git/COMMIT_EDITMSG .git/MERGE_HEAD .git/modules/ .git/modules/a/ .git/modules/a/logs/refs/heads/main",
		Transient: ".git/index.lock .git/refs/heads/a.lock .git/objects/ab/tmp_obj_x .git/objects/tmp_objdir-a/ab/cd .git/gc.pid .git/modules/a/config.lock",
		Held: `.git sub/.git .GIT/HEAD .Git/config .git/config .git/config.worktree .git/hooks/ .git/hooks/pre-commit .git/commondir
			.git/info/attributes .git/objects/info/alternates .git/objects/info/http-alternates .git/refs/replace/ab .git/unknown
			.git/rebase-merge/git-rebase-todo .git/sequencer/todo .git/worktrees/a/HEAD .git/logs/.git/config .git/HEAD/x
			.git/modules/a .git/modules/a/config .git/modules/a/hooks/HEAD .git/modules/a/logs/config .git/modules/a/refs/hooks/post-checkout
			.git/modules/a/logs/objects/info/alternates .git/modules/a/logs/info/attributes .git/modules/a/refs/replace/HEAD`,
	} {
		for path := range strings.FieldsSeq(paths) {
			if got := Classify(path); got != want {
				t.Errorf("Classify(%q) = %d, want %d", path, got, want)
			}
		}
	}
	for _, path := range []string{".git", ".git/objects/pack", ".git/logs/HEAD"} {
		if link, dir := ClassifyEntry(path, fs.ModeSymlink), ClassifyEntry(path, fs.ModeDir); link != Held || dir == Held {
			t.Errorf("%s is %d as a link and %d as a directory", path, link, dir)
		}
	}
}

func TestEverydayWorkHoldsNothing(t *testing.T) {
	dir := realTempDir(t)
	write(t, dir, "lib/f", "", "app/a", "")
	runGit(t, dir+"/lib", "init", "add .", "commit -m first")
	runGit(t, dir+"/app", "init --template=", "submodule add ../lib deps/lib", "add .", "commit -m first")
	held := func() map[string]bool {
		paths := map[string]bool{}
		must(t, fs.WalkDir(os.DirFS(dir+"/app"), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && ClassifyEntry(path, entry.Type()) == Held {
				paths[path] = true
			}
			return err
		}))
		return paths
	}
	before := held()
	write(t, dir, "app/a", "changed")
	for _, repository := range []string{"/app/deps/lib", "/app"} {
		runGit(t, dir+repository, "stash", "switch -c topic", "commit --allow-empty -m second", "tag -a v1 -m v1", "switch -",
			"merge --no-ff --no-commit topic", "gc", "multi-pack-index write", "commit-graph write --reachable --split")
	}
	for path := range held() {
		if !before[path] {
			t.Errorf("%s is held", path)
		}
	}
	if !before[".git/config"] || !before["deps/lib/.git"] {
		t.Errorf("held at first: %v", before)
	}
}
