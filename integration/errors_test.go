package integration

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

func TestErrorWithNoDaemon(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Inside("touch work")
	d.Kill()
	s.Run("status").WantCode(1).WantStderr("stale", "hint: ", "systemctl start runeward")
	d.Restart()
	d.Stop()
	s.Run("exec", "--", "touch", "marker").WantCode(1).WantStderr("no daemon at "+d.Socket, "hint: ", "systemctl start runeward")
	s.Run("doctor").WantCode(1).WantStdout("no daemon at", "not ready")
	wantEqual(t, "the command ran", s.Exists("marker"), false)
	d.Restart()
	wantChanges(t, s, "+ work")
}

func TestErrorWithNoPermission(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	outsider := d.As(harness.Outsider).In("project")
	outsider.Run("exec", "--", "touch", "marker").WantCode(3).WantStderr("no permission to use the daemon", "usermod -aG runeward")
	wantEqual(t, "the command ran", outsider.Exists("marker"), false)
	s.Must("tasks")
}

func TestErrorForAnUnknownTask(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Run("status").WantCode(1).WantStderr("no task on "+s.Dir, "runeward new")
	s.Inside("touch work")
	for _, verb := range []string{"status", "diff", "commit", "sync", "undo", "history", "rollback", "path", "stop", "rm"} {
		s.Run(verb, "nonesuch").WantCode(1).WantStderr("no task nonesuch", "runeward tasks")
		s.Run(verb, "").WantCode(1).WantStderr("empty")
	}
	s.Run("exec", "nonesuch", "--", "touch", "marker").WantCode(1).WantStderr("no task nonesuch")
	s.Run("status", "\x1b[2Jx").WantCode(1).WantNo("\x1b")
	wantChanges(t, s, "+ work")
	wantEqual(t, "the work was committed", s.Exists("work"), false)
}

func TestErrorForAMissingProgram(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Inside("echo true > script")
	for _, program := range []string{"nonesuch", "./nonesuch", "./script"} {
		s.Run("exec", "--", program).WantCode(127).WantStderr("could not run "+program, "hint: ")
	}
	wantChanges(t, s, "+ script")
}

func TestErrorForAMovedFolder(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Write("file", "real\n")
	task := s.NewTask()
	s.Inside("echo work > file")
	original := folderTree(t, s)
	home := d.As(harness.Member)
	home.Outside("mv project moved")

	home.Run("commit", task).WantCode(1).WantStderr(s.Dir, "hint: ")
	home.Run("exec", task, "--", "true").WantCode(1).WantStderr(s.Dir, "hint: ")
	status := taskStatus(t, home, task)
	wantEqual(t, "the folder is gone", status.Drift.FolderGone, true)
	wantEqual(t, "the changes", effectLines(status.Changes.Effects), []string{"~ file"})
	wantEqual(t, "the work", home.Read(copyPath(home, task, "file")), "work\n")

	home.Outside("ln -s moved project")
	home.Run("commit", task).WantCode(1).WantStderr(s.Dir, "hint: ")
	wantEqual(t, "the moved folder", folderTree(t, home.In("moved")), original)

	home.Outside("rm project; mv moved project")
	s.Must("commit")
	wantEqual(t, "the file", s.Read("file"), "work\n")
}

func TestErrorForAnUnfitFolder(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		task := s.NewTask()
		s.Write("../file", "")
		s.Outside("ln -s " + d.Dir + " ../alias")
		for folder, cause := range map[string]string{
			d.Dir:       "holds Runeward's state directory",
			"../alias":  "holds Runeward's state directory",
			d.StateDir:  "state directory",
			copyPath(s): "inside Runeward's state directory",
			s.Home:      "whole home",
			"/usr":      "system directory",
			"../absent": "absent",
			"../file":   "file",
		} {
			s.Run("new", folder).WantCode(1).WantStderr(cause, "hint: ")
		}
		s.In(d.Dir).Run("exec", "--", "true").WantCode(1).WantStderr("holds Runeward's state directory")
		wantEqual(t, "the tasks", listedTasks(s), []string{task})
	})
}

func TestErrorForAMountInTheFolder(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	harness.MountDisk(t, s.Path("volume"), 8<<20)
	s.Run("new").WantCode(1).WantStderr("volume", "--exclude")
	s.NewTask("--exclude", "/volume")
}

func TestErrorForAFolderLargerThanTheStateDisk(t *testing.T) {
	_, s := memberProject(t, harness.Options{StateSize: 40 << 20})
	s.Write("big", strings.Repeat("x", 30<<20))
	s.Run("new").WantCode(1).WantStderr("free", "--exclude")
	wantEqual(t, "the tasks", listedTasks(s), nil)
	s.NewTask("--exclude", "big")
}

func TestCommandIsStoppedBeforeTheStateDiskFills(t *testing.T) {
	_, s := memberProject(t, harness.Options{StateSize: 64 << 20})
	// It waits, since a fast writer may meet the end of so small a disk before it is stopped.
	s.Run("exec", "--", "sh", "-c", "echo work > work; head -c 40M /dev/zero > big; sleep 86400").
		WantCode(137).WantStderr("runeward: stopped: ", "nearly full", "runeward gc")
	wantChanges(t, s, "+ big", "+ work")
	s.Run("exec", "--", "true").WantCode(1).WantStderr("nearly full", "hint: ")

	s.Outside("rm " + copyPath(s, "big"))
	s.Inside("true")
	s.Must("commit")
	wantEqual(t, "the work", s.Read("work"), "work\n")
}

// fillDisk takes every free block of dir's file system, and returns the file that holds them.
func fillDisk(t *testing.T, dir string) string {
	t.Helper()
	file, err := os.Create(filepath.Join(dir, "filler"))
	harness.Check(t, err)
	defer file.Close()
	var offset int64
	for size := int64(1 << 20); size >= 4096; {
		if err := syscall.Fallocate(int(file.Fd()), 0, offset, size); errors.Is(err, syscall.ENOSPC) {
			size /= 2
		} else {
			harness.Check(t, err)
			offset += size
		}
	}
	return file.Name()
}

func TestErrorForAFullStateDisk(t *testing.T) {
	d, s := memberProject(t, harness.Options{StateSize: 64 << 20})
	before, inside := changeEveryWay(t, s)
	commit := approvedCommit(t, s)
	filler := fillDisk(t, d.StateDir)

	s.Run("exec", "--", "true").WantCode(1).WantStderr("full", "hint: ")
	s.In("../second").Run("new").WantCode(1).WantStderr("full", "hint: ")
	s.Run(commit...).WantCode(1).WantStderr("full", "hint: ")
	s.Run("doctor").WantCode(1).WantStdout("not ready")
	wantEqual(t, "the status", taskStatus(t, s).Changes.Effects, before.effectsUntil(inside))

	harness.Check(t, os.Remove(filler))
	wantWholeCommit(t, s, before, inside)
}

func TestErrorForAFullDiskUnderTheFolder(t *testing.T) {
	_, disk := memberProject(t, harness.Options{})
	harness.MountDisk(t, disk.Dir, 16<<20)
	s := disk.In("folder")
	before, _ := changeEveryWay(t, s)
	s.Inside("yes | head -c 1M > big")
	inside, commit := copyTree(t, s), approvedCommit(t, s)

	// First the commit cannot begin, and then it runs out of space midway.
	for _, free := range []int64{0, 256 << 10} {
		filler := fillDisk(t, disk.Dir)
		info, err := os.Stat(filler)
		harness.Check(t, err)
		harness.Check(t, os.Truncate(filler, info.Size()-free))
		s.Run(commit...).WantCode(1).WantStderr("full", "hint: ")
		wantEqual(t, "the folder", folderTree(t, s), before)
		harness.Check(t, os.Remove(filler))
	}
	wantWholeCommit(t, s, before, inside)
}
