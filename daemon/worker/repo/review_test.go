package repo

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
)

func TestFacts(t *testing.T) {
	const remote = "git remote add origin /nowhere; git update-ref refs/remotes/origin/main HEAD~; git update-ref refs/remotes/origin/x HEAD"
	for script, want := range map[string][]string{
		"save c 1; git rm -q c; git mv a d; chmod +x b; ln -s b link; git add .; git commit -qm x": {
			"git.ref .git/refs/heads/main modified +forward", "fs.delete a deleted in a new commit +moved",
			"fs.modify b modified in a new commit +executable", "fs.create c created in a new commit +moved",
			"fs.delete c deleted in a new commit +moved", "fs.create d created in a new commit +moved", "fs.create link created in a new commit +link",
		},
		"git reset -q --hard HEAD~": {"git.ref .git/refs/heads/main modified", "fs.delete b deleted in a new commit"},
		"git reset -q $(git commit-tree -m x -p HEAD~ -p HEAD HEAD~^{tree}); rm b": {
			"git.ref .git/refs/heads/main modified +forward", "fs.delete b deleted in a new commit",
		},
		"git symbolic-ref refs/heads/x refs/heads/main":                                       {"git.other .git/refs/heads/x created a symbolic ref"},
		"git update-ref refs/remotes/origin/main HEAD; git update-ref refs/remotes/up/x HEAD": nil,
		"git update-ref refs/remotes/origin/x HEAD~":                                          nil,
		"git branch -qu origin/main; git config user.name Me": {
			"git.config .git/config created branch.main.merge +harmless", "git.config .git/config created branch.main.remote +harmless",
			"git.config .git/config created user.name +harmless",
		},
		"git config branch.main.remote /elsewhere":                    {"git.config .git/config created branch.main.remote"},
		"echo 2 >a; git add a":                                        nil,
		`echo 2 >a; git add a; printf '2\r\n' >a`:                     nil,
		"echo 2 >a; git add a; echo 1 >a":                             {"git.staged .git/index modified a"},
		"git update-index --chmod=+x a":                               {"git.staged .git/index modified a"},
		"git update-index --assume-unchanged a":                       {"git.staged .git/index modified a"},
		"git rm -q --cached a":                                        {"git.staged .git/index modified a"},
		"git rm -q a":                                                 nil,
		"echo 1 >c; git add c":                                        {"fs.create c created staged"},
		"rm -r .git/hooks; ln -s .. .git/hooks":                       {"git.hook .git/hooks modified +link"},
		"echo 1 >.git/hooks/x.sample":                                 {"git.other .git/hooks/x.sample created"},
		"echo /else >.git/objects/info/alternates":                    {"git.other .git/objects/info/alternates created"},
		"mkdir sub; echo gitdir: ../.git >sub/.git":                   {"git.other sub/.git created +nested"},
		"mv .git moved; ln -s moved .git":                             {"git.other .git modified +link"},
		"mkdir -p .git/modules/x/hooks; touch .git/modules/x/hooks/a": {"git.hook .git/modules/x/hooks/a created"},
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			newFolder(t, started+remote).newTask(script).wantFacts(want...)
		})
	}
}

func TestDiscardingWhatOnlyTheIndexHasAsks(t *testing.T) {
	const onlyStaged = "echo 2 >a; git add a; echo 3 >a"
	asks := []string{"git.staged .git/index modified a"}
	for _, c := range []struct {
		folder, task string
		want         []string
	}{
		{onlyStaged, "git reset -q", asks},
		{onlyStaged, "git add a", asks},
		{onlyStaged, "git rm -qf a", asks},
		{"echo 2 >a; git add a; rm a", "git reset -q", asks},
		{onlyStaged, "git commit -qm x; git add a", []string{"git.ref .git/refs/heads/main modified +forward", "fs.modify a modified in a new commit"}},
		{"echo 2 >a; git add a", "git reset -q", nil},
		{"echo 2 >a", "git add a", nil},
		{"echo 2 >c; git add -N c", "git add c", nil},
	} {
		t.Run(c.folder+" then "+c.task, func(t *testing.T) {
			t.Parallel()
			newFolder(t, started+c.folder).newTask(c.task).wantFacts(c.want...)
		})
	}
}

func TestSummary(t *testing.T) {
	f := newFolder(t, started)
	k := f.newTask("save a 2; save a 3; git tag v1; git config a.b c; echo 1 >.git/hooks/x; git rm -q --cached b; echo x >.git/description")
	equal(t, "the summary", k.review().Summary(1), &api.Repository{
		Objects: 6, Index: true, Refs: []string{"refs/heads/main", "refs/tags/v1"}, Omitted: 1,
		Moves:  []api.RefMove{{Ref: "refs/heads/main", Old: f.run("git rev-parse HEAD"), New: k.exec("git rev-parse HEAD"), FastForward: true, Commits: 2}},
		Staged: []api.Mismatch{{Path: "b", Reason: "dropped from the index, but the file remains"}},
		Config: []api.ConfigKey{{Key: "a.b", Values: []string{"c"}}},
		Hooks:  []api.Effect{{Path: ".git/hooks/x", Change: api.Created, Kind: api.File}},
		Other:  []api.Effect{{Path: ".git/description", Change: api.Modified, Kind: api.File}},
	})
}

func TestReviewOutlivesTheFolder(t *testing.T) {
	f := newFolder(t, started)
	k := f.newTask("save a 2")
	must(t, os.RemoveAll(f.TopPath))
	f.Top = nil
	k.wantFacts("git.ref .git/refs/heads/main modified +forward", "fs.modify a modified in a new commit")
}

func TestHousekeepingIsNoChange(t *testing.T) {
	k := newFolder(t, started+"git tag -am t v1").newTask("git gc -q; git commit-graph write; git update-index --split-index; git reset -q; touch .git/index.lock")
	equal(t, "the summary", k.review().Summary(0), nil)
}

// Without its scratch directory an engine cannot start git.
func TestRepeatsAndRefreshesStartNoProcess(t *testing.T) {
	f := newFolder(t, started)
	committed, refreshed := f.newTask("save a 2"), f.newTask("git status; echo x >.git/FETCH_HEAD")
	f.run("save b 2")
	first := committed.review()
	contested, err := first.Contested()
	must(t, err)
	must(t, os.Remove(f.engine.scratch))

	again := committed.review()
	equal(t, "the summary", again.Summary(0), first.Summary(0))
	repeated, err := again.Contested()
	must(t, err)
	equal(t, "contested", repeated, contested)
	equal(t, "the summary after a refresh", refreshed.review().Summary(0), nil)
	committed.exec("git branch x")
	equal(t, "unreadable after a change", len(committed.review().Summary(0).Broken), 1)
}

func TestDigestFollowsWhatLands(t *testing.T) {
	k := newFolder(t, started).newTask("save a 2")
	digest := func() string {
		var text bytes.Buffer
		must(t, k.review().Digest(&text))
		return text.String()
	}
	seen := map[string]bool{digest(): true}
	k.exec("git repack -qad; git pack-refs --all; git status")
	equal(t, "known after a repack", seen[digest()], true)
	for _, script := range []string{"save a 3", "git rm -q b", "git config a.b 1", "git config a.b 2", "echo 1 >.git/x", "echo 2 >.git/x", "chmod +x .git/x"} {
		k.exec(script)
		equal(t, "known after "+script, seen[digest()], false)
		seen[digest()] = true
	}
}

func TestLongHistoryAsks(t *testing.T) {
	defer func(limit int) { maxCommits = limit }(maxCommits)
	maxCommits = 2
	k := newFolder(t, started).newTask("save a 2; save a 3; save a 4")
	equal(t, "the first fact", k.facts()[0], "git.other .git modified more than 2 new commits")
}

func TestBrokenRepositoriesAreShownAndRefused(t *testing.T) {
	const object = `object() { echo .git/objects/$(git rev-parse $1 | sed 's,..,&/,'); }; `
	for script, reason := range map[string]string{
		"rm .git/HEAD":         "HEAD is missing",
		"echo junk >.git/HEAD": "HEAD is malformed",
		"git update-ref refs/remotes/o/x HEAD~; git symbolic-ref HEAD refs/remotes/o/x": "remote-tracking",
		"echo junk >.git/index":                                       "index",
		"echo '[' >>.git/config":                                      "config: bad config line",
		"truncate -s 2G .git/index":                                   "past 1024 MiB",
		"git config extensions.objectFormat sha256":                   "another format",
		"mkfifo .git/refs/pipe":                                       "refs/pipe is not a regular file",
		"rm .git/index; ln -s ../a .git/index":                        "index is not a regular file",
		"mv .git/objects moved; ln -s ../moved .git/objects":          "objects",
		"save a 2; rm -f $(object HEAD:a)":                            "",
		"echo 2 >a; git add a; rm -f $(object :a)":                    `the staged content of "a" is missing`,
		"save a 2; save b 3; cp -f $(object HEAD:b) $(object HEAD:a)": "",
		`git update-ref refs/heads/x $(git commit-tree -m x $(printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:a) | git mktree))`: "hasDotgit",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			k := newFolder(t, started).newTask(object + script)
			broken := k.review().Summary(0).Broken
			if len(broken) != 1 {
				t.Fatalf("the summary is %+v, want one unreadable repository", k.review().Summary(0))
			}
			contains(t, "the reason", broken[0].Reason, reason)
			contains(t, "the first fact", k.facts()[0], "git.other .git modified it cannot be read")
			k.wantRefusal(api.KindRequest, broken[0].Reason)
		})
	}
}

func TestRefsOutsideRefsNeverLand(t *testing.T) {
	k := newFolder(t, started).newTask(`save a 2; echo "$(git rev-parse HEAD) hooks/x" >.git/packed-refs`)
	landing, err := k.review().Land()
	if err != nil { // a git that lists it
		contains(t, "the cause", err.Error(), "hooks/x")
	}
	for _, amendment := range landing.Amendments {
		equal(t, amendment.Path+" is a hook", strings.Contains(amendment.Path, "hooks"), false)
	}
}

func TestBrokenRepositoryIsCarriedForRepair(t *testing.T) {
	f := newFolder(t, started)
	k := f.newTask("save a 2; ln -s x .git/refs/link")
	changes, notes, err := k.review().Carry(f.open(f.freeze()))
	must(t, err)
	contains(t, "the notes", strings.Join(notes, ""), "kept as they are")
	var paths []string
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	contains(t, "the changes", strings.Join(paths, " "), ".git/index")
}

func TestReplacementsAndGraftsDoNotFakeAFastForward(t *testing.T) {
	k := newFolder(t, started).newTask(`old=$(git rev-parse HEAD); git commit -q --amend -m other; new=$(git rev-parse HEAD)
		git replace --graft $new $old; echo $new $old >.git/info/grafts`)
	move := k.review().Summary(0).Moves[0]
	equal(t, "the branch, rewritten", []any{move.Ref, move.Rewritten}, []any{"refs/heads/main", true})
}

func TestAlteredObjectsAreNotApplied(t *testing.T) {
	f := newFolder(t, started)
	f.newTask(`save c 2; file=.git/objects/$(git rev-parse HEAD:a | sed 's,..,&/,'); rm -f $file; echo junk >$file`).land(true)
	f.want("git show HEAD:a HEAD:c", "1\n2")
	f.wantSound()
}
