package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

const threeFunctions = "package app\n\nfunc one() int { return 1 }\nfunc two() int { return 2 }\nfunc three() int { return 3 }\n"

func initRepository(s *harness.Session) {
	s.Write("app.go", threeFunctions)
	s.Outside("git init -q; git add -A; git commit -qm first")
}

func gitSays(s *harness.Session, script string) string {
	return strings.TrimSpace(s.Outside(script).Stdout)
}

func wantSoundRepository(t *testing.T, s *harness.Session) {
	t.Helper()
	wantEqual(t, "git fsck", gitSays(s, "git fsck --strict --no-dangling 2>&1"), "")
}

func TestThreeTasksLandTheirBranchesAndEdits(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		initRepository(s)
		names := []string{"one", "two", "three"}
		for i, name := range names {
			s.NewTask("--name", name)
			s.Must("exec", name, "--", "sh", "-ec", fmt.Sprintf(
				"git checkout -qb %s; sed -i 's/return %d/return %[2]d00/' app.go; git commit -qam 'Change %[1]s'", name, i+1))
		}
		s.Must("status", "one").WantStdout("~ function one", "git: ", "app.go")
		for _, name := range names {
			commitApproved(t, s, name)
			wantEqual(t, "branch "+name, gitSays(s, "git log --format=%s "+name), "Change "+name+"\nfirst")
			s.Must("status", name).WantStdout("no changes")
		}
		wantEqual(t, "the file", s.Read("app.go"), strings.ReplaceAll(threeFunctions, " }", "00 }"))
		wantSoundRepository(t, s)
	})
}

func TestCommitOnTheCurrentBranchPassesAndIsUndone(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	initRepository(s)
	const state = "git for-each-ref; git symbolic-ref HEAD; git ls-files -s; git status -s"
	before := gitSays(s, state)
	s.Inside("echo note >notes.md; git add -A; git commit -qm second; git branch topic").WantStderr("fast-forward")
	s.Must("commit").WantStdout("checkpoint 1")
	wantEqual(t, "the repository", gitSays(s, "git log --format=%s; git status -s"), "second\nfirst")

	s.Outside("git pack-refs --all")
	s.Must("undo").WantStdout("undid checkpoint 1")
	wantEqual(t, "the repository after undo", gitSays(s, state), before)
	wantEqual(t, "the copy's after undo", strings.TrimSpace(s.Inside(state).Stdout), before)
	wantSoundRepository(t, s)
}

func TestBranchThatBothSidesMovedIsSettledInTheCopy(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	initRepository(s)
	id := s.NewTask()
	s.Inside("touch task.md; git add -A; git commit -qm task")
	s.Outside("touch user.md; git add -A; git commit -qm user; git branch side")
	before := folderTree(t, s)
	s.Run("commit").WantCode(1).WantStderr("main")
	wantEqual(t, "the folder after a conflict", folderTree(t, s), before)

	s.Must("sync").WantStdout("< user.md", "main")
	s.Must("exec", id, "--", "sh", "-ec", `test "$(git log -1 --format=%s)" = task; rm user.md; git reset -q --hard; git merge -q --no-edit side`)
	commitApproved(t, s)
	wantEqual(t, "the history", gitSays(s, "git log --no-merges --format=%s | sort; git status -s"), "first\ntask\nuser")
	wantSoundRepository(t, s)
}

func TestSyncBringsBackNoDroppedCommit(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	initRepository(s)
	dropped := gitSays(s, "touch dropped.md; git add -A; git commit -qm dropped; git rev-parse --short=12 HEAD")
	s.Inside("touch task.md; git add -A; git commit -qm task; git update-ref refs/remotes/origin/main HEAD")
	s.Outside("git reset -q --hard HEAD~")
	rebase := "git rebase --autostash --onto runeward/folder/main " + dropped
	s.Must("sync").WantStdout(rebase)
	s.Run("commit").WantCode(1).WantStderr(rebase)
	s.Inside(rebase + " && git rev-parse --verify origin/main")
	s.Must("sync")
	s.Must("commit")
	wantEqual(t, "the repository", gitSays(s, "git log --format=%s; git status -s; git for-each-ref refs/remotes"), "task\nfirst")
	wantSoundRepository(t, s)
}

func TestPartialCommitLeavesGitInTheCopy(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	initRepository(s)
	s.Inside("touch a.md b.md; git add -A; git commit -qm second")
	s.Must("commit", "--", "a.md")
	wantEqual(t, "the repository", gitSays(s, "git log --format=%s; git status -s"), "first\n?? a.md")
	s.Must("commit")
	wantEqual(t, "the repository", gitSays(s, "git log --format=%s; git status -s"), "second\nfirst")
	wantSoundRepository(t, s)
}

func TestGitCommitInWorktreesAndSubmodules(t *testing.T) {
	const addSubmodule = "git -c protocol.file.allow=always submodule -q add ../library libs/one; git commit -qm submodule"
	for name, layout := range map[string]struct{ prepare, folder, repository string }{
		"linked worktree":       {"git worktree add -q ../linked -b topic", "linked", "."},
		"nested worktree":       {"git worktree add -q trees/linked -b topic", "main/trees/linked", "."},
		"submodule as a folder": {addSubmodule, "main/libs/one", "."},
		"submodule in a folder": {addSubmodule, "main", "libs/one"},
	} {
		t.Run(name, func(t *testing.T) {
			asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, all *harness.Session) {
				initRepository(all.In("library"))
				initRepository(all.In("main"))
				all.In("main").Outside(layout.prepare)
				s := all.In(layout.folder)
				repository := s.In(layout.repository)
				script := "cd " + layout.repository + "; echo note >notes.md; git add -A; git commit -qm second; git log -1 --format=%s"
				before := folderTree(t, all)

				s.Inside(script).WantStdout("second").WantStderr("notes.md", "git: ")
				s.Inside("test ! -e " + all.Path("library"))
				s.Must("rollback")
				wantEqual(t, "everything after rollback", folderTree(t, all), before)

				s.Inside(script)
				commitApproved(t, s)
				wantEqual(t, "the repository", gitSays(repository, "git log --format=%s; git status -s"), "second\nfirst")
				wantSoundRepository(t, repository)
				s.Must("status").WantStdout("no changes")
				wantEqual(t, "the exposed copy", s.Read(copyPath(s)+"/"+layout.repository+"/notes.md"), "note\n")

				s.Must("undo")
				wantEqual(t, "the repository after undo", gitSays(repository, "git log --format=%s; git status -s"), "first")
				wantSoundRepository(t, repository)
			})
		})
	}
}

func TestHooksAndConfigAreHeldAndNeverRun(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	initRepository(s)
	s.Outside("git remote add origin ../elsewhere")
	marker := s.Home + "/marker"
	review := func() {
		s.Must("status")
		s.Must("diff")
		s.Must("sync")
	}
	s.Inside("echo '// more' >>app.go; git commit -qam second; git config branch.main.remote origin; git config branch.main.merge refs/heads/main")
	s.Inside("git config core.fsmonitor 'touch " + marker + "'")
	review()
	s.Run("commit").WantCode(3).WantStdout("core.fsmonitor")
	s.Inside("git config --unset core.fsmonitor")

	s.Inside("printf '#!/bin/sh\\ntouch " + marker + "\\n' >.git/hooks/reference-transaction; chmod +x .git/hooks/reference-transaction")
	review()
	s.Run("commit", "--approve", "--reviewed", taskStatus(t, s).Digest).WantCode(3).WantStdout("git-hooks")
	wantEqual(t, "the marker", s.Exists(marker), false)
	s.Outside("cd " + copyPath(s) + "; git branch control; rm " + marker + "; rm .git/hooks/reference-transaction")

	s.Must("commit")
	wantEqual(t, "the tracking config", gitSays(s, "git config branch.main.remote; git log -1 --format=%s"), "origin\nsecond")
	wantEqual(t, "the marker", s.Exists(marker), false)
}

func TestRepositoryMadeInsideIsCommittedAndUndone(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("app.go", threeFunctions)
	before := folderTree(t, s)
	s.Inside("git init -q; git add -A; git commit -qm first; git clone -q . vendor/copy")
	s.Run("commit").WantCode(3)
	commitApproved(t, s)
	for _, dir := range []string{".", "vendor/copy"} {
		wantEqual(t, "the history of "+dir, gitSays(s.In(dir), "git log --format=%s"), "first")
		wantSoundRepository(t, s.In(dir))
	}
	s.Must("undo")
	wantEqual(t, "the folder after undo", folderTree(t, s), before)
}

func TestToolchainBuildInAMonorepoCommitsNoOutput(t *testing.T) {
	_, repository := memberProject(t, harness.Options{})
	repository.Write(".gitignore", "node_modules/\ntarget/\n*-lock.*\nCargo.lock\n")
	s := withToolchain(t, repository, "rust").In("packages/web")
	s.Write("Cargo.toml", "[package]\nname = \"web\"\nversion = \"0.1.0\"\n")
	s.Write("src/main.rs", "fn main() {}\n")
	s.Write("package.json", `{"name": "web", "version": "1.0.0", "dependencies": {"helper": "file:helper"}}`)
	s.Write("helper/package.json", `{"name": "helper", "version": "1.0.0"}`)
	initRepository(repository)

	s.Inside(`npm install --offline --no-audit --no-fund; cargo build -q --offline; echo note >notes.md; git log -1 --format=%s`).
		WantStdout("first").WantStderr("node_modules/", "target/")
	s.Must("commit").WantStdout("committed 1 changes")
	wantEqual(t, "the repository", gitSays(repository, "git status -s --ignored"), "?? packages/web/notes.md")
	s.Inside("test -e node_modules/helper/package.json -a -x target/debug/web")
}

func TestUndoTakesBackRandomGitWork(t *testing.T) {
	operations := []string{
		"echo $N >>app.go; git commit -qam $N", "echo $N >$N.md; git add $N.md", "git branch b$N", "git checkout -qb c$N",
		"git tag t$N", "git tag -am $N a$N", "git commit -q --amend --allow-empty -m $N", "git pack-refs --all",
		"git branch -q --format='%(refname:short)' --list 'b*' | head -1 | xargs -r git branch -qD",
		"echo $N >>app.go; git stash -q", "git config user.name $N",
	}
	const state = "git for-each-ref; git symbolic-ref HEAD; git ls-files -s; git status -s; git config --local -l"
	_, s := memberProject(t, harness.Options{})
	random := seededRandom(t, 0)
	initRepository(s)
	var before []string
	for round := range 6 {
		before = append(before, gitSays(s, state))
		script := fmt.Sprintf("echo %d >round.md", round)
		for step := range 4 {
			script += fmt.Sprintf("; N=%d%d; %s", round, step, operations[random.IntN(len(operations))])
		}
		inside := strings.TrimSpace(s.Inside(script + "; " + state).Stdout)
		commitApproved(t, s)
		wantEqual(t, "the repository after "+script, gitSays(s, state), inside)
	}
	for _, want := range slices.Backward(before) {
		s.Must("undo")
		wantEqual(t, "the repository after undo", gitSays(s, state), want)
		wantSoundRepository(t, s)
	}
}
