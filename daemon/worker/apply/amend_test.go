package apply

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// nodes writes m to a directory of its own and returns its top.
func (s *scene) nodes(m model) *tree.Node {
	s.t.Helper()
	at, err := os.MkdirTemp(s.top, "nodes")
	must(s.t, err)
	(&scene{t: s.t, folder: at}).edit(model{}.with(m))
	return openNodes(s.t, at)
}

func openNodes(t tester, at string) *tree.Node {
	t.Helper()
	top, err := os.Open(at)
	must(t, err)
	t.Cleanup(func() { _ = top.Close() })
	n, err := tree.Stack(tree.FolderRoot(top))
	must(t, err)
	return n
}

// pairs returns what two models have at paths.
func (s *scene) pairs(before, after model, paths ...string) (pairs []tree.Pair) {
	s.t.Helper()
	oldTop, newTop := s.nodes(before), s.nodes(after)
	for _, at := range paths {
		old, errOld := oldTop.Find(at)
		made, errNew := newTop.Find(at)
		must(s.t, errors.Join(errOld, errNew))
		pairs = append(pairs, tree.Pair{Path: at, Old: old, New: made})
	}
	return pairs
}

// amend plans changes to the folder as amendments, one for each path.
func (s *scene) amend(changes model) {
	s.t.Helper()
	s.plan.Amendments = append(s.plan.Amendments, s.pairs(s.before, s.before.with(changes), changes.paths()...)...)
	s.after = s.after.with(changes)
}

func (s *scene) committed() (paths []string) {
	s.t.Helper()
	s.asOwner(func(_, checkpoint *os.File) {
		var err error
		paths, err = Committed(checkpoint)
		must(s.t, err)
	})
	return paths
}

func TestAmendmentReplacesWhatTheTreesSay(t *testing.T) {
	setUp := func() *scene {
		s := newScene(t, model{"f": file("base"), "d/old": file("base")}, model{"f": file("task"), "d/task": file("task"), "g": file("task")})
		s.before = s.before.with(model{"f": file("user")})
		s.edit(s.before)
		s.after = s.before.with(model{"f": file("merged").perm(0o4755), "d/old": {}, "d/sub/new": file("amended"), "g": file("task")})
		s.plan.Amendments = s.pairs(s.before, s.after, "f", "d")
		return s
	}
	s := setUp()
	s.commit()
	s.expect(s.after.with(model{"f": file("merged").perm(0o755)}))
	equal(t, file("user"), s.displaced()["f"])
	equal(t, []string{"d", "d/old", "d/sub", "d/sub/new", "d/task", "f", "g"}, s.committed())

	s = setUp()
	s.edit(model{"f": file("base")})
	expectConflict(t, s.stage(), "f")
}

func TestAmendmentsInAGitDirectory(t *testing.T) {
	const heads = ".git/refs/heads/"
	for name, c := range map[string]struct {
		before, amended, user model
		conflicts             []string
	}{
		"parents are made":           {before: model{".git/HEAD": file("")}, amended: model{heads + "a/b": file("1"), heads + "a/c": file("2")}},
		"a new repository":           {amended: model{".git/HEAD": file("1")}},
		"a parent went with a gc":    {before: model{heads + "a": dir(0o755)}, amended: model{heads + "a/b": file("1")}, user: model{heads + "a": {}}},
		"a branch becomes directory": {before: model{heads + "a": file("1")}, amended: model{heads + "a": {}, heads + "a/b": file("2")}},
		"a directory becomes branch": {before: model{heads + "a/b": file("1")}, amended: model{heads + "a": file("2")}},
		"the ref went with its parent": {
			model{heads + "a/b": file("1")}, model{heads + "a/b": file("2")}, model{heads + "a": {}}, []string{heads + "a/b"},
		},
		"a branch is in the way": {
			model{heads + "x": file("1")}, model{heads + "a/b": file("2")}, model{heads + "a": file("3")}, []string{heads + "a/b"},
		},
		"the repository is gone":   {model{".git/HEAD": file("")}, model{heads + "a": file("1")}, model{".git": {}}, []string{heads + "a"}},
		"no parent is made beyond": {model{"d": dir(0o755)}, model{"d/f": file("1")}, model{"d": {}}, []string{"d/f"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, c.before, nil)
			s.after = s.before
			for _, at := range c.amended.paths() {
				s.after = s.after.with(model{at: c.amended[at]})
				s.plan.Amendments = append(s.plan.Amendments, s.pairs(s.before, s.after, at)...)
			}
			s.edit(c.user)
			if c.conflicts != nil {
				expectConflict(t, s.stage(), c.conflicts...)
				return
			}
			s.commit()
			s.expect(s.after)
		})
	}
}

// readable leaves out the modes and types that no source of amendments has.
func readable(m model) model {
	m = maps.Clone(m)
	for at, it := range m {
		if isDir(it.Mode) {
			m[at] = it.perm(it.Mode&0o7777 | 0o500)
		} else if !isLink(it.Mode) {
			m[at] = file(it.Data).perm(it.Mode&0o777 | 0o400)
		}
	}
	return m
}

func TestAmendedCommitsEndOnOneSide(t *testing.T) {
	check(t, func(t *rapid.T) {
		s := newScene(t, readable(mutate(t, model{}.with(nil), 8, 20)), nil)
		task, other := mutate(t, s.before, 3, 12), readable(mutate(t, s.before, 3, 12))
		s.plan.Copy, s.plan.Paths, s.after = task, s.before.differing(task), maps.Clone(task)
		var amended []string
		for _, at := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(task.paths(), other.paths())))) {
			if at != "." && !strings.Contains(at, "/") && rapid.Bool().Draw(t, "amend") {
				amended = append(amended, at)
				maps.DeleteFunc(s.after, func(p string, _ item) bool { return tree.Within(p, at) })
				for p, it := range other {
					if tree.Within(p, at) {
						s.after[p] = it
					}
				}
			}
		}
		s.plan.Amendments = s.pairs(s.before, other, amended...)
		crashAt(rapid.IntRange(1, 80).Draw(t, "crash"), s.runAll)
		s.plan.Paths = s.before.differing(s.after)
		outcome := s.settle()
		if s.expectWhole(outcome); outcome.Applied {
			committed := s.committed()
			equal(t, false, slices.ContainsFunc(s.plan.Paths, func(at string) bool { return !slices.Contains(committed, at) }))
		}
	})
}

const (
	worktree    = "trees/x"
	worktreeGit = "main/.git/worktrees/x/"
)

// worktreeScene has a root that its owner can only search.
func worktreeScene(t tester) *scene {
	s := newScene(t, model{
		".": dir(0o711), "trees": dir(0o711), worktree: dir(0o555), worktree + "/d/f": file("old"), "other/f": file("other"),
		worktreeGit + "HEAD": file("old"), worktreeGit + "index": file("old"), "main/.git/objects": dir(0o755), "main/.git/packed-refs": file("packed"),
	}, model{worktree + "/d/f": file("new"), worktree + "/made": file("made")})
	s.amend(model{
		worktreeGit + "HEAD": file("new"), worktreeGit + "index": file("new"),
		"main/.git/objects/pack/p.pack": file("pack"), "main/.git/refs/heads/x": file("new"),
	})
	s.plan.StageIn = worktree
	s.plan.Guards = s.pairs(s.before, nil, "main/.git/packed-refs", "main/.git/shallow")
	s.plan.Locks = []string{worktreeGit + "index.lock", worktreeGit + "HEAD.lock", "main/.git/packed-refs.lock", "main/.git/refs/heads/x.lock"}
	must(t, errors.Join(os.Chown(s.folder, stranger, stranger), os.Chown(s.folder+"/trees", stranger, stranger)))
	return s
}

func TestCrashAtEveryStepInALinkedWorktree(t *testing.T) {
	for _, otherDisk := range []bool{false, true} {
		steps := eachStep(t, func(t *testing.T, nth int) string {
			s := worktreeScene(t)
			if otherDisk {
				mountTmpfs(t, s.checkpoint, "1m")
			}
			name := crashAt(nth, s.runAll)
			crashAt(nth%7+1, func() { s.settle() })
			s.expectWhole(s.settle())
			return name
		})
		equal(t, true, slices.Contains(steps, "commit-locking") && slices.Contains(steps, "commit-unlocking"))
	}
}

func TestLinkedWorktree(t *testing.T) {
	t.Run("its index and HEAD have their ranks", func(t *testing.T) {
		s := worktreeScene(t)
		must(t, s.stage())
		var order []string
		for _, ch := range s.journal().changes {
			order = append(order, ch.Path)
		}
		equal(t, []string{"main/.git/objects/pack", worktree + "/made", worktree + "/d/f", worktreeGit + "index", "main/.git/refs", worktreeGit + "HEAD"}, order)
	})

	t.Run("an original is kept in the folder", func(t *testing.T) {
		s := worktreeScene(t)
		must(t, s.stage())
		s.installUntil("commit-flushed")
		s.edit(model{worktree + "/d": {}})
		kept := s.settle().Kept
		equal(t, true, len(kept) == 1 && strings.HasPrefix(kept[0], worktree+"/f"+keptInfix))
	})

	t.Run("another folder under the same root is left alone", func(t *testing.T) {
		s := worktreeScene(t)
		must(t, s.stage())
		s.installUntil("commit-flushed")
		must(t, os.Rename(s.folder+"/"+worktree, s.top+"/moved"))
		for range 2 {
			_, err := s.trySettle()
			expectError(t, err, api.KindEnvironment, "moved or replaced")
			s.edit(model{worktree: dir(0o755)})
		}
		must(t, errors.Join(os.Remove(s.folder+"/"+worktree), os.Rename(s.top+"/moved", s.folder+"/"+worktree)))
		s.expectWhole(s.settle())
	})

	t.Run("the rest of the root is out of reach", func(t *testing.T) {
		for _, changes := range []model{
			{"other/f": file("task")}, {"other": dir(0o700)}, {worktree: {}}, {worktree + "/" + stagingPrefix + "0123456789abcdef": file("")},
		} {
			s := worktreeScene(t)
			task := s.before.with(changes)
			s.plan.Copy, s.plan.Paths = task, s.before.differing(task)
			equal(t, true, api.IsKind(s.stage(), api.KindRequest))
			s.expect(s.before)
		}
	})
}
