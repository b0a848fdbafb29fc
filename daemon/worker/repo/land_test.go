package repo

import (
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/apply"
)

// Whatever the task did, the folder ends up meaning the same, and goes back to what it meant.
func TestLandThenReverse(t *testing.T) {
	const sha256 = "git init -qb main --object-format=sha256; save a 1; save b 1"
	for name, c := range map[string]struct{ folder, task string }{
		"commits":           {started, "save a 2; save dir/c 1"},
		"first commit":      {"git init -qb main", "save a 1"},
		"new branch":        {started, "git checkout -qb feature/x; save a 2"},
		"detached":          {started, "git checkout -q --detach; save a 2"},
		"amend":             {started, "echo 2 >b; git commit -qa --amend -m other"},
		"packed deletion":   {started + "git branch old; git tag -am t v1; git pack-refs --all", "git branch -qD old; git tag -d v1"},
		"ref to directory":  {started + "git branch x", "git branch -m x x/y"},
		"directory to ref":  {started + "git branch x/y", "git branch -m x/y x"},
		"tags and notes":    {started, "git tag -am t v1; git tag blob HEAD:a; git notes add -m note"},
		"stashes":           {started + "echo 0 >a; git stash -q", "echo 2 >a; git stash -q; echo 3 >a; git stash -q"},
		"dropped stash":     {started + "for i in 2 3 4; do echo $i >a; git stash -qm $i; done", "git stash drop -q 'stash@{1}'; git stash pop -q"},
		"gc":                {started, "save a 2; git gc -q --prune=now"},
		"staging":           {started, `echo 2 >a; echo 1 >"$(printf 'n\nl\377')"; ln -s a link; git add .; git rm -q b`},
		"index flags":       {started, "echo 1 >new; chmod +x new; git add -N new; git update-index --skip-worktree a; git update-index --assume-unchanged b"},
		"file to directory": {started, "git rm -q a; save a/x 1"},
		"unfinished merge":  {started, "git checkout -qb x; save a 2; git checkout -q main; save a 3; git merge -q x || git branch -qD x"},
		"config":            {started + "git config a.gone 1; git config a.many 1", "git config --unset a.gone; git config --add a.many -2; git config 'b.S p.k' 'x\"y'"},
		"hooks":             {started + "echo 1 >.git/hooks/post-merge; echo 1 >.git/hooks/pre-push", "cd .git; echo x >info/exclude; cd hooks; echo 22 >post-merge; rm pre-push; echo 3 >commit-msg"},
		"sha256":            {sha256, "git checkout -qb x; save a 2"},
		"split index":       {started + "git config core.splitIndex true; git update-index --split-index", "save a 2; git rm -q b"},
		"index version 4":   {started + "git update-index --index-version 4", "save a 2"},
		"sparse index":      {started + "save in/x 1; save out/x 1; git sparse-checkout set --sparse-index in", "save in/x 2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t, c.folder)
			before := f.run(meaning)
			k := f.newTask(c.task)
			landing := k.land(true)
			f.want(meaning, k.exec(meaning))
			f.want("git status -sb", k.exec("git status -sb"))
			f.wantSound()

			f.run("git pack-refs --all; git update-index -q --unmerged --really-refresh || true")
			must(t, f.reverse(landing))
			f.want(meaning, before)
			if name != "first commit" { // fsck remarks on a repository without commits
				f.wantSound()
			}
		})
	}
}

func TestThreeBranchesLandInTurn(t *testing.T) {
	f := newFolder(t, started)
	var tasks []*task
	for _, name := range []string{"one", "two", "three"} {
		tasks = append(tasks, f.newTask("git checkout -qb "+name+"; save a "+name))
	}
	equal(t, "the first's notes", tasks[0].land(true).Notes, nil)
	f.run("git gc -q")
	contains(t, "the second's notes", strings.Join(tasks[1].land(false).Notes, ""), "stays on one with its own index; the task's commits are on two")
	tasks[2].land(false)

	f.want("git show one:a two:a three:a main:a", "one\ntwo\nthree\n1")
	f.want("git status -sb", "## one")
	f.want("git reflog --format=%gs three", "commit: a three\nbranch: Created from HEAD")
	f.wantSound()
}

func TestFolderThatMovedKeepsItsCheckout(t *testing.T) {
	f := newFolder(t, started)
	k := f.newTask("git checkout -qb x; save a 2")
	f.run("save b 2")
	contains(t, "the notes", strings.Join(k.land(false).Notes, ""), "stays on main")
	f.want("git status -sb; git show x:a", "## main\n2")
}

func TestIndexAndConfigMergeByEntry(t *testing.T) {
	f := newFolder(t, started)
	k := f.newTask("save a 2; git config task.key 1")
	f.run("echo 2 >b; git add b; echo '# mine' >>.git/config; git config folder.key 2; git pack-refs --all")
	contested, err := k.review().Contested()
	must(t, err)
	equal(t, "contested", contested, nil)
	k.land(true)
	f.want("git status -s; git config task.key; git config folder.key; grep '#' .git/config", "M  b\n1\n2\n# mine")
}

func TestConflicts(t *testing.T) {
	for name, c := range map[string]struct{ task, folder, cause, fix string }{
		"same branch":   {"save a 2", "save b 2; git pack-refs --all", `"main" has moved in both`, "git rebase --autostash runeward/folder/main"},
		"rewound":       {"save a 2", "git reset -q --hard HEAD~", `"main" has moved in both`, "--onto runeward/folder/main"},
		"same new name": {"git checkout -qb x; save a 2", "save b 2; git branch x", `"x" has moved in both`, "runeward sync"},
		"deleted":       {"git branch -qD old", "git branch -f old HEAD~", `"old" has moved in both`, "agree"},
		"name clash":    {"git branch x/y", "git branch x", `"x/y" clashes`, "git branch -m"},
		"checked out":   {"git branch -qD old", "git checkout -q old", `has "old" checked out`, "switch"},
		"detached":      {"git checkout -q --detach; save a 2", "save b 2", `"HEAD" has moved in both`, "runeward/folder/HEAD"},
		"index entry":   {"save a 2", "echo 3 >a; git add a", `staged another "a"`, "runeward sync"},
		"config key":    {"git config a.b 1", "git config a.b 2", `"a.b"`, "git config"},
		"hook":          {"echo 1 >.git/hooks/x", "echo 2 >.git/hooks/x", `".git/hooks/x" has changed in both`, "agree"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t, started+"git branch old")
			k := f.newTask(c.task)
			f.run(c.folder)
			refusal := k.wantRefusal(api.KindConflict, c.cause)
			contains(t, "the fix", refusal.Fix, c.fix)
			equal(t, "paths and reasons", []int{len(refusal.Paths), len(refusal.Conflicts)}, []int{1, 1})
		})
	}
}

func TestLandingIsACompareAndSwap(t *testing.T) {
	for _, meanwhile := range []string{"save b 2", "git checkout -qb other", "git update-ref refs/heads/main HEAD~; git pack-refs --all"} {
		f := newFolder(t, started+"git pack-refs --all")
		landing, err := f.newTask("save a 2").review().Land()
		must(t, err)
		f.run(meanwhile)
		before := f.run(meaning)
		if err := f.install(landing, apply.Plan{}); !api.IsKind(err, api.KindConflict) {
			t.Errorf("after %q the install gave %v, want a conflict", meanwhile, err)
		}
		f.want(meaning, before)
	}
}

func TestReverseRefusesWhatMovedSince(t *testing.T) {
	for since, cause := range map[string]string{
		"save b 2":             `"main" has moved since`,
		"echo 3 >a; git add a": `staged another "a"`,
		"git checkout -q x":    `has "x" checked out`,
		"git config a.b 2":     `"a.b"`,
		"echo 2 >.git/hooks/x": `".git/hooks/x" has changed since`,
	} {
		f := newFolder(t, started)
		landing := f.newTask("save a 2; git branch x; git config a.b 1; echo 1 >.git/hooks/x").land(true)
		f.run(since)
		err := f.reverse(landing)
		if !api.IsKind(err, api.KindConflict) {
			t.Fatalf("after %q the reversal gave %v, want a conflict", since, err)
		}
		contains(t, "the cause", err.Error(), cause)
	}
}

func TestRemoteTrackingRefsNeverLand(t *testing.T) {
	origin := t.TempDir()
	shell(t, origin, started)
	f := newFolder(t, "git clone -q "+origin+" .; save unpushed 1")
	const remotes = "git for-each-ref refs/remotes; git reflog origin/main"
	before := f.run(remotes)
	k := f.newTask("git update-ref refs/remotes/origin/main HEAD; git update-ref refs/remotes/up/x HEAD; git remote set-head origin -d")
	equal(t, "nothing to commit", k.review().Empty(), true)
	k.exec("save a 2")
	k.land(true)
	f.want(remotes, before)
	shell(t, origin, "save b 2")
	f.want("git pull -q --rebase; cat unpushed a b", "1\n2\n2")
}

func TestObjectsArriveAsOnePack(t *testing.T) {
	f := newFolder(t, started)
	k := f.newTask("save a 2; git commit -q --amend -m other; echo unreachable | git hash-object -w --stdin >/dev/null")
	k.land(true)
	f.want("git count-objects -v | grep -E '^(count|in-pack|packs)'", "count: 5\nin-pack: 4\npacks: 1")
	f.want("git reflog -2 --format=%gs main", "commit (amend): other\ncommit: a 2")
}

func TestHistoryThatTheFolderPrunedComesBack(t *testing.T) {
	f := newFolder(t, started+"git checkout -qb old; save c 1; git checkout -q main")
	k := f.newTask("git checkout -qb new old; save c 2; git checkout -q main")
	f.run("git branch -qD old; git reflog expire --expire=now --all; git gc -q --prune=now")
	k.land(true)
	f.want("git show new~:c", "1")
	f.wantSound()
}

func TestClonesThatLackObjects(t *testing.T) {
	for _, options := range []string{"--depth=1 --no-local", "--shared", "--filter=blob:none --no-local --sparse"} {
		origin := t.TempDir()
		shell(t, origin, started+"save a 2; save out/x 1; git config uploadpack.allowFilter true")
		f := newFolder(t, "git clone -q "+options+" "+origin+" .")
		shell(t, origin, "save out/y 1")
		k := f.newTask("git pull -q --ff-only; save a 3")
		k.land(true)
		f.want("git status -sb; git show HEAD:a", "## main...origin/main [ahead 2]\n3")
		f.wantSound()
	}
}

func TestShallowHistoryStaysSound(t *testing.T) {
	origin := t.TempDir()
	shell(t, origin, started+"git checkout -q --orphan other; save c 1; save c 2; git checkout -q main")
	f := newFolder(t, "git clone -q --depth=1 --no-local "+origin+" .")
	k := f.newTask("git fetch -q --unshallow; git fetch -q --depth=1 origin other:other")
	equal(t, "the first fact", k.facts()[0], "git.other .git/shallow modified history is cut off")
	k.land(true)
	f.want("git rev-list --count main; git rev-list --count other", "1\n1")
	f.wantSound()
}

func TestLFSObjects(t *testing.T) {
	const store = `id=$(echo big | sha256sum | cut -c-64); dir=.git/lfs/objects/$(echo $id | cut -c-2)/$(echo $id | cut -c3-4); mkdir -p $dir
		printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 4\n' $id >a; git add a; echo big >a; `
	f := newFolder(t, started)
	f.newTask(store+"echo other >$dir/$id").wantRefusal(api.KindRequest, "does not hold what its name says")
	k := f.newTask(store + "echo big >$dir/$id")
	k.wantFacts()
	k.land(true)
	f.want("cat .git/lfs/objects/*/*/*", "big")
}
