package files

import (
	"os"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

func TestCarriedPathsKeepTheirAncestors(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "echo '*.log' >.gitignore; echo old >edited.log; echo old >deleted.log")
	current := r.create()
	r.run(current.dir, "echo task | tee edited.log created.log file; rm deleted.log")
	r.run(r.folder.Path, "echo user | tee edited.log created.log deleted.log")

	const pending = "+created.log -deleted.log ~edited.log"
	current = r.commit(current)
	r.wantChanges(current, "", pending)
	if same, _ := r.sync(current); same != current {
		t.Error("sync took a pinned ancestor for a change of the folder")
	}
	r.equal("another task's copy", r.look(r.create().dir), r.look(r.folder.Path))

	r.run(r.folder.Path, "touch more")
	current, _ = r.sync(current)
	r.wantChanges(current, "", pending)
	_, err := r.apply(current, true)
	r.wantError(err, api.KindConflict, "[created.log deleted.log edited.log]")

	r.run(r.folder.Path, "rm created.log; echo old | tee edited.log deleted.log")
	checkpoint, err := r.apply(current, true)
	r.must(err)
	r.equal("folder", r.look(r.folder.Path), r.look(current.dir))
	r.wantChanges(r.rebase(current, checkpoint), "", "")
}

func TestCarriedFilesShareNothingWithTheBase(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "echo '*.log' >.gitignore; mkdir dir; echo old | tee file dir/inner")
	first := r.create()
	current := r.create()
	r.run(current.dir, "mv file saved.log; cp saved.log file; echo new >saved.log; mv dir dir.log; mkfifo pipe")
	current = r.commit(current)
	r.equal("a file and its former self", r.run(current.dir, "cat saved.log file"), "new\nold")
	r.wantChanges(current, "+pipe", "+dir.log +saved.log")
	r.run(current.dir, "echo new >dir.log/inner")
	r.equal("base", r.run(first.dir, "cat dir/inner"), "old")
}

func TestDeletedDirectoryTakesIgnoredFilesAndRepositories(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "echo '*.log' >.gitignore; mkdir -p dir/lib; cd dir; touch old.log lib/file; cd lib; "+initRepository)
	current := r.create()
	r.run(current.dir, "rm -rf dir")
	r.run(r.folder.Path, "echo later | tee dir/old.log dir/new.log")
	r.wantChanges(current, "-dir -dir/lib -dir/lib/file -dir/old.log", "")
	r.wantChanges(r.commit(current), "", "")
	r.equal("folder", r.list(r.folder.Path), []string{".gitignore"})
}

func TestSyncRebasesOnlyAnUnchangedCopyThatIsBehind(t *testing.T) {
	r := newRig(t)
	r.run(r.folder.Path, "echo 1 >file; touch -d 2001-01-01 file; "+initRepository+"; touch -d 2002-01-01 file")
	current := r.create()
	expect := func(when string, wantRebase bool, wantBehind int) {
		t.Helper()
		next, behind := r.sync(current)
		r.equal("rebase "+when, next != current, wantRebase)
		r.equal("behind "+when, behind, wantBehind)
		current = next
	}
	expect("at first", false, 0)
	r.run(r.folder.Path, "git status; ! cmp -s .git/index "+current.dir+"/.git/index")
	expect("after an index refresh", false, 0)
	r.run(r.folder.Path, "touch file")
	expect("after a touch", true, 0)
	r.run(r.folder.Path, "git branch topic")
	expect("after a new branch", true, 0)
	r.run(r.folder.Path, "echo 2 >file")
	expect("after an edit", true, 1)
	r.equal("copy", r.look(current.dir), r.look(r.folder.Path))

	r.run(current.dir, "git branch mine")
	r.run(r.folder.Path, "echo 3 >file")
	expect("with a branch to commit", false, 1)
}

func TestSettleWithoutTheFolder(t *testing.T) {
	r := newRig(t)
	current := r.create()
	r.run(current.dir, "touch file")
	applied, err := r.apply(current, false)
	r.must(err)
	r.must(os.Rename(r.folder.Path, r.disk+"/moved"))

	for checkpoint, want := range map[string]bool{tree.RandomName(): false, applied: true} {
		var settled Settled
		r.must(r.call(CallSettle, CommitRef{Folder: r.folder, Checkpoint: checkpoint}, &settled))
		r.equal("applied", settled.Applied, want)
	}
	_, err = r.apply(current, false)
	r.wantError(err, api.KindEnvironment, "moved or deleted")
}

func TestBranchThatBothSidesMovedConflictsHoweverItIsStored(t *testing.T) {
	const move, pack = "git commit -q --allow-empty -m $$; ", "git pack-refs --all; "
	for name, scripts := range map[string][2]string{"folder packed": {move, move + pack}, "task packed": {move + pack, move}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.run(r.folder.Path, "echo 1 >file; "+initRepository+"; "+pack)
			current, control := r.create(), r.create()
			r.run(current.dir, scripts[0])
			r.run(control.dir, "git branch other")
			r.run(r.folder.Path, scripts[1])
			_, err := r.apply(current, false)
			r.wantError(err, api.KindConflict, "refs/heads/main")
			r.commit(control)
		})
	}
}
