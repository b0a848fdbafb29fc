package integration

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

func TestOnlyCommitWritesTheFolder(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Write("edited", "the displaced version\n")
		s.Write("dir/deleted", "deleted\n")
		s.Outside("git init -q; git add .; git commit -qm start")
		stamps := func() string { return s.Outside(`find . -printf '%p %i %m %s %T@ %C@\n' | sort`).Stdout }
		original := stamps()

		s.Inside("echo new > edited; rm -r dir; echo made > made; git add -A; git commit -qm work")
		for _, verb := range [][]string{{"status", "--drift"}, {"diff"}, {"sync"}, {"path"}, {"stop"}, {"rollback"}, {"restore"}, {"rm"}, {"gc"}, {"restore"}} {
			s.Must(verb...)
			wantEqual(t, "the folder after "+verb[0], stamps(), original)
		}

		s.Must("commit").WantStdout("committed 4 changes · checkpoint 1")
		if stamps() == original {
			t.Fatal("the listing does not show a commit")
		}
		s.Outside("git fsck --strict; test ! -e dir; test -O made")
		wantEqual(t, "git's view", s.Outside("git status --porcelain; git log --format=%s").Stdout, "work\nstart\n")
		s.Must("commit").WantStdout("nothing to commit")
	})
}

func TestCommitKeepsWhatItDisplaces(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Write(".gitignore", "*.log\n")
	s.Write("dir/file", "file\n")
	s.Inside("rm -r dir")
	// No base holds this one, so only a checkpoint can.
	const late = "written after the copy was made\n"
	s.Write("dir/late.log", late)
	wantEqual(t, "stored before the commit", storedAnywhere(d.StateDir, late), false)

	s.Must("commit")
	wantEqual(t, "dir exists", s.Exists("dir"), false)
	for _, verb := range []string{"gc", "rm", "gc", "restore", "gc"} {
		s.Must(verb)
		wantEqual(t, "stored after "+verb, storedAnywhere(d.StateDir, late), true)
	}
}

func TestCommitStopsOnAFileChangedMeanwhile(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Write("shared", "base\n")
		s.Inside("echo task > shared; echo task > added")
		// With the same size and time, only the bytes tell.
		s.Outside("touch -r shared ../time; echo user > shared; touch -r ../time shared; echo user > mine")
		edited := folderTree(t, s)

		wantEqual(t, "changed on both sides", taskStatus(t, s).Drift.Both, []string{"shared"})
		s.Run("commit").WantCode(1).WantStderr("shared", "nothing was committed", "hint: ")
		wantEqual(t, "the folder", folderTree(t, s), edited)
		wantChanges(t, s, "+ added", "~ shared")

		s.Write("shared", "base\n")
		s.Must("commit")
		wantEqual(t, "the files", s.Outside("cat shared added mine").Stdout, "task\ntask\nuser\n")
	})
}

func TestSaveDuringACommitReversesIt(t *testing.T) {
	for name, save := range map[string]bool{"saved": true, "control": false} {
		t.Run(name, func(t *testing.T) {
			d, s := memberProject(t, harness.Options{Failpoint: "commit-starting:1:stop"})
			want, inside := changeEveryWay(t, s)
			commit := s.Start(approvedCommit(t, s)...)
			worker := awaitFailpoint(t, d, commit)
			if save {
				s.Write("z-edited", "saved by the user\n")
				want["z-edited"] = treeEntry{Kind: api.File, Mode: 0o644, Content: "saved by the user\n"}
			}
			harness.Check(t, syscall.Kill(worker, syscall.SIGCONT))
			if save {
				commit.Wait().WantCode(1).WantStderr("z-edited", "nothing was committed")
			} else {
				commit.Wait().WantCode(0)
				want = inside
			}
			wantEqual(t, "the folder", folderTree(t, s), want)
			wantEqual(t, "the copy", copyTree(t, s), inside)
		})
	}
}

func TestCommitStripsPrivilegeFromFiles(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		const attribute = "security.capability"
		s.Inside("echo x > tool; chmod 6755 tool; echo x > capable")
		inCopy := copyPath(s, "capable")
		// Revision 2, permitting CAP_NET_BIND_SERVICE. No command has the right to set it.
		harness.Check(t, unix.Setxattr(inCopy, attribute, append([]byte{0, 0, 0, 2, 0, 4}, make([]byte, 14)...), 0))
		_, err := unix.Getxattr(inCopy, attribute, nil)
		harness.Check(t, err)
		wantEqual(t, "the mode in the copy", copyTree(t, s)["tool"].Mode, 0o6755)

		commitApproved(t, s)
		wantEqual(t, "the mode in the folder", folderTree(t, s)["tool"].Mode, 0o755)
		if _, err := unix.Getxattr(s.Path("capable"), attribute, nil); !errors.Is(err, unix.ENODATA) {
			t.Errorf("reading the committed file's capabilities: %v, want ENODATA", err)
		}
	})
}

func TestNothingFromTheCopyRunsOutside(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	markers := s.In("../markers")
	s.Write("file", "old\n")
	s.Outside("git init -q; git add .; git commit -qm start")
	config := s.Read(".git/config")
	s.Inside(`echo new > file; echo '* filter=mark' > .gitattributes; git add -A; git commit -qm work
		for hook in reference-transaction post-index-change; do
			printf '#!/bin/sh\ntouch %s/%s\n' ` + markers.Dir + ` $hook > .git/hooks/$hook; chmod +x .git/hooks/$hook
		done
		git config core.fsmonitor 'touch ` + markers.Dir + `/fsmonitor; false'
		git config filter.mark.clean 'touch ` + markers.Dir + `/filter; cat'`)
	repository := taskStatus(t, s, "--drift").Changes.Repository
	wantEqual(t, "the hooks", effectLines(repository.Hooks), []string{"+ .git/hooks/post-index-change", "+ .git/hooks/reference-transaction"})
	wantEqual(t, "the changed settings", len(repository.Config), 2)
	tryCommitApproved(t, s).WantCode(3).WantStderr("denied")
	commitApproved(t, s, "--", "file", ".gitattributes")
	for _, verb := range []string{"diff", "sync", "rollback", "restore", "rm", "gc", "restore"} {
		s.Must(verb)
	}
	const useGit = "touch file; git add file; git commit -qm more --allow-empty"
	s.Outside(useGit + "; git reset -q HEAD~")
	wantEqual(t, "the markers", markers.Outside("ls").Stdout, "")
	wantEqual(t, "the real config", s.Read(".git/config"), config)

	// Control: git on the host does run all four when it is pointed at the copy.
	s.In(copyPath(s)).Outside(useGit)
	wantEqual(t, "the markers", markers.Outside("ls").Stdout, "filter\nfsmonitor\npost-index-change\nreference-transaction\n")

	// Not even approved settings run while they are committed or undone.
	markers.Outside("rm ./*")
	s.Inside("rm .git/hooks/post-index-change .git/hooks/reference-transaction")
	commitApproved(t, s)
	s.Outside("git log --format=%s; git config core.fsmonitor").WantStdout("work", markers.Dir)
	s.Must("undo")
	wantEqual(t, "the markers", markers.Outside("ls").Stdout, "")
}

// watch returns an inotify descriptor that does not block.
func watch(t *testing.T, dir string, mask uint32) int {
	t.Helper()
	events, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	harness.Check(t, err)
	t.Cleanup(func() { _ = unix.Close(events) })
	_, err = unix.InotifyAddWatch(events, dir, mask)
	harness.Check(t, err)
	return events
}

// watchForUse returns a function that reports whether dir, or a file in it,
// has been opened or changed since it was last called.
func watchForUse(t *testing.T, dir string) func() bool {
	t.Helper()
	events := watch(t, dir, unix.IN_ALL_EVENTS)
	return func() bool {
		size, _ := unix.Read(events, make([]byte, 1<<16))
		return size > 0
	}
}

func TestLinksAreNeverFollowed(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		canary := s.In("../canary").Dir
		s.Write(filepath.Join(canary, "file"), "the canary\n")
		links := func(prefix string) string {
			return "ln -s " + canary + " " + prefix + "dir; ln -s " + canary + "/file " + prefix + "file; ln -s " + canary + "/absent " + prefix + "dangling\n"
		}
		s.Write("was-dir/file", "file\n")
		s.Write("was-file", "file\n")
		s.Outside(links("kept-") + links("replaced-") + "ln -s " + canary + "/file .gitignore")
		original, used := folderTree(t, s), watchForUse(t, canary)

		s.Inside("rm -r was-* replaced-*\n" + links("was-") + links("new-") + links("~/") + links("/tmp/") +
			"mkdir replaced-dir; echo x | tee replaced-dir/file replaced-file replaced-dangling")
		inside := copyTree(t, s)
		s.Must("diff").WantStdout("new file mode 120000", "+"+canary+"/file\n").WantNo("the canary")
		for _, verb := range [][]string{{"status", "--drift"}, {"rollback"}, {"restore"}, {"sync"}} {
			s.Must(verb...)
		}
		commitApproved(t, s)
		s.Must("undo")
		wantEqual(t, "the folder after undo", folderTree(t, s), original)
		s.Must("restore")
		commitApproved(t, s)
		s.Must("chronicle", "export")
		wantEqual(t, "the folder", folderTree(t, s), inside)
		wantEqual(t, "a committed link", inside["was-dir"], treeEntry{Kind: api.Symlink, Mode: 0o777, Content: canary})
		wantEqual(t, "the canary was copied", storedAnywhere(d.StateDir, "the canary\n"), false)

		// The user puts a link where the task has written through a directory.
		s.Inside("echo y > replaced-dir/file; echo y > replaced-dir/absent")
		s.Outside("rm -r replaced-dir; ln -s " + canary + " replaced-dir")
		s.Must("status", "--drift")
		tryCommitApproved(t, s).WantCode(1).WantStderr("replaced-dir", "nothing was committed")
		s.Run("sync").WantCode(1).WantStderr("replaced-dir", "nothing was synced")
		s.Must("rollback")
		s.Run("undo").WantCode(1).WantStderr("replaced-dir")
		s.Must("restore")

		// Nor is a link read as one side of a merge.
		s.Inside("echo y > replaced-file")
		s.Outside("ln -sf " + canary + "/file replaced-file")
		s.Must("sync", "--markers").WantStdout("! replaced-dir", "! replaced-file")
		s.Must("diff").WantNo("the canary")
		wantEqual(t, "the folder's side of a conflict", copyTree(t, s)["replaced-file.runeward-folder"], inside["new-file"])

		s.Must("rm")
		s.Must("gc", "--discards", "--yes")
		wantEqual(t, "the task's files are left", storedAnywhere(d.StateDir, "y\n"), false)
		wantEqual(t, "the canary was used", used(), false)

		content, err := os.ReadFile(s.Path("new-file"))
		harness.Check(t, err)
		wantEqual(t, "the canary", string(content), "the canary\n")
		wantEqual(t, "the watch sees a read through a link", used(), true)
	})
}
