package repo

import (
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
)

func TestCarryImportsTheFolder(t *testing.T) {
	f := newFolder(t, started)
	k := f.newTask("git checkout -qb mine/x; save a 2; echo 1 >c; git stash -qu; git config task.key 1; echo 1 >.git/hooks/x")
	facts := k.facts()
	f.run("save b 2; git branch theirs; git config folder.key 2; git gc -q")
	equal(t, "notes", k.sync(), "")
	equal(t, "the copy", k.exec("git status -sb; git show main:b theirs:b HEAD:a 'stash^3:c'; git config task.key; git config folder.key"),
		"## mine/x\nM  b\n2\n2\n2\n1\n1\n2")
	k.wantFacts(facts...)
	k.land(true)
	f.want(meaning, k.exec(meaning))
	f.wantSound()
}

func TestBranchThatBothMovedLandsAfterARebase(t *testing.T) {
	for _, folderDoes := range []string{
		"save b 2; save new 1",
		"echo 2 >b; echo 1 >new; git add .; git commit -q --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now",
	} {
		f := newFolder(t, started)
		k := f.newTask("save a 2")
		mine := k.exec("git rev-parse HEAD")
		f.run(folderDoes)
		theirs := f.run("git rev-parse HEAD")
		for range 2 {
			contains(t, "the notes", k.sync(), "main has moved in both and is not imported; to join them: runeward exec -- git rebase --autostash ")
			equal(t, "tips", k.exec("git rev-parse main runeward/folder/main"), mine+"\n"+theirs)
			k.wantFacts("git.ref .git/refs/heads/main modified +forward", "fs.modify a modified in a new commit")
			contested, err := k.review().Contested()
			must(t, err)
			equal(t, "contested", contested, []string{"refs/heads/main"})
			k.wantRefusal(api.KindConflict, "has moved in both")
		}

		k.exec("git rebase -q --autostash --onto runeward/folder/main HEAD~")
		k.land(true)
		f.want("git status -s; git rev-parse HEAD~; git show HEAD:a HEAD:b; git for-each-ref refs/runeward", theirs+"\n2\n2")
		f.wantSound()
	}
}

func TestCommitsThatTheFolderDroppedStayOut(t *testing.T) {
	const drop = "git reset -q --hard HEAD~; "
	for name, c := range map[string]struct{ folder, futile, log string }{
		"reset":             {drop, "git rebase -q --autostash runeward/folder/main", "a 2\na 1"},
		"pruned":            {drop + "git reflog expire --expire=now --all; git gc -q --prune=now", "true", "a 2\na 1"},
		"reset and went on": {drop + "save c 1", "git reset -q --hard; git merge -q runeward/folder/main", "a 2\nc 1\na 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t, started)
			k := f.newTask("save a 2")
			f.run(c.folder)
			command := strings.Split(k.wantRefusal(api.KindConflict, "has moved in both").Fix, "`")[3]
			for range 2 {
				contains(t, "the notes", k.sync(), command)
				k.wantRefusal(api.KindConflict, "has moved in both")
			}
			k.exec(c.futile)
			k.wantRefusal(api.KindConflict, "has moved in both")
			k.exec(strings.TrimPrefix(command, "runeward exec -- ") + "; git reflog expire --expire=now --all")
			k.land(true)
			f.want("git status -s; git log --format=%s", c.log)
			f.wantSound()
		})
	}
}

func TestCarryKeepsWhatOnlyTheTaskFetched(t *testing.T) {
	origin := t.TempDir()
	shell(t, origin, started+"git branch both; git branch gone")
	f := newFolder(t, "git clone -q "+origin+" .")
	shell(t, origin, "save a 2; git branch -f both; git branch -qD gone; git branch new/x")
	k := f.newTask("git fetch -q --prune")
	shell(t, origin, "git checkout -q both; save a 3")
	f.run("git fetch -q origin both; git pack-refs --all")
	equal(t, "notes", k.sync(), "")
	equal(t, "the copy", k.exec("git show origin/main:a origin/new/x:a origin/both:a; git branch -rl origin/gone"), "2\n2\n3")
	equal(t, "nothing to commit", k.review().Empty(), true)
}

func TestCarryLeavesTheFolderWhatItStaged(t *testing.T) {
	for _, settle := range []string{"git reset -q", "git commit -qm mine"} {
		f := newFolder(t, started)
		k := f.newTask("git update-index --cacheinfo 100644,$(echo task | git hash-object -w --stdin),a")
		f.run("echo folder >a; git add a")
		for range 2 {
			contains(t, "the notes", k.sync(), `"a" is staged differently in both`)
			k.wantRefusal(api.KindConflict, `staged another "a"`)
		}
		f.run(settle)
		equal(t, "notes", k.sync(), "")
		k.land(true)
		f.want("git show :a", "task")
	}
}

func TestCarryKeepsATaskWithItsCommits(t *testing.T) {
	for _, script := range []string{"save a 2", "git checkout -qb mine; save a 2"} {
		f := newFolder(t, started)
		k := f.newTask(script)
		branch := k.exec("git branch --show-current")
		f.run("git checkout -qb theirs; save b 2")
		equal(t, "notes", k.sync(), "the folder is on theirs now; the task stays on "+branch)
		equal(t, "the task's branch", k.exec("git branch --show-current"), branch)
		k.land(false)
		f.want("git status -sb; git show "+branch+":a", "## theirs\n2")
	}
}

func TestCarryPinsWhatBothMade(t *testing.T) {
	f := newFolder(t, started)
	k := f.newTask("git branch x HEAD~; git tag v1 HEAD~; git config a.b task")
	f.run("git tag v1; git config a.b folder; git pack-refs --all")
	equal(t, "notes", k.sync(), "the git setting a.b has changed in both; the task keeps its value\nrefs/tags/v1 has moved in both and is not imported")
	equal(t, "paths", k.wantRefusal(api.KindConflict, "refs/tags/v1").Paths, []string{".git/refs/tags/v1", ".git/config"})
}

func TestCarryOfWhatHasLandedLeavesNothing(t *testing.T) {
	f := newFolder(t, started)
	k := f.newTask("git checkout -qb x; save a 2; git config a.b 1")
	k.land(true)
	changes, notes, err := k.review().Carry(f.open(f.freeze()))
	must(t, err)
	equal(t, "changes and notes", []int{len(changes), len(notes)}, []int{0, 0})
}

func TestDetachedCommitsLandAfterARebase(t *testing.T) {
	for _, start := range []string{"", "git checkout -q --detach"} {
		f := newFolder(t, started+start)
		k := f.newTask("git checkout -q --detach; save a 2")
		f.run("save b 2")
		k.wantRefusal(api.KindConflict, `"HEAD" has moved in both`)
		k.sync()
		k.exec("git rebase -q --autostash runeward/folder/HEAD")
		k.land(true)
		f.want("git status -s; git show HEAD:a HEAD:b", "2\n2")
	}
}
