package apply

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
)

// sample has a change of every kind.
func sample(t tester) *scene {
	return newScene(t, model{
		"edit": file("old"), "gone": file("gone"), "tree/sub/f": file("f"), "tree": dir(0o555),
		"to-dir": file("file"), "to-link/f": file("g"), "locked": dir(0), "locked/f": file("old").perm(0), "mode": dir(0o755),
	}, model{
		".": dir(0o555), "edit": file("new"), "gone": {}, "tree": {}, "made": file("made"), "new/sub/f": file("n"), "new": dir(0o500),
		"to-dir": dir(0), "to-dir/f": file("h"), "to-link": link("edit"), "locked/f": file("new"), "mode": dir(0o700),
	})
}

func (s *scene) withCommit(use func(*commit)) {
	s.asOwner(func(folder, checkpoint *os.File) {
		j, err := openJournal(checkpoint)
		must(s.t, err)
		defer j.close()
		c, err := attach(folder, checkpoint, j)
		must(s.t, err)
		defer c.detach()
		must(s.t, c.openStaging())
		use(c)
	})
}

// installUntil crashes Install at the first step of that name.
func (s *scene) installUntil(name string) {
	s.t.Helper()
	defer func() { equal[any](s.t, name, recover()) }()
	onStep(func(reached string) {
		if reached == name {
			panic(name)
		}
	}, func() { _ = s.install() })
}

// eachStep runs try with 1, 2, … until it reports that no step was left to crash at.
func eachStep(t *testing.T, try func(t *testing.T, nth int) (crashed string)) (steps []string) {
	for nth := 1; ; nth++ {
		var name string
		if !t.Run(fmt.Sprint(nth), func(t *testing.T) { name = try(t, nth) }) || name == "" {
			return steps
		}
		steps = append(steps, name)
	}
}

func (s *scene) runAll() {
	must(s.t, s.stage())
	must(s.t, s.install())
	_, err := s.trySettle()
	must(s.t, err)
}

func TestCrashAtEveryStep(t *testing.T) {
	for _, otherDisk := range []bool{false, true} {
		var applied []bool
		steps := eachStep(t, func(t *testing.T, nth int) string {
			s := sample(t)
			if otherDisk {
				mountTmpfs(t, s.checkpoint, "1m")
			}
			name := crashAt(nth, s.runAll)
			outcome := s.settle()
			s.expectWhole(outcome)
			applied = append(applied, outcome.Applied)
			return name
		})
		turn := slices.Index(steps, "commit-installed")
		equal(t, turn, slices.Index(applied, true))
		equal(t, false, slices.Contains(applied[turn:], false))
		for _, name := range []string{"commit-staged", "commit-installing", "commit-settling", "commit-borrowing", "commit-saving"} {
			equal(t, true, slices.Contains(steps, name))
		}
	}
}

// withoutKept returns the folder less what Kept names, and the bytes of the files in those.
func (s *scene) withoutKept(outcome Outcome) (rest model, kept []string) {
	rest = snapshot(s.t, s.folder)
	maps.DeleteFunc(rest, func(at string, it item) bool {
		isKept := slices.ContainsFunc(outcome.Kept, func(k string) bool { return strings.HasPrefix(at+"/", k+"/") })
		if isKept && isRegular(it.Mode) {
			kept = append(kept, it.Data)
		}
		return isKept
	})
	slices.Sort(kept)
	return rest, kept
}

func TestCrashAtEveryStepOfAReversalWithEdits(t *testing.T) {
	steps := eachStep(t, func(t *testing.T, nth int) string {
		s := sample(t)
		must(t, s.stage())
		s.installUntil("commit-flushed")
		s.edit(model{"edit": file("mine 1"), "gone": file("mine 2"), "made": file("mine 3"), "new/extra": file("mine 4")})
		name := crashAt(nth, func() { _, _ = s.trySettle() })
		outcome := s.settle()
		rest, kept := s.withoutKept(outcome)
		equal(t, s.before, rest)
		equal(t, []string{"mine 1", "mine 2", "mine 3", "mine 4", "n"}, kept)
		equal(t, true, strings.HasPrefix(outcome.Kept[0], "edit"+keptInfix))
		return name
	})
	equal(t, true, slices.Contains(steps, "commit-keeping"))
}

func TestEditAfterACrashAtEveryStep(t *testing.T) {
	eachStep(t, func(t *testing.T, nth int) string {
		s := sample(t)
		name := crashAt(nth, s.runAll)
		swapped := snapshot(t, s.folder)["edit"] == s.after["edit"]
		mine := model{"edit": file("my own")}
		s.edit(mine)
		outcome := s.settle()
		rest, kept := s.withoutKept(outcome)
		switch {
		case outcome.Applied:
			equal(t, s.after.with(mine), rest)
			equal(t, s.before["edit"], s.displaced()["edit"])
		case swapped:
			equal(t, s.before, rest)
			equal(t, []string{"my own"}, kept)
		default:
			equal(t, s.before.with(mine), rest)
		}
		return name
	})
}

func TestWriteToADisplacedFileIsKept(t *testing.T) {
	s := sample(t)
	editor, err := os.OpenFile(s.folder+"/edit", os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	must(t, errors.Join(s.stage(), s.install()))
	_, err = editor.WriteString(" and late")
	must(t, errors.Join(err, editor.Close()))
	rest, kept := s.withoutKept(s.settle())
	equal(t, s.after, rest)
	equal(t, []string{"old and late"}, kept)
}

func TestOriginalIsKeptWhenItsDirectoryIsGone(t *testing.T) {
	s := newScene(t, model{"d/f": file("old")}, model{"d/f": file("new")})
	must(t, s.stage())
	s.installUntil("commit-flushed")
	s.edit(model{"d": {}})
	rest, kept := s.withoutKept(s.settle())
	equal(t, model{}.with(nil), rest)
	equal(t, []string{"old"}, kept)
}

func TestFileRestoredByTheUserIsNotKeptTwice(t *testing.T) {
	s := sample(t)
	must(t, s.stage())
	s.installUntil("commit-flushed")
	s.edit(model{"edit": s.before["edit"], "gone": s.before["gone"]})
	s.expectWhole(s.settle())
}

func TestAnotherDirectoryAtThePathIsLeftAlone(t *testing.T) {
	// On a disk, which hands out inode numbers again.
	s := newSceneIn(t, t.TempDir(), model{"f": file("old")}, model{"f": file("new"), "g": file("made")})
	must(t, s.stage())
	s.installUntil("commit-flushed")
	backup := s.top + "/backup"
	must(t, exec.Command("cp", "-a", s.folder, backup).Run())
	must(t, errors.Join(os.RemoveAll(s.folder), os.Mkdir(s.folder, 0o700)))
	s.edit(s.after)
	_, err := s.trySettle()
	expectError(t, err, api.KindEnvironment, "moved or replaced")
	s.expect(s.after)

	// A restored backup has other inode numbers throughout.
	must(t, errors.Join(os.RemoveAll(s.folder), os.Rename(backup, s.folder)))
	equal(t, Outcome{}, s.settle())
	s.expect(s.before)
}

func TestStagingDirectoryDeletedAfterACrash(t *testing.T) {
	for until, want := range map[string]model{
		"commit-starting":   {"a": file("old"), "b": file("old")},
		"commit-installing": {"a": file("new"), "b": file("old")},
		"commit-flushed":    {"a": file("new"), "b": file("new")},
	} {
		s := newScene(t, model{"a": file("old"), "b": file("old")}, model{"a": file("new"), "b": file("new")})
		must(t, s.stage())
		s.installUntil(until)
		s.edit(model{s.journal().stagingName: {}})
		if until == "commit-installing" {
			_, err := s.trySettle()
			expectError(t, err, api.KindEnvironment, "1 of its 2 changes")
		}
		equal(t, Outcome{Applied: until == "commit-flushed"}, s.settle())
		s.expect(model{}.with(want))
	}
}

func TestJournalTornDamagedOrNewer(t *testing.T) {
	s := sample(t)
	must(t, s.stage())
	s.installUntil("commit-installed")
	at := s.checkpoint + "/" + journalName
	whole, err := os.ReadFile(at)
	must(t, err)
	installed := snapshot(t, s.folder)

	damaged := bytes.Clone(whole)
	damaged[len(damaged)/2] ^= 1
	newer, err := encodeRecord(record{Version: journalVersion + 1})
	must(t, err)
	for cause, content := range map[string][]byte{"damaged": damaged, "format 2": newer} {
		must(t, os.WriteFile(at, content, 0o600))
		_, err = s.trySettle()
		expectError(t, err, api.KindEnvironment, cause)
		s.expect(installed)
	}

	must(t, os.WriteFile(at, whole[:len(whole)-3], 0o600))
	equal(t, Outcome{}, s.settle())
	s.expect(s.before)
}
