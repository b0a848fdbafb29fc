package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/integration/harness"
)

func TestSecondUserSeesAndTouchesNothing(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	task := s.NewTask("--name", "mine")
	s.Inside("touch discarded")
	s.Must("rollback")
	job := startWorking(s)
	work := copyPath(s, "work.txt")

	// Even in the first user's folder, which anyone may read.
	other := d.As(harness.Other).In(s.Dir)
	wantEqual(t, "the other's tasks", listedTasks(other), nil)
	other.Run("tasks", "--all").WantCode(3).WantNo(task)
	other.Must("restore", "--list").WantStdout("nothing to restore")
	for _, name := range [][]string{{task}, {task[:4]}, {"mine"}, nil} {
		for _, verb := range []string{"status", "path", "diff", "commit", "sync", "undo", "history", "rollback", "stop", "rm", "chronicle export"} {
			other.Run(append(strings.Fields(verb), name...)...).WantCode(1).WantStderr("no task")
		}
		other.Run(append([]string{"restore"}, name...)...).WantCode(1).WantStderr("nothing to restore")
	}
	other.Run("exec", task, "--", "true").WantCode(1).WantStderr("no task")
	other.Must("gc", "--discards", "--yes")
	other.Spawn(other.Command("cat", work)).Wait().WantCode(1).WantStderr("Permission denied")
	other.Inside("test ! -e work.txt")

	wantEqual(t, "the first user's command has ended", job.Done(), false)
	s.Outside("grep -q work " + work)
	s.Must("restore", "--list").WantStdout(task)
	wantEqual(t, "the first user's tasks", listedTasks(s), []string{task})

	// Control: an administrator does reach it.
	admin := d.As(harness.Admin)
	admin.Must("tasks", "--all").WantStdout(task)
	admin.Must("chronicle", "export", task)
	admin.Must("stop", task)
	job.Wait().WantStderr("the task was stopped")
}

func TestCopyReadsWithTheCallersRights(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	other := d.As(harness.Other).In("private")
	other.Write("file", "private\n")
	other.Outside("chmod 700 .")
	charter := fmt.Sprintf("[host]\ncopy_from = %q\n", other.Dir)
	for _, user := range []*harness.Session{s, other} {
		user.Write(filepath.Join(user.Home, ".config/runeward/seeded.toml"), charter)
	}
	s.Run("new", other.Dir).WantCode(1).WantStderr(other.Dir, "permission denied")
	s.Run("enter", "seeded", "--", "cat", "file").WantCode(1).WantStderr("you may not read the folder")

	other.Write(s.Path("theirs"), "private\n")
	harness.Check(t, os.Chmod(s.Path("theirs"), 0o600))
	s.Must("new").WantStderr("not copied: theirs")
	s.Inside("test ! -e theirs; touch work")
	wantChanges(t, s, "+ work")
	s.Must("commit")
	wantEqual(t, "the unreadable file", s.Read("theirs"), "private\n")
	wantEqual(t, "it was copied", storedAnywhere(d.StateDir, "private\n"), false)

	// Control: its owner can copy it.
	other.Must("enter", "seeded", "--keep", "--", "cat", "file").WantStdout("private")
	wantEqual(t, "it was copied", storedAnywhere(d.StateDir, "private\n"), true)
}

func TestCommitWritesWithTheCallersRights(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	d.As(harness.Other).Write(s.Path("theirs/file"), "old\n")
	original := folderTree(t, s)
	s.Inside("echo new | tee mine theirs/file")
	s.Run("commit").WantCode(1).WantStderr("theirs", "hint: ")
	wantEqual(t, "the folder", folderTree(t, s), original)

	harness.Check(t, os.Chown(s.Path("theirs"), int(s.User.UID), int(s.User.UID)))
	s.Must("commit")
	wantEqual(t, "the file", s.Read("theirs/file"), "new\n")
}

func TestFilesAreHandledWithoutPrivilege(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		const powerless = "CapPrm:\t0000000000000000\n"
		statusOf := func(pid int) string { return s.Read(fmt.Sprintf("/proc/%d/status", pid)) }
		s.Inside("true")
		workers := d.Find("files-worker")
		wantEqual(t, "files workers", len(workers), 1)
		for _, line := range []string{powerless, "NoNewPrivs:\t1\n", fmt.Sprintf("Uid:\t%d\t%[1]d\t%[1]d\t%[1]d\n", s.User.UID)} {
			wantEqual(t, "the worker has "+line, strings.Contains(statusOf(workers[0].PID), line), true)
		}
		wantEqual(t, "the daemon is powerless", strings.Contains(statusOf(d.PID()), powerless), false)

		var mount unix.Statfs_t
		harness.Check(t, unix.Statfs(copyPath(s), &mount))
		wantEqual(t, "the flags of the copy's mount", mount.Flags&(unix.ST_NOSUID|unix.ST_NODEV), unix.ST_NOSUID|unix.ST_NODEV)
	})
}
