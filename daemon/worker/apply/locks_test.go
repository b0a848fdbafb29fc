package apply

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/runeward/runeward/client/api"
)

const indexLock = worktreeGit + "index.lock"

func withPatience(t *testing.T, patience time.Duration) {
	original := lockPatience
	t.Cleanup(func() { lockPatience = original })
	lockPatience = patience
}

func (s *scene) locks() []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(s.plan.Locks)), func(at string) bool {
		_, err := os.Lstat(s.folder + "/" + at)
		return err != nil
	})
}

func TestLocksAreHeldJustForTheInstall(t *testing.T) {
	s := worktreeScene(t)
	must(t, s.stage())
	equal(t, 0, len(s.locks()))
	renames := 0
	onStep(func(name string) {
		if name == "commit-installing" {
			renames++
			equal(t, []string{"main/.git/packed-refs.lock", worktreeGit + "HEAD.lock", indexLock}, s.locks())
		}
	}, func() { must(t, s.install()) })
	equal(t, 6, renames)
	equal(t, 0, len(s.locks()))
}

func TestLockOfARunningGit(t *testing.T) {
	theirs := model{indexLock: file("git's")}
	t.Run("is awaited, and guards are checked after that", func(t *testing.T) {
		withPatience(t, time.Hour)
		for conflict, edits := range map[string]model{
			"":                      nil,
			"main/.git/packed-refs": {"main/.git/packed-refs": file("PACKED")},
			"main/.git/shallow":     {"main/.git/shallow": file("made")},
		} {
			s := worktreeScene(t)
			must(t, s.stage())
			s.edit(theirs)
			var err error
			onStep(func(name string) {
				if name == "commit-waiting" {
					must(t, os.Remove(s.folder+"/"+indexLock))
					for at, it := range edits {
						must(t, os.WriteFile(s.folder+"/"+at, []byte(it.Data), 0o644))
					}
				}
				equal(t, false, name == "commit-installing" && conflict != "")
			}, func() { err = s.install() })
			if conflict == "" {
				must(t, err)
			} else {
				expectConflict(t, err, conflict)
			}
			s.before = s.before.with(edits)
			s.expectWhole(s.settle())
		}
	})

	t.Run("outlasts the wait and every crash", func(t *testing.T) {
		withPatience(t, 0)
		eachStep(t, func(t *testing.T, nth int) string {
			s := worktreeScene(t)
			s.edit(theirs)
			name := crashAt(nth, func() {
				must(t, s.stage())
				expectError(t, s.install(), api.KindEnvironment, `index.lock" exists`)
				equal(t, []string{indexLock}, s.locks())
			})
			equal(t, Outcome{}, s.settle())
			s.expect(s.before.with(theirs))
			return name
		})
	})

	t.Run("that took the place of ours after a crash stays", func(t *testing.T) {
		for _, content := range []string{"", "held by runeward for " + stagingPrefix + "0123456789abcdef\n"} {
			s := worktreeScene(t)
			must(t, s.stage())
			s.installUntil("commit-installed")
			later := model{indexLock: file(content)}
			s.edit(later)
			equal(t, Outcome{Applied: true}, s.settle())
			s.expect(s.after.with(later))
		}
	})
}

func TestGuardBrokenWithoutALockTakesTheCommitBack(t *testing.T) {
	s := worktreeScene(t)
	must(t, s.stage())
	var err error
	onStep(func(name string) {
		if name == "commit-starting" {
			must(t, os.Remove(s.folder+"/main/.git/packed-refs"))
		}
	}, func() { err = s.install() })
	expectConflict(t, err, "main/.git/packed-refs")
	equal(t, Outcome{}, s.settle())
	s.expect(s.before.with(model{"main/.git/packed-refs": {}, "main/.git/objects/pack/p.pack": file("pack")})) // git has run, so objects stay
}

func TestLockInADirectoryThatGoesAndBadLocks(t *testing.T) {
	s := newScene(t, model{".git/refs/heads/a/b": file("1")}, nil)
	s.amend(model{".git/refs/heads/a": {}})
	s.plan.Locks = []string{".git/refs/heads/a/b.lock"}
	s.commit()
	s.expect(s.after)
	for _, lock := range []string{"Cargo.lock", ".git/index", "../.git/index.lock"} {
		s := newScene(t, nil, nil)
		s.plan.Locks = []string{lock}
		equal(t, true, api.IsKind(s.stage(), api.KindRequest))
	}
}
