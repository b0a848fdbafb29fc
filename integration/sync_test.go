package integration

import (
	"encoding/binary"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/integration/harness"
)

func TestSyncBringsTheFolderIn(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Outside("seq 3 | tee both.txt deleted.txt edited.txt; echo '*.log' > .gitignore")
		s.Inside("sed -i s/1/task/ both.txt; echo task | tee work.txt build.log")
		s.Must("sync").WantStdout("already up to date")
		s.Outside("sed -i s/3/user/ both.txt; rm deleted.txt; echo user | tee edited.txt new.txt build.log")
		folder := folderTree(t, s)

		s.Must("sync").WantStdout("~ both.txt", "< deleted.txt", "< edited.txt", "< new.txt", "= build.log").WantNo("work.txt")
		wantEqual(t, "the folder", folderTree(t, s), folder)
		wantEqual(t, "the copy", s.Inside("grep . *").Stdout,
			"both.txt:task\nboth.txt:2\nboth.txt:user\nbuild.log:task\nedited.txt:user\nnew.txt:user\nwork.txt:task\n")
		wantChanges(t, s, "~ both.txt", "+ work.txt")
	})
}

func TestMarkersStopACommitUntilSettled(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Write("a.txt", "1\n2\n3\n")
	s.Inside("sed -i s/2/task/ a.txt")
	s.Outside("sed -i s/2/user/ a.txt")
	s.Must("sync", "--markers").WantStdout("! a.txt: line 2")
	s.Inside("cat a.txt").WantStdout("1\n<<<<<<< ", "\ntask\n=======\nuser\n>>>>>>> ")

	for name, between := range map[string]func(){
		"a restart":        d.Restart,
		"another sync":     func() { s.Write("mine.txt", "user\n"); s.Must("sync") },
		"a partial commit": func() { s.Inside("echo task > other.txt"); s.Must("commit", "--", "other.txt") },
		"a restore":        func() { s.Must("rollback"); s.Must("restore") },
	} {
		between()
		s.Run("commit").WantCode(1).WantStderr("a.txt", "not settled", "hint: ")
		wantEqual(t, "the file after "+name, s.Read("a.txt"), "1\nuser\n3\n")
	}
	s.Inside("mv a.txt moved.txt")
	s.Run("commit").WantCode(1).WantStderr("moved.txt", "not settled")

	s.Inside("mv moved.txt a.txt; sed -i '/^[<=>]/d' a.txt")
	s.Must("commit")
	wantEqual(t, "the settled file", s.Read("a.txt"), "1\ntask\nuser\n3\n")
}

func TestFolderVersionStopsACommitUntilSettled(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Outside(`printf 'old\0' > a.png; echo old > b.txt`)
	s.Inside(`printf 'task\0' > a.png; rm b.txt`)
	s.Outside(`printf 'user\0' > a.png; echo user > b.txt`)
	folder := folderTree(t, s)
	s.Must("sync", "--markers").WantStdout("a.png.runeward-folder", "b.txt.runeward-folder")
	wantEqual(t, "the versions in the copy", s.Inside("cat a.png *.runeward-folder").Stdout, "task\x00user\x00user\n")

	for _, commit := range [][]string{{"commit"}, {"commit", "--", "a.png"}, {"commit", "--", "b.txt"}} {
		s.Run(commit...).WantCode(1).WantStderr("not settled")
		wantEqual(t, "the folder", folderTree(t, s), folder)
	}
	s.Inside("rm a.png.runeward-folder; mv b.txt.runeward-folder b.txt")
	s.Must("commit")
	wantEqual(t, "the settled files", s.Outside("cat *").Stdout, "task\x00user\n")
}

func TestSyncWaitsForARunningCommand(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	job := startWorking(s)
	s.Write("new.txt", "user\n")
	s.Run("sync").WantCode(1).WantStderr("cannot sync", "hint: ")
	s.Inside("test ! -e new.txt")
	wantEqual(t, "the command ended", job.Done(), false)

	s.Must("stop")
	job.Wait().WantStderr("runeward: stopped: ")
	s.Must("sync").WantStdout("< new.txt")
	s.Inside("test -e new.txt; test -e work.txt")
}

func TestWatcherOfTheCopyLearnsOfASync(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		const news = unix.IN_CREATE | unix.IN_MOVED_TO | unix.IN_UNMOUNT
		s.Inside("touch work.txt")
		exposed := copyPath(s)
		events := watch(t, exposed, news)
		s.Write("new.txt", "user\n")
		s.Must("sync")
		harness.Await(t, "the watcher to see the change, or the end of its watch", func() bool {
			event := make([]byte, 1<<12)
			size, _ := unix.Read(events, event)
			return size > 0 && binary.NativeEndian.Uint32(event[4:])&news != 0
		})
		wantEqual(t, "what it finds at the same path", s.Read(exposed+"/new.txt"), "user\n")
	})
}

// Its directory pins the old mount, so the kernel tells it nothing.
func TestProgramLeftInTheOldCopyIsReported(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Inside("touch work.txt")
	inCopy := exposedCopy(s)
	command := inCopy.Command("sh", "-c", "echo ready; read -r _; touch lost.txt")
	input, err := command.StdinPipe()
	harness.Check(t, err)
	watcher := inCopy.Spawn(command)
	watcher.AwaitOutput("ready")
	s.Write("new.txt", "user\n")
	s.Must("sync").WantStderr("a program is still inside "+inCopy.Dir, "restart it")

	harness.Check(t, input.Close())
	watcher.Wait().WantCode(1).WantStderr("Read-only file system")
	inCopy.Outside("test -e new.txt; test -e work.txt")
}

func TestSyncBringsADeletedDirectoryBackOnlyForNewFiles(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write("dir/deep/old.txt", "old\n")
	s.Inside("echo task > dir/deep/new.txt")
	s.Outside("rm -r dir")
	s.Run("commit").WantCode(1).WantStderr("dir", "nothing was committed")
	s.Must("sync")
	s.Must("commit")
	wantEqual(t, "the folder", s.Outside("grep -r .").Stdout, "dir/deep/new.txt:task\n")
}
