package integration

import (
	"strings"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

func TestUndoneWorkCanBeRestored(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		before, inside := changeEveryWay(t, s)
		stamps := func() string { return s.Outside(`find . -type f -printf '%p %T@\n' | sort`).Stdout }
		times := stamps()
		commitApproved(t, s)
		s.Must("gc", "--discards", "--yes")
		d.Restart()

		s.Must("undo").WantStdout("undid checkpoint 1")
		wantEqual(t, "the folder", folderTree(t, s), before)
		wantEqual(t, "the files' times", stamps(), times)
		wantChanges(t, s)
		s.Must("gc")
		s.Must("restore")
		wantWholeCommit(t, s, before, inside)
		s.Must("history").WantStdout("1. commit 1 · ", "2. undo 1", "3. commit 2 · ")
	})
}

func TestUndoSparesOtherWork(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Outside("seq 3 > a.txt")
	s.Inside("sed -i s/1/task/ a.txt")
	s.Outside("sed -i s/3/user/ a.txt")
	s.Must("commit").WantStdout("merged a.txt")
	s.Inside("echo task > pending.txt")
	s.Write("mine.txt", "user\n")

	s.Must("undo")
	wantEqual(t, "the folder", s.Outside("grep . *").Stdout, "a.txt:1\na.txt:2\na.txt:user\nmine.txt:user\n")
	wantChanges(t, s, "+ pending.txt")
}

func TestUndoBringsBackIgnoredFilesOfADeletedDirectory(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Write(".gitignore", "*.log\n")
	s.Write("dir/a.txt", "old\n")
	s.Inside("rm -r dir")
	s.Write("dir/late.log", "in no base\n")
	before := folderTree(t, s)
	s.Must("commit")
	wantEqual(t, "dir exists", s.Exists("dir"), false)
	s.Must("undo")
	wantEqual(t, "the folder", folderTree(t, s), before)
}

func TestUndoRefusesWhatHasChangedSince(t *testing.T) {
	_, project := memberProject(t, harness.Options{})
	for path, later := range map[string]string{
		"edited.txt":  "touch -r edited.txt ~/time; echo NEW > edited.txt; touch -r ~/time edited.txt",
		"deleted.txt": "echo again > deleted.txt",
		"made/a.txt":  "chmod 600 made/a.txt",
		"made":        "echo more > made/b.txt",
	} {
		for side, change := range map[string]func(harness.Session, string) harness.Result{"folder": harness.Session.Outside, "copy": harness.Session.Inside} {
			t.Run(side+"/"+path, func(t *testing.T) {
				s := project.For(t).In(side + "-" + strings.ReplaceAll(path, "/", "-"))
				s.Outside("echo old | tee edited.txt deleted.txt")
				s.Inside("mkdir made; echo new | tee edited.txt made/a.txt; rm deleted.txt")
				s.Must("commit")
				change(*s, later)
				folder, inside := folderTree(t, s), copyTree(t, s)
				s.Run("undo").WantCode(1).WantStderr(path, "nothing was undone", "hint: ")
				wantEqual(t, "the folder", folderTree(t, s), folder)
				wantEqual(t, "the copy", copyTree(t, s), inside)
			})
		}
	}
}

func TestUndoWaitsForASyncOfARestoredCopy(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	s.Inside("echo early >a")
	s.Must("rollback")
	s.Inside("echo committed >b")
	s.Must("commit")
	s.Must("restore")
	s.Run("undo").WantCode(1).WantStderr("runeward sync")
	s.Must("sync")
	s.Must("undo")
	wantEqual(t, "the undone file", s.Exists("b"), false)
	s.Must("restore")
	s.Inside("grep -q committed b")
}
