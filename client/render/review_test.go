package render

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/runeward/runeward/client/api"
)

func TestStatusOfAReview(t *testing.T) {
	main := api.Symbol{Change: api.Modified, Kind: "function", Name: "main"}
	status := api.Status{
		Task: api.Task{ID: "0a1b2c3d"},
		Changes: api.Changes{Modified: 2, Moved: 1, Effects: []api.Effect{
			{Path: "bad.py", Change: api.Modified, Kind: api.File},
			{Path: "lib", From: "src", Change: api.Moved, Kind: api.Dir},
			{Path: "main.go", Change: api.Modified, Kind: api.File},
		}},
		Outline: []api.Outline{
			{Path: "bad.py", Skipped: "it does not parse (line 3)"},
			{Path: "main.go", Symbols: []api.Symbol{{Change: api.Created, Kind: "top level"}, main, {Change: api.Deleted, Kind: "type", Name: "T"}}},
		},
		Ruling: api.Ruling{Verdict: api.Deny, Judgements: []api.Judgement{
			{Subject: "a", Verdict: api.Ask, Rules: []string{"links", "careful"}, Reason: "git would run it"},
			{Subject: "go.mod", Verdict: api.Ask, Rules: []string{"manifests"}},
			{Subject: ".git/hooks/x", Verdict: api.Deny, Rules: []string{"git-hooks"}, Reason: "git would run it"},
		}},
		Overlap: []api.Overlap{{Task: "ffff0000", Path: "main.go", Symbols: []api.Symbol{main}}},
		Drift:   api.Drift{Repository: []string{"refs/heads/main"}},
		Digest:  "d1",
	}
	expect(t, `3 file changes: +0 ~2 -0 »1
~ bad.py
    no outline: it does not parse (line 3)
» src/ → lib/
~ main.go
    + top level
    ~ function main
    … and 1 more
policy: denied
  .git/hooks/x · denied (git-hooks)
    git would run it
  a · waits for approval (links, careful)
  … and 1 more (manifests); `+"`runeward status 0a1b2c3d --all`"+` lists them
overlap: task ffff0000 also changed main.go (function main)
drift: 1 git ref moved both in the task and in the folder
! refs/heads/main
digest: d1
`, func(p *Printer) { p.Status(status, api.StatusRequest{Limit: 2}) })

	whole := printed(false, false, func(p *Printer) { p.Status(status, api.StatusRequest{}) })
	report := printed(false, false, func(p *Printer) { p.Report(api.ExecResult{Changes: &status.Changes, Outline: status.Outline}) })
	if strings.Contains(whole, "more") || !strings.HasSuffix(report, "    - type T\n") || !strings.HasPrefix(whole, report) {
		t.Errorf("status --all:\n%s\nreport:\n%s", whole, report)
	}
}

func TestCommitAndSync(t *testing.T) {
	merged := []api.Merge{{Path: "a.go"}, {Path: "b.go", ByLines: "it does not parse"}}
	expect(t, "committed 2 changes · checkpoint 3\nmerged a.go\nmerged b.go (by lines: it does not parse)\n", func(p *Printer) {
		p.Commit(api.CommitResult{Checkpoint: 3, Changes: api.Changes{Modified: 2}, Merged: merged}, false)
	})
	expect(t, "nothing to commit\n", func(p *Printer) {
		p.Commit(api.CommitResult{Changes: api.Changes{Repository: &api.Repository{Objects: 1}}}, false)
	})
	expect(t, strings.Repeat("< t\n", ListLimit)+`… and 2 more taken
~ a.go
= k
! m.go: function main
git: main imported
settle the 1 conflict in the copy, then commit
`, func(p *Printer) {
		p.Sync(api.SyncResult{
			Taken: strings.Fields(strings.Repeat("t ", ListLimit+2)), Merged: merged[:1], Kept: []string{"k"},
			Marked: []api.Conflict{{Path: "m.go", Reason: "function main"}}, Git: []string{"main imported"},
		})
	})
	expect(t, "runeward: conflict\n  m.go: lines 3-5\n", func(p *Printer) {
		p.Error(&api.Error{Cause: "conflict", Paths: []string{"m.go"}, Conflicts: []api.Conflict{{Path: "m.go", Reason: "lines 3-5"}}})
	})
}

func TestALongLineOfAPatchStaysWhole(t *testing.T) {
	for padding := range 4 {
		patch := "diff --git a/f b/f\n@@ -0,0 +1 @@\n+" + strings.Repeat("+", padding) + strings.Repeat("𝄞", pieceSize) + "\n+last"
		for _, terminal := range []bool{false, true} {
			got := printed(terminal, false, func(p *Printer) {
				if err := p.Patch(iotest.HalfReader(strings.NewReader(patch))); err != nil {
					t.Fatal(err)
				}
			})
			if got != patch {
				t.Errorf("padding %d, terminal %t: the text changed", padding, terminal)
			}
		}
		if files, err := CountPatch(strings.NewReader(patch)); err != nil || files[0].Added != 2 {
			t.Errorf("counted %+v, %v", files, err)
		}
	}
}

func TestCountingWhatGitWrites(t *testing.T) {
	script := exec.Command("bash", "-ec", `git init -q
		mkdir 'a b'; printf -- '-- a/x\n' >'a b/c'
		echo moved >old; echo file >type; git add .; before=$(git write-tree)
		printf '++ b/x\ndiff --git a/y b/y\n' >'a b/c'; mv old 'né w'; ln -sf target type; printf '\0' >$'\xff"\n'
		git add .; git diff --cached --binary -M $before`)
	script.Dir = t.TempDir()
	script.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	patch, err := script.Output()
	if err != nil {
		t.Fatal(err)
	}
	got, err := CountPatch(strings.NewReader(string(patch)))
	want := []FileStat{
		{Path: "a b/c", Added: 2, Deleted: 1},
		{Path: "né w", From: "old"},
		{Path: "type", Added: 1, Deleted: 1},
		{Path: "\xff\"\n", Binary: true},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}
