package files

import (
	"os"
	"testing"

	"github.com/runeward/runeward/client/api"
)

func (r *rig) syncWith(t *task, markers bool) (*task, api.SyncResult, error) {
	var synced Synced
	err := r.call(CallSync, SyncRequest{RebaseRequest{CreateRequest: r.request(), Copy: t.Copy}, markers}, &synced)
	if err == nil {
		t = r.open(*synced.Built)
	}
	return t, synced.Result, err
}

func TestSyncCombinesBothSides(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "seq 9 >both; seq 9 >script; mkdir gone; touch gone/a gone/b; echo '*.log' >.gitignore")
	current := r.create()
	r.run(current.dir, "sed -i 1d both; chmod +x script; rm -r gone; mkdir made; touch made/mine; echo task >out.log")
	r.run(r.folder.Path, "sed -i 9d both; echo 10 >>script; rm gone/a; mkdir made; touch made/theirs; echo user >out.log")

	current, result, err := r.syncWith(current, false)
	r.must(err)
	r.equal("result", result, api.SyncResult{
		Taken: []string{"gone/a", "made", "made/theirs"}, Merged: []api.Merge{{Path: "both"}, {Path: "script"}}, Kept: []string{"out.log"},
	})
	r.wantChanges(current, "~both -gone -gone/b +made/mine ~script", "+out.log")
	r.commit(current)
	r.equal("folder", r.run(r.folder.Path, "test -x script; cat both out.log | xargs; tail -1 script; ls made | xargs"), "2 3 4 5 6 7 8 user\n10\nmine theirs")
}

func TestConflictsCancelASyncOrAreMarked(t *testing.T) {
	for name, c := range map[string]struct{ task, user, path, inCopy string }{
		"lines":            {"echo task >d/f", "echo user >d/f", "d/f", "grep -q task d/f; grep -q user d/f"},
		"binary":           {`printf 'task\0' >d/f`, `printf 'user\0' >d/f`, "d/f", "grep -q task d/f; grep -q user d/f.runeward-folder"},
		"created":          {"echo task >new", "echo user >new", "new", "grep -q task new; grep -q user new"},
		"task deleted":     {"rm d/f", "echo user >d/f", "d/f", "test ! -e d/f; grep -q user d/f.runeward-folder"},
		"directory gained": {"rm -r d", "echo user >d/g", "d", "test ! -e d; grep -q user d.runeward-folder/g"},
		"type":             {"echo task >d/g", "rm -r d; echo user >d", "d", "grep -q task d/g; grep -q user d.runeward-folder"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.run(r.folder.Path, "mkdir d; echo old >d/f")
			current := r.create()
			r.run(current.dir, c.task)
			r.run(r.folder.Path, c.user)
			_, _, err := r.syncWith(current, false)
			r.wantError(err, api.KindConflict, "["+c.path+"]")

			current, result, err := r.syncWith(current, true)
			r.must(err)
			r.equal("marked", result.Marked[0].Path, c.path)
			r.run(current.dir, c.inCopy)
			request := StageRequest{CommitRef: CommitRef{Folder: r.folder, Checkpoint: "unused"}, Copy: current.Copy, Marked: []string{c.path}}
			r.wantError(r.call(CallStage, request, nil), api.KindConflict, "not settled")
		})
	}
}

func TestCopyOfALinkedWorktreeHoldsItsGitDirectoryAlone(t *testing.T) {
	r := newRig(t)
	top := r.folder.Path
	r.run(top, "mkdir main private; cd main; echo '*.log' >.gitignore; "+initRepository+"; git worktree add -q ../linked")
	r.folder.Path = top + "/linked"
	current := r.create()
	r.equal("span", current.Copy.Span, Span{Top: top, WorkTree: "linked", CommonDir: "main/.git", GitDir: "main/.git/worktrees/linked"})
	r.equal("trees", r.run(current.dir, "ls -A . main | xargs"), ".: linked main main: .git")
	r.run(current.dir+"/linked", "touch new out.log")
	r.wantChanges(current, "+new", "+out.log")
}

func TestSyncBringsBackOnlyWhatTheTaskChangedInADeletedDirectory(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "echo '*.log' >.gitignore; mkdir -p d/e grown; touch d/e/edited d/e/other d/other grown/old")
	current := r.create()
	r.run(current.dir, "echo task | tee d/e/edited grown/a.log grown/new")
	r.run(r.folder.Path, "rm -r d grown")
	current, result, err := r.syncWith(current, true)
	r.must(err)
	r.equal("marked", result.Marked, []api.Conflict{{Path: "d/e/edited", Reason: "the task changed it and the folder deleted it"}})
	r.wantChanges(current, "+d +d/e +d/e/edited +grown +grown/new", "+grown/a.log")
	r.commit(current)
	r.equal("folder", r.run(r.folder.Path, "find d grown -type f | xargs"), "d/e/edited grown/new")
}

func (r *rig) commitPart(t *task, paths ...string) *task {
	r.Helper()
	commit := CommitRef{Folder: r.folder, Checkpoint: "part"}
	r.must(r.call(CallStage, StageRequest{CommitRef: commit, Copy: t.Copy, Selection: api.Selection{Paths: paths}}, nil))
	r.must(r.call(CallInstall, commit, nil))
	r.must(r.call(CallSettle, commit, nil))
	return r.rebase(t, commit.Checkpoint)
}

func TestRollbackDropsPinnedAncestors(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "touch a b")
	current := r.create()
	r.run(current.dir, "echo task | tee a b")
	r.run(r.folder.Path, "echo user >b")
	current = r.build(CallReset, r.commitPart(current, "a").Copy)
	r.equal("copy", r.look(current.dir), r.look(r.folder.Path))
}

func TestPartialCommitGoesOnPastBranchesThatCannotCoexist(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "touch a; "+initRepository)
	current := r.create()
	r.run(current.dir, "echo task >a; git branch feat")
	r.run(r.folder.Path, "git branch feat/x")
	r.equal("the task's branch", r.run(r.commitPart(current, "a").dir, "git log --format=%s feat"), "first")
}

func TestRepositoryInADeletedDirectoryCannotBePickedApart(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "mkdir sub; cd sub; touch a; "+initRepository)
	current := r.create()
	r.run(current.dir, "rm -rf sub")
	request := StageRequest{CommitRef: CommitRef{Folder: r.folder}, Copy: current.Copy, Selection: api.Selection{Paths: []string{"sub/a", "sub/.git/refs"}}}
	r.wantError(r.call(CallStage, request, nil), api.KindRequest, "sub/.git/refs")
}

func TestCatchUpSeesEachKindOfChangeAfterAQuietSpell(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "echo deps >.gitignore; mkdir -p deps/a/b; echo 1 >deps/a/b/file")
	current := r.create()
	for _, edit := range []string{
		"echo 2 >deps/a/b/file", "chmod +x deps/a/b/file", "mkdir deps/a/c", "touch deps/a/c/new", "mv deps/a/c deps/c", "rm deps/c/new",
		"cp -a . ../twin; touch ../twin/other; mv ../folder ../old; mv ../twin ../folder",
	} {
		r.must(os.Chmod(r.disk, 0o777))
		for range 2 {
			next, _ := r.sync(current)
			r.equal("a rebase with nothing new", next != current, false)
		}
		r.run(r.folder.Path, edit)
		current, _ = r.sync(current)
		r.equal("the copy after "+edit, r.look(current.dir), r.look(r.folder.Path))
	}
}

func TestCatchUpDropsAnAncestorThatNothingNeedsAnyMore(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "touch a b")
	current := r.create()
	r.run(current.dir, "echo task | tee a b")
	r.run(r.folder.Path, "echo user >b")
	current = r.commitPart(current, "a")
	_, behind := r.sync(current)
	r.equal("behind", behind, 1)
	r.run(current.dir, ": >b")
	current, _ = r.sync(current)
	r.equal("copy", r.look(current.dir), r.look(r.folder.Path))
}
