package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

// The files are few, so that the two sides often meet.
var contestedFiles = []string{"a.txt", "b.py", "dir/c.txt", "dir/d.py"}

var pauses = []string{
	"commit-begun", "commit-staged", "commit-recorded", "commit-starting", "commit-installing", "commit-flushed",
	"commit-installed", "commit-settling", "commit-saving", "commit-cleared", "commit-rebased", "sync-built",
}

var userToken = regexp.MustCompile(`user_\d+`)

// settleConflicts keeps both sides of all that `sync --markers` wrote.
const settleConflicts = `find . -type f -path '*.runeward-folder*' | while read -r theirs; do
		ours=$(echo "$theirs" | sed 's/\.runeward-folder//'); mkdir -p "${ours%/*}"; cat "$theirs" >> "$ours"
	done
	rm -rf ./*.runeward-folder ./*/*.runeward-folder
	find . -type f -exec sed -i '/^[<=>]/d' {} +`

// interleaving is a user and a task at work on the same files. Each line that they write is unique.
type interleaving struct {
	*rand.Rand
	t *testing.T
	d *harness.Daemon
	s *harness.Session

	lines int
	owed  map[string]bool // the user's tokens, less those that either side has seen and deleted
	seen  map[string]int  // outcomes
}

func TestNoInterleavingLosesAUsersLine(t *testing.T) {
	const steps = 50
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		w := &interleaving{Rand: seededRandom(t, s.User.UID), t: t, d: d, s: s, owed: map[string]bool{}, seen: map[string]int{}}
		for range 5 * len(contestedFiles) {
			w.userEdits()
		}
		s.NewTask()
		for range steps {
			w.step()
		}
		d.Restart()
		s.Inside(settleConflicts)
		s.Must("sync", "--markers")
		s.Inside(settleConflicts)
		commitApproved(t, s)
		w.check()
		wantEqual(t, "the folder in the end", folderTree(t, s), copyTree(t, s))

		t.Logf("outcomes: %v", w.seen)
		for _, outcome := range []string{"committed", "merged", "!", "undid", "nothing was", "paused"} {
			wantEqual(t, "some step ended with "+outcome, w.seen[outcome] > 0, true)
		}
	})
}

func (w *interleaving) step() {
	for range w.IntN(3) {
		if script, _ := w.edit("task"); w.IntN(12) > 0 {
			w.inside(script)
		} else {
			w.forfeit(w.inside(w.deletion()))
		}
	}
	for range w.IntN(3) {
		if w.IntN(12) > 0 {
			w.userEdits()
		} else {
			w.forfeit(w.s.Outside(w.deletion()))
		}
	}
	verbs := [][]string{approvedCommit(w.t, w.s), {"commit", "--", w.target()}, {"sync"}, {"sync", "--markers"}, {"undo"}}
	done := w.attempt(verbs[max(0, w.IntN(len(verbs)+2)-2)]...)
	for done && w.IntN(3) == 0 {
		done = w.attempt("undo")
	}
	// A conflict would otherwise stop most of what follows.
	if !done && w.IntN(3) > 0 {
		w.attempt("sync", "--markers")
	}
	if w.IntN(3) > 0 {
		w.inside(settleConflicts)
	}
}

// target is a file, or now and then their directory.
func (w *interleaving) target() string {
	return append(slices.Clone(contestedFiles), "dir")[w.IntN(len(contestedFiles)+1)]
}

// edit returns a script that adds a line, in place or by a rename.
func (w *interleaving) edit(author string) (script, token string) {
	w.lines++
	file, token := contestedFiles[w.IntN(len(contestedFiles))], fmt.Sprint(author, "_", w.lines)
	line := "def " + token + "(): pass"
	script = fmt.Sprintf("mkdir -p %s; echo '%s' >> %s", path.Dir(file), line, file)
	if w.IntN(3) > 0 {
		script = fmt.Sprintf("mkdir -p %s; touch %s; { head -n %d %[2]s; echo '%[4]s'; tail -n +$((%[3]d + 1)) %[2]s; } > new; mv new %[2]s",
			path.Dir(file), file, w.IntN(8), line)
	}
	return script, token
}

func (w *interleaving) userEdits() {
	script, token := w.edit("user")
	w.t.Log("user:", script)
	w.s.Outside(script)
	w.owed[token] = true
}

// deletion returns a script that prints what it deletes.
func (w *interleaving) deletion() string {
	return fmt.Sprintf("grep -rs . %s || :; rm -rf %[1]s", w.target())
}

func (w *interleaving) forfeit(deletion harness.Result) {
	w.t.Log("deleted:", deletion.Args)
	for _, token := range userToken.FindAllString(deletion.Stdout, -1) {
		delete(w.owed, token)
	}
}

func (w *interleaving) inside(script string) harness.Result {
	result, _ := w.run("exec", "--", "sh", "-ec", script)
	return result.WantCode(0)
}

// run has the user edit whenever the request pauses at a failpoint.
func (w *interleaving) run(args ...string) (result harness.Result, paused bool) {
	job := w.s.Start(args...)
	harness.Await(w.t, "the request to end", func() bool {
		if process := stoppedProcess(w.d); process != 0 {
			paused = true
			w.seen["paused"]++
			w.userEdits()
			w.userEdits()
			harness.Check(w.t, syscall.Kill(process, syscall.SIGCONT))
		}
		return job.Done()
	})
	result = job.Wait()
	w.t.Log(result)
	return result, paused
}

// attempt runs a verb that may refuse, but only for a reason that the two sides gave it.
func (w *interleaving) attempt(args ...string) (done bool) {
	if w.IntN(4) == 0 {
		pause := pauses[w.IntN(len(pauses))]
		w.t.Log("pausing at", pause)
		w.d.RestartAt(pause + ":1:stop")
	}
	before := folderTree(w.t, w.s)
	result, paused := w.run(args...)
	if result.Code != 0 && !refusal.MatchString(result.Stderr) {
		w.t.Fatalf("want success or a refusal from %v", result)
	}
	if !paused && (result.Code != 0 || args[0] == "sync") {
		wantEqual(w.t, "the folder", folderTree(w.t, w.s), before)
	}
	for _, outcome := range outcomes.FindAllString(result.Stdout+result.Stderr, -1) {
		w.seen[outcome]++
	}
	w.check()
	return result.Code == 0
}

var (
	refusal  = regexp.MustCompile(`nothing was (committed|synced|undone)|not settled|has no change at|taken back`)
	outcomes = regexp.MustCompile(`(?m)^committed|^merged|^undid|^[<~!]|nothing was|not settled`)
)

func (w *interleaving) check() {
	lost := maps.Clone(w.owed)
	for name, entry := range folderTree(w.t, w.s) {
		if strings.HasPrefix(name, ".runeward-") || strings.Contains(name, ".runeward-folder") || strings.Contains(entry.Content, "<<<<<<<") {
			w.t.Fatalf("the folder holds %s:\n%s", name, entry.Content)
		}
		for _, token := range userToken.FindAllString(entry.Content, -1) {
			delete(lost, token)
		}
	}
	wantEqual(w.t, "the user's lines that the folder has lost", slices.Sorted(maps.Keys(lost)), nil)
}
