package apply

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

func gitCommand(in string, args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{"-c", "safe.directory=*", "-c", "user.name=t", "-c", "user.email=t@example.test", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir, cmd.Env = in, []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	return cmd
}

func runGit(t tester, in string, args ...string) string {
	t.Helper()
	out, err := gitCommand(in, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(bytes.TrimSpace(out))
}

// git runs git in the folder, for its owner.
func (s *scene) git(args ...string) string {
	s.t.Helper()
	out := runGit(s.t, s.folder, args...)
	must(s.t, exec.Command("chown", "-hR", "54321:54321", s.folder).Run())
	return out
}

// repositoryScenes returns a maker of scenes in which the task has made a git commit.
func repositoryScenes(t *testing.T) func(tester) *scene {
	work := t.TempDir()
	runGit(t, work, "init", "--template=", "-b", "main")
	var states []model
	for _, text := range []string{"base", "task"} {
		must(t, os.WriteFile(work+"/f", []byte(text), 0o644))
		runGit(t, work, "add", "f")
		runGit(t, work, "commit", "-m", text)
		states = append(states, snapshot(t, work))
	}
	return func(t tester) *scene { return newScene(t, states[0], states[1]) }
}

func TestRepositories(t *testing.T) {
	fresh := repositoryScenes(t)
	expectTask := func(s *scene) {
		s.t.Helper()
		equal(s.t, "task", s.git("log", "-1", "--format=%s"))
		equal(s.t, "", s.git("status", "--porcelain")+s.git("fsck", "--no-dangling"))
	}

	t.Run("objects come first and refs last", func(t *testing.T) {
		s := fresh(t)
		must(t, s.stage())
		var order []string
		for _, ch := range s.journal().changes {
			order = append(order, strings.Join(strings.SplitN(ch.Path+"/", "/", 3)[:2], "/"))
		}
		equal(t, []string{".git/objects", "f/", ".git/COMMIT_EDITMSG", ".git/logs", ".git/index", ".git/refs"}, slices.Compact(order))
		equal(t, "", s.git("--no-optional-locks", "status", "--porcelain"))
	})

	t.Run("a refresh or a log entry is no conflict", func(t *testing.T) {
		for _, racing := range []bool{false, true} {
			s := fresh(t)
			if racing {
				must(t, s.stage())
			}
			must(t, os.Chtimes(s.folder+"/f", itemTime, itemTime.Add(time.Hour)))
			s.git("update-index", "--refresh")
			equal(t, false, snapshot(t, s.folder)[".git/index"] == s.before[".git/index"])
			s.edit(model{".git/COMMIT_EDITMSG": file("the folder's")})
			if !racing {
				must(t, s.stage())
			}
			must(t, s.install())
			equal(t, Outcome{Applied: true}, s.settle())
			equal(t, file("the folder's"), snapshot(t, s.folder)[".git/COMMIT_EDITMSG"])
			expectTask(s)
		}
	})

	t.Run("git is locked out, and may refresh an amended index until then", func(t *testing.T) {
		s := fresh(t)
		s.plan.Amendments = s.pairs(s.before, s.after, ".git")
		s.plan.Paths, s.plan.Locks = []string{"f"}, []string{".git/index.lock", ".git/refs/heads/main.lock"}
		must(t, s.stage())
		must(t, os.Chtimes(s.folder+"/f", itemTime, itemTime.Add(time.Hour)))
		s.git("update-index", "--refresh")
		s.installUntil("commit-installed")
		out, _ := gitCommand(s.folder, "add", "f").CombinedOutput()
		equal(t, true, bytes.Contains(out, []byte("index.lock")))
		equal(t, Outcome{Applied: true}, s.settle())
		s.git("add", "f")
		expectTask(s)
	})

	t.Run("a commit on both sides is one", func(t *testing.T) {
		s := fresh(t)
		s.edit(model{"g": file("user")})
		s.git("add", "g")
		s.git("commit", "-m", "user")
		expectConflict(t, s.stage(), ".git/index", ".git/refs/heads/main")
	})

	t.Run("a reversal leaves objects only if git has run", func(t *testing.T) {
		s := fresh(t)
		must(t, s.stage())
		s.installUntil("commit-flushed")
		s.expectWhole(s.settle())

		s = fresh(t)
		must(t, s.stage())
		s.installUntil("commit-flushed")
		s.git("branch", "mine")
		equal(t, Outcome{}, s.settle())
		equal(t, "base task", s.git("log", "-1", "--format=%s")+" "+s.git("log", "-1", "--format=%s", "mine"))
		equal(t, "", s.git("fsck", "--no-dangling"))
	})
}

func TestExistingObjectsStay(t *testing.T) {
	const objects = ".git/objects/"
	s := newScene(t,
		model{objects + "aa/01": file("base"), objects + "bb/02": file("base"), objects + "cc/03": file("base")},
		model{objects + "aa/01": file("altered"), objects + "bb": {}, objects + "cc/04": file("task"), objects + "dd/05": file("task")})
	user := model{objects + "cc": {}, objects + "dd": dir(0o755), objects + "dd/05": file("user")}
	s.edit(user)
	s.commit()
	s.expect(s.before.with(user).with(model{objects + "cc/04": file("task")}))
}
