package apply

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// next returns a scene on the same folder, with a new checkpoint on the same kind of mount and no plan.
func (s *scene) next() *scene {
	s.t.Helper()
	checkpoint, err := os.MkdirTemp(s.top, "checkpoint")
	must(s.t, errors.Join(err, os.Chown(checkpoint, owner, owner)))
	if statOf(s.t, s.checkpoint).Dev != statOf(s.t, s.top).Dev {
		mountTmpfs(s.t, checkpoint, "16m")
	}
	return &scene{t: s.t, top: s.top, folder: s.folder, checkpoint: checkpoint, before: s.after, after: s.after}
}

// undo returns a scene that takes back the commit of s.
func (s *scene) undo(include func(string) bool) *scene {
	s.t.Helper()
	u := s.next()
	s.asOwner(func(_, checkpoint *os.File) {
		r, err := OpenReversal(checkpoint, include)
		must(s.t, err)
		s.t.Cleanup(r.Close)
		u.plan, u.after = r.Plan(), s.before
	})
	return u
}

// fileTimes returns the mtimes of all but directories.
func (s *scene) fileTimes() map[string]int64 {
	root, err := os.OpenRoot(s.folder)
	must(s.t, err)
	defer root.Close()
	times := map[string]int64{}
	for at, it := range snapshot(s.t, s.folder) {
		if !isDir(it.Mode) {
			info, err := root.Lstat(at)
			must(s.t, err)
			times[at] = info.ModTime().UnixNano()
		}
	}
	return times
}

func TestUndoingCommitsNewestFirstIsTheIdentity(t *testing.T) {
	check(t, func(t *rapid.T) {
		s := randomScene(t)
		var commits []*scene
		var times []map[string]int64
		for range rapid.IntRange(1, 3).Draw(t, "commits") {
			commits, times = append(commits, s), append(times, s.fileTimes())
			s.commit()
			s = s.next()
			s.after = mutate(t, s.before, 1, 8)
			s.plan = Plan{Base: s.before, Copy: s.after, Paths: s.before.differing(s.after)}
		}
		for i, s := range slices.Backward(commits) {
			u := s.undo(nil)
			crashAt(rapid.IntRange(1, 120).Draw(t, "crash"), u.runAll)
			outcome := u.settle()
			if u.expectWhole(outcome); !outcome.Applied {
				s.undo(nil).commit()
			}
			s.expect(s.before)
			equal(t, times[i], s.fileTimes())
		}
	})
}

func TestCrashAtEveryStepOfAnUndo(t *testing.T) {
	for _, otherDisk := range []bool{false, true} {
		steps := eachStep(t, func(t *testing.T, nth int) string {
			s := sample(t)
			s.before = s.before.with(model{"tree/shut": dir(0), "tree/shut/f": file("f").perm(0)})
			s.edit(s.before)
			s.plan.Base = s.before
			if otherDisk {
				mountTmpfs(t, s.checkpoint, "1m")
			}
			s.commit()
			saved := s.displaced()
			u := s.undo(nil)
			name := crashAt(nth, u.runAll)
			outcome := u.settle()
			if u.expectWhole(outcome); !outcome.Applied {
				s.undo(nil).commit()
			}
			s.expect(s.before)
			equal(t, saved, s.displaced())
			return name
		})
		equal(t, true, slices.Contains(steps, "commit-restoring") && slices.Contains(steps, "commit-installed"))
	}
}

// Whenever the user writes a file, an undo leaves its bytes in the folder.
func TestNoEditIsLostToAnUndo(t *testing.T) {
	check(t, func(t *rapid.T) {
		s := randomScene(t)
		s.commit()
		u, user := s.undo(nil), scribbler{t, s, map[string]string{}}
		if rapid.Bool().Draw(t, "early") {
			user.write("before stage")
		}
		if err := u.stage(); err != nil {
			equal(t, true, api.IsKind(err, api.KindConflict))
		} else {
			user.write("before install")
			crashAt(rapid.IntRange(1, 30).Draw(t, "install"), func() { _ = u.install() })
			user.write("after crash")
		}
		u.settle()
		user.expectNothingLost()
	})
}

func TestUndoRestoresWhatOnlyTheFolderHad(t *testing.T) {
	for _, otherDisk := range []bool{false, true} {
		s := newSceneIn(t, t.TempDir(),
			model{"tool": file("old").perm(0o6755), "theirs": file("old"), "d": dir(0o2755), "d/f": file("f"), "f": file("f")},
			model{"tool": file("new").perm(0o755), "theirs": file("new"), "d": {}, "f": file("new")})
		if otherDisk {
			mountTmpfs(t, s.checkpoint, "1m")
		}
		ignored := model{"d/out": dir(0o500), "d/out/built": file("built").perm(0o4700)}
		s.edit(ignored)
		s.plan.Discardable = func(at string, _ bool) bool { return tree.Within(at, "d/out") }
		must(t, errors.Join(
			os.Link(s.folder+"/f", s.folder+"/twin"), os.Chown(s.folder+"/theirs", stranger, stranger), unix.Chmod(s.folder+"/theirs", 0o6644),
			unix.Setxattr(s.folder+"/f", "user.note", []byte("file"), 0), unix.Setxattr(s.folder+"/d/out", "user.note", []byte("dir"), 0)))
		s.commit()
		s.undo(nil).commit()

		// Someone else's set-id bits must not come to stand for the owner.
		now := snapshot(t, s.folder)
		equal(t, statOf(t, s.folder+"/theirs").Uid == stranger, now["theirs"].Mode&setID != 0)
		equal(t, s.before.with(ignored).with(model{"twin": file("f"), "theirs": file("old").perm(now["theirs"].Mode & 0o7777)}), now)
		if otherDisk {
			continue
		}
		equal(t, statOf(t, s.folder+"/twin").Ino, statOf(t, s.folder+"/f").Ino)
		for at, want := range map[string]string{"f": "file", "d/out": "dir"} {
			value := make([]byte, 8)
			size, err := unix.Getxattr(s.folder+"/"+at, "user.note", value)
			must(t, err)
			equal(t, want, string(value[:size]))
		}
	}
}

func TestUndoRefusesWhatChangedSince(t *testing.T) {
	s := newScene(t,
		model{"edit": file("old"), "chmod": file("old"), "gone": file("old"), "lost": file("old"), "mode": dir(0o755), "sub/f": file("old")},
		model{
			"edit": file("new"), "chmod": file("new"), "gone": {}, "lost": file("new"), "mode": dir(0o700), "sub/f": file("new"),
			"made/a": file("new"), "made/b/c": file("new"), "made/x.o": file("new"),
		})
	s.commit()
	undo := func() *scene {
		u := s.undo(nil)
		u.plan.Discardable = func(at string, _ bool) bool { return strings.HasSuffix(at, ".o") }
		return u
	}
	ignored := model{"made/x.o": {}, "made/y.o": file("built")}
	user := model{
		"edit": file("NEW"), "chmod": file("new").perm(0o600), "gone": file("user"), "lost": {}, "mode": dir(0o750), "sub": {},
		"made/a": file("NEW"), "made/b": {}, "made/n": file("user"),
	}
	s.edit(ignored)
	s.edit(user)
	must(t, os.Chtimes(s.folder+"/edit", itemTime, itemTime))
	err := undo().stage()
	expectError(t, err, api.KindConflict, "nothing was undone")
	expectReasons(t, err, map[string]string{
		"edit": "changed since the commit", "chmod": "changed since the commit", "gone": "created since the commit",
		"lost": "deleted since the commit", "mode": "changed since the commit", "sub/f": "its directory is gone from the folder",
		"made/a": "changed since the commit", "made/b": "deleted since the commit", "made/n": "new in a directory that the commit created",
	})
	s.expect(s.after.with(ignored).with(user))

	mended := maps.Clone(s.after)
	maps.Copy(mended, model{"gone": {}, "made/n": {}})
	s.edit(mended)
	u := undo()
	must(t, u.stage())
	s.edit(model{"edit": file("racing")})
	expectReasons(t, u.install(), map[string]string{"edit": "changed since the commit"})
	equal(t, Outcome{}, u.settle())

	s.edit(mended)
	u = undo()
	u.commit()
	s.expect(s.before)
	equal(t, file("built"), u.displaced()["made/y.o"])
}

func TestUndoLeavesSkippedAndExcludedChangesAndTakesAdditions(t *testing.T) {
	s := newScene(t,
		model{"f": file("old"), "out": file("old"), ".git/HEAD": file("old"), ".git/objects/aa": dir(0o755)},
		model{"f": file("new"), "out": file("new"), "both": file("same"), ".git/HEAD": file("new"), ".git/objects/aa/01": file("new")})
	must(t, s.stage())
	s.edit(model{"both": file("same")})
	must(t, s.install())
	s.settle()
	u := s.undo(func(at string) bool { return at != "out" })
	equal(t, []string{".git/HEAD", "f"}, u.plan.reversal.Paths())
	u.amend(model{".git/HEAD": file("amended")})
	u.plan.Locks = []string{".git/HEAD.lock"}
	u.commit()
	s.expect(s.after.with(model{"f": file("old"), ".git/HEAD": file("amended")}))
	equal(t, []string{".git/HEAD", "f"}, u.committed())
}

func TestUndoInALinkedWorktree(t *testing.T) {
	s := worktreeScene(t)
	s.commit()
	s.undo(nil).commit()
	s.expect(s.before.with(model{"main/.git/objects/pack/p.pack": file("pack")}))
}

func TestUndoOfAFileThatWasKeptInTheFolder(t *testing.T) {
	s := newScene(t, model{"f": file("old"), "g": file("old")}, model{"f": file("new"), "g": file("new")})
	editor, err := os.OpenFile(s.folder+"/f", os.O_WRONLY|os.O_APPEND, 0)
	must(t, errors.Join(err, s.stage(), s.install()))
	_, err = editor.WriteString(" and late")
	must(t, errors.Join(err, editor.Close()))
	kept := s.settle().Kept
	expectReasons(t, s.undo(nil).stage(), map[string]string{"f": notSaved.inUndo})
	must(t, os.Rename(s.folder+"/"+kept[0], s.folder+"/f"))
	s.undo(nil).commit()
	s.expect(s.before.with(model{"f": file("old and late")}))
}

func TestOnlyASettledCommitCanBeReversed(t *testing.T) {
	s := sample(t)
	for _, advance := range []func() error{s.stage, s.install} {
		must(t, advance())
		s.asOwner(func(_, checkpoint *os.File) {
			_, err := OpenReversal(checkpoint, nil)
			equal(t, true, api.IsKind(err, api.KindInternal))
		})
	}
}
