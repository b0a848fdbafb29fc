package repo

import (
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
)

const withSubmodule = `mkdir lib super; (cd lib; ` + started + `); cd super; ` + started +
	`git submodule -q add --name deps/lib ../lib vendor/lib; git commit -qm lib; rm -rf ../lib; `

// relativeLinks lets a copy of a worktree lie at another path than the real one.
const relativeLinks = `echo gitdir: ../main/.git/worktrees/x >../x/.git; `

func TestLinkedWorktree(t *testing.T) {
	f := newFolderAt(t, "x", "main/.git/worktrees/x", "mkdir main; cd main; "+started+"git worktree add -q ../x; git worktree add -q ../other; "+relativeLinks)
	before := f.run(meaning)
	k := f.newTask("git checkout -qb feature; save a 2; rm -r ../main/.git/worktrees/other")
	k.wantFacts("git.ref ../main/.git/worktrees/x/HEAD modified", "git.ref ../main/.git/refs/heads/feature created", "fs.modify a modified in a new commit")
	f.run("cd ../main; save b 2")
	k.sync()
	landing := k.land(true)
	f.want("for dir in x main other; do git -C ../$dir status -sb; done", "## feature\n## main\n## other")
	f.wantSound()
	f.run("git -C ../main reset -q --hard HEAD~")
	must(t, f.reverse(landing))
	f.want(meaning, before)

	f.newTask("git update-ref refs/heads/main HEAD~").wantRefusal(api.KindConflict, `another worktree has "main" checked out`)
}

func TestBranchOfAnotherWorktreeStays(t *testing.T) {
	f := newFolder(t, started)
	landing := f.newTask("git branch feat").land(true)
	other := t.TempDir()
	f.run("git worktree add -q " + other + " feat")
	const cause = `another worktree has "feat" checked out`
	for _, state := range []string{"true", "GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD~"} {
		shell(t, other, state)
		err := f.reverse(landing)
		if !api.IsKind(err, api.KindConflict) {
			t.Fatalf("after %q the reversal gave %v, want a conflict", state, err)
		}
		contains(t, "the cause", err.Error(), cause)
		f.newTask("git update-ref refs/heads/feat HEAD~").wantRefusal(api.KindConflict, cause)
		f.newTask("git update-ref -d refs/heads/feat").wantRefusal(api.KindConflict, cause)
	}
	f.run("git worktree remove -f " + other)
	must(t, f.reverse(landing))
	f.want("git branch", "* main")
}

func TestBranchMovesWithAWorktreeThatTheTaskUses(t *testing.T) {
	f := newFolder(t, started+"git worktree add -q side; echo gitdir: ../.git/worktrees/side >side/.git")
	before := f.run(meaning)
	landing := f.newTask("git worktree add -q new; cd side; save a 2").land(true)
	f.want("git -C side status -s; git show side:a", "2")
	must(t, f.reverse(landing))
	f.want(meaning, before)
}

func TestBareRepositoryHasNothingCheckedOut(t *testing.T) {
	f := newFolderAt(t, "x", "main/.git/worktrees/x", "mkdir main; cd main; "+started+"git config core.bare true; git worktree add -qf ../x main; "+relativeLinks)
	f.newTask("save a 2").land(true)
	f.want("git show main:a", "2")
}

func TestWorktreeMadeByTheTask(t *testing.T) {
	f := newFolder(t, started)
	k := f.newTask("git worktree add -q --detach side; cd side; save a 2; echo 3 >b; git add b")
	k.wantFacts("git.other .git/worktrees/side created", "git.other side/.git created +nested")
	k.land(true)
	f.want("git show worktrees/side/HEAD:a; git --git-dir .git/worktrees/side show :b", "2\n3")
	f.wantSound()
}

func TestFolderThatIsASubmodule(t *testing.T) {
	f := newFolderAt(t, "super/vendor/lib", "super/.git/modules/deps/lib", withSubmodule)
	k := f.newTask("save a 2")
	k.wantFacts("git.ref ../../.git/modules/deps/lib/refs/heads/main modified +forward", "fs.modify a modified in a new commit")
	k.land(true)
	f.want("git status -s; git show HEAD:a", "2")
	f.wantSound()
}

func TestSubmoduleInsideTheFolder(t *testing.T) {
	f := newFolder(t, withSubmodule+"mv .git .gitmodules * ..; rmdir ../super")
	const both = "(" + meaning + "); cd vendor/lib; " + meaning
	before := f.run(both)
	k := f.newTask("(cd vendor/lib; git checkout -q --detach; save a 2); git add vendor/lib; echo 1 >.git/modules/deps/lib/hooks/post-commit")
	k.wantFacts("git.ref .git/modules/deps/lib/HEAD modified", "fs.modify vendor/lib/a modified in a new commit",
		"git.hook .git/modules/deps/lib/hooks/post-commit created")
	equal(t, "refs", k.review().Summary(0).Refs, []string{"vendor/lib: HEAD"})
	f.run("save b 2")
	k.sync()
	landing := k.land(true)
	f.want("git status -s; cd vendor/lib; git status -s; git fsck --no-dangling; git show HEAD:a", "M  vendor/lib\n2")
	must(t, f.reverse(landing))
	f.run("git reset -q --hard HEAD~")
	f.want(both, before)
}

func TestWholeGitDirectories(t *testing.T) {
	f := newFolder(t, "mkdir old; cd old; "+started)
	k := f.newTask(started + "touch .git/index.lock; rm -rf old/.git; mkdir new; cd new; " + started + "git branch hooks/x; echo 1 >.git/hooks/pre-commit")
	k.wantFacts("git.other .git created", "git.other new/.git created +nested", "git.hook new/.git/hooks/pre-commit created +nested", "git.other old/.git deleted +nested")
	f.run("cd old; touch -d 2001-01-01 a; git status -s")
	landing := k.land(true)
	f.want("git show HEAD:a; git -C new show hooks/x:a; ls -A old", "1\n1\na\nb")
	f.wantSound()

	back, done, err := f.engine.Reverse(f.Place, landing.Undo)
	must(t, err)
	defer done()
	equal(t, "left to the checkpoint", back.Verbatim, []string{".git", "new/.git", "old/.git"})
}

func TestNewSubmodule(t *testing.T) {
	lib := t.TempDir()
	shell(t, lib, started)
	f := newFolder(t, started)
	k := f.newTask("git submodule -q add " + lib + " deps/lib; git commit -qm lib")
	contains(t, "facts", strings.Join(k.facts(), "\n"), "git.other .git/modules/deps/lib created\n")
	f.run("git branch other")
	k.sync()
	k.land(true)
	f.want("git status -s; git -C deps/lib show HEAD:a", "1")
	f.wantSound()
}

func TestNestedRepository(t *testing.T) {
	f := newFolder(t, started+"mkdir inner; cd inner; "+started)
	k := f.newTask("cd inner; save a 2")
	k.wantFacts("git.ref inner/.git/refs/heads/main modified +forward +nested", "fs.modify inner/a modified in a new commit")
	k.land(true)
	f.want("cd inner; git status -s; git show HEAD:a", "2")
}
