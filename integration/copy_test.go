package integration

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

func init() {
	// Unlike mv, it does not fall back to copying.
	programs["rename-entry"] = func(args []string) error { return syscall.Rename(args[0], args[1]) }
}

func TestDeletionStaysInTheCopyUntilRollback(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Write("README", "kept\n")
		s.Write("src/main.c", "int main;\n")
		s.Write("src/lib/util.c", "int util;\n")
		original := folderTree(t, s)

		s.Must("exec", "--", "rm", "-rf", "src").WantStderr("4 file changes: +0 ~0 -4")
		s.Inside("test ! -e src")
		wantEqual(t, "the folder", folderTree(t, s), original)
		s.Must("status").WantStdout("- src/\n", "- src/lib/\n", "- src/lib/util.c\n", "- src/main.c\n").WantNo("README")

		s.Must("rollback").WantStdout("rolled back 4 changes")
		s.Must("status").WantStdout("no changes")
		wantEqual(t, "the copy", copyTree(t, s), original)
		wantEqual(t, "the folder", folderTree(t, s), original)
	})
}

func TestRenameOfAnExistingDirectory(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Write("old/a", "a\n")
		s.Write("old/deep/b", "b\n")
		s.Write("parent/c", "c\n")
		s.Inside("rename-entry old parent/new; rename-entry parent/new/deep old; echo more >> old/b")
		wantChanges(t, s, "+ old/b", "- old/deep", "- old/deep/b", "+ parent/new", "» old/a → parent/new/a")

		inside := copyTree(t, s)
		s.Must("commit")
		wantEqual(t, "the folder", folderTree(t, s), inside)
		wantEqual(t, "old/b", s.Read("old/b"), "b\nmore\n")
	})
}

// Overlayfs refuses rename(2) here, so mv copies.
func TestMoveOfADirectoryWithALongPath(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write(longestName+"/dir/file", "file\n")
	s.Inside("mv " + longestName + "/dir moved")
	wantChanges(t, s, "» "+longestName+"/dir → moved")
	inside := copyTree(t, s)
	s.Must("commit")
	wantEqual(t, "the folder", folderTree(t, s), inside)
}

func TestTasksOnOneFolderAreApart(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("file", "first\n")
	early := s.NewTask()
	s.Write("file", "later\n")
	late := s.NewTask()
	s.Must("exec", late, "--", "sh", "-c", "echo edit >> file")

	wantEqual(t, "the early task's file", s.Must("exec", early, "--", "cat", "file").Stdout, "first\n")
	wantEqual(t, "the late task's file", s.Must("exec", late, "--", "cat", "file").Stdout, "later\nedit\n")
	wantEqual(t, "the early task's drift", taskStatus(t, s, early, "--drift").Drift.Changed, []string{"file"})
	s.Run("status").WantCode(1).WantStderr(early, late)
}

func TestOnlyACleanTaskCatchesUp(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("file", "one\n")
	s.NewTask()
	s.Write("file", "two\n")
	wantEqual(t, "the clean task's file", s.Inside("cat file; touch work").Stdout, "two\n")
	s.Write("file", "three\n")
	wantEqual(t, "the changed task's file", s.Inside("cat file").WantStderr("lacks newer changes").Stdout, "two\n")
}

func TestExcludedPathIsNoDeletion(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("data/big.bin", "big\n")
	s.Write("logs/run.log", "log\n")
	s.Write("logs/notes", "notes\n")
	s.NewTask("--exclude", "/data", "--exclude", "*.log")
	s.Inside("test ! -e data; test ! -e logs/run.log; rm logs/notes")
	wantChanges(t, s, "- logs/notes")
	s.Must("commit")
	s.Outside("test -f data/big.bin; test -f logs/run.log; test ! -e logs/notes")

	s.Inside("rmdir logs")
	s.Run("commit").WantCode(1).WantStderr("logs/run.log")
	wantEqual(t, "the excluded file", s.Read("logs/run.log"), "log\n")
}

func TestIgnoreRulesComeFromTheRealFolder(t *testing.T) {
	_, repository := memberProject(t, harness.Options{})
	repository.Write(".gitignore", "node_modules/\n*.log\n")
	repository.Write("web/tracked.log", "old\n")
	repository.Outside("git init -q; git add -f .; git commit -qm start")
	s := repository.In("web")

	s.Inside("mkdir -p node_modules/x; touch node_modules/x/y debug.log app.js; echo new > tracked.log; echo app.js > .gitignore")
	wantChanges(t, s, "+ .gitignore", "+ app.js", "~ tracked.log")
	ignored := []string{"+ debug.log", "+ node_modules"}
	wantEqual(t, "the ignored changes", effectLines(taskStatus(t, s).Changes.Ignored), ignored)

	s.Must("commit")
	s.Outside("test -f app.js; grep -q new tracked.log; test ! -e node_modules; test ! -e debug.log")
	wantEqual(t, "what stays in the copy", effectLines(taskStatus(t, s).Changes.Ignored), ignored)
	s.Must("commit", "--include-ignored")
	s.Outside("test -f node_modules/x/y; test -f debug.log")
}

// RUNEWARD_TEST_FILES sets the size of the repository.
func TestFirstGitStatusRereadsNothing(t *testing.T) {
	files, err := strconv.Atoi(cmp.Or(os.Getenv("RUNEWARD_TEST_FILES"), "2000"))
	harness.Check(t, err)
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		// Git rereads any file that is no older than its index.
		past := time.Now().Add(-time.Hour)
		for i := range files {
			name := fmt.Sprintf("d%d/f%d", i/100, i)
			s.Write(name, strconv.Itoa(i%10))
			harness.Check(t, os.Chtimes(s.Path(name), past, past))
		}
		s.Outside("git init -q; git add .; git commit -qm start")
		index := s.Read(".git/index")
		reread := func() string {
			status := s.Inside("GIT_TRACE2_PERF=1 git status --porcelain")
			wantEqual(t, "git's status", status.Stdout, "")
			count := regexp.MustCompile(`refresh/sum_scan:(\d+)`).FindStringSubmatch(status.Stderr)
			if count == nil {
				t.Fatalf("git did not say how many files it read: %v", status)
			}
			return count[1]
		}
		wantEqual(t, "files that git read", reread(), "0")

		// Control: new times make git read the files, and then refresh its index.
		s.Inside("touch -d '1 minute ago' d0/*")
		wantEqual(t, "files that git read after touch", reread(), strconv.Itoa(min(files, 100)))
		if s.Inside("cat .git/index").Stdout == index {
			t.Fatal("git did not refresh the index")
		}
		wantEqual(t, "the changes after a refresh", taskStatus(t, s).Changes, api.Changes{})
		s.Must("commit").WantStdout("nothing to commit")

		s.Inside("git rm -q --cached d0/f0")
		wantEqual(t, "the changes after an edit of the index", taskStatus(t, s).Changes, api.Changes{Repository: &api.Repository{
			Index: true, Staged: []api.Mismatch{{Path: "d0/f0", Reason: "dropped from the index, but the file remains"}},
		}})
	})
}
