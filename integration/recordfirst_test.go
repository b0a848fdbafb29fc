package integration

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/integration/harness"
)

// breakDatabase makes the daemon's writes to its database fail until mend is
// called. The state directory must be on ext4, which checks at every write.
func breakDatabase(t *testing.T, d *harness.Daemon) (mend func()) {
	t.Helper()
	const immutable = 0x10
	database, err := os.Open(filepath.Join(d.StateDir, "state.db"))
	harness.Check(t, err)
	flags, err := unix.IoctlGetUint32(int(database.Fd()), unix.FS_IOC_GETFLAGS)
	harness.Check(t, err)
	set := func(flags uint32) {
		harness.Check(t, unix.IoctlSetPointerInt(int(database.Fd()), unix.FS_IOC_SETFLAGS, int(flags)))
	}
	t.Cleanup(func() {
		defer database.Close()
		set(flags)
	})
	set(flags | immutable)
	return func() { set(flags) }
}

// allowedActions verifies the record of the folder's task, and lists what it allowed.
func allowedActions(t *testing.T, s *harness.Session) (actions []string) {
	t.Helper()
	file := filepath.Join(s.Home, "record.json")
	s.Write(file, s.Must("chronicle", "export").Stdout)
	s.Must("chronicle", "verify", file)
	bundle, err := evidence.Verify([]byte(s.Read(file)), nil)
	harness.Check(t, err)
	for _, event := range bundle.Events {
		if event.Verdict == "allow" {
			actions = append(actions, event.Action)
		}
	}
	return actions
}

func TestNothingHappensUnrecorded(t *testing.T) {
	d, s := memberProject(t, harness.Options{StateSize: 64 << 20})
	s.Inside("touch earlier")
	original := folderTree(t, s)

	mend := breakDatabase(t, d)
	s.Run("exec", "--", "touch", "marker").WantCode(1).WantStderr("nothing ran", "could not be recorded")
	s.Run("exec", "--no-sandbox", "--", "touch", "marker").WantCode(1).WantStderr("nothing ran")
	for _, verb := range []string{"commit", "rollback", "rm"} {
		s.Run(verb).WantCode(1).WantStderr("could not be recorded", "hint: ")
	}
	wantChanges(t, s, "+ earlier")
	wantEqual(t, "the folder", folderTree(t, s), original)

	mend()
	s.Must("exec", "--", "touch", "marker")
	s.Must("commit")
	s.Outside("test -f earlier; test -f marker")
	wantEqual(t, "the command is on record", slices.Contains(allowedActions(t, s), "touch marker"), true)
}

func TestCommitIsNotInstalledUnrecorded(t *testing.T) {
	d, s := memberProject(t, harness.Options{StateSize: 64 << 20, Failpoint: "commit-staged:1:stop"})
	before, inside := changeEveryWay(t, s)
	commit := s.Start(approvedCommit(t, s)...)
	worker := awaitFailpoint(t, d, commit)
	mend := breakDatabase(t, d)
	harness.Check(t, unix.Kill(worker, unix.SIGCONT))
	commit.Wait().WantCode(1).WantStderr("could not be recorded")
	wantEqual(t, "the folder", folderTree(t, s), before)

	mend()
	wantWholeCommit(t, s, before, inside)
}

func TestVerdictIsOnDiskBeforeItsAction(t *testing.T) {
	d, s := memberProject(t, harness.Options{Failpoint: "command-started"})
	s.NewTask()
	wantEqual(t, "on record beforehand", slices.Contains(allowedActions(t, s), "echo hello"), false)
	s.Run("exec", "--", "echo", "hello").WantCode(1)
	d.AwaitKilled()
	d.Restart()
	wantEqual(t, "on record after the crash", slices.Contains(allowedActions(t, s), "echo hello"), true)
}
