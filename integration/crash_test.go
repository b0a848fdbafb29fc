package integration

import (
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

// changeEveryWay fills the folder and gives its task a change of each kind.
func changeEveryWay(t *testing.T, s *harness.Session) (folder, inside fileTree) {
	t.Helper()
	for _, name := range []string{"a-edited", "gone/sub/file", "locked/file", "mode/file", "retyped", "z-edited"} {
		s.Write(name, "old "+name)
	}
	s.Outside("chmod 555 locked")
	s.Inside(`echo new | tee a-edited locked/file z-edited; rm -r gone retyped; ln -s a-edited retyped
		mkdir -p made/sub; echo new > made/sub/file; chmod 700 mode`)
	return folderTree(t, s), copyTree(t, s)
}

// stoppedProcess returns the process that waits at a failpoint, or 0.
func stoppedProcess(d *harness.Daemon) int {
	for _, process := range d.Processes() {
		if process.Stopped {
			return process.PID
		}
	}
	return 0
}

// awaitFailpoint returns the process that the job's request has brought to a NAME:N:stop failpoint.
func awaitFailpoint(t *testing.T, d *harness.Daemon, job *harness.Job) (pid int) {
	t.Helper()
	harness.Await(t, "the failpoint", func() bool {
		if job.Done() {
			t.Fatalf("the failpoint was not reached by %v", job.Wait())
		}
		pid = stoppedProcess(d)
		return pid != 0
	})
	return pid
}

// withoutStaging leaves out the directory in which a commit under way keeps its files.
func withoutStaging(tree fileTree) fileTree {
	maps.DeleteFunc(tree, func(path string, _ treeEntry) bool { return strings.HasPrefix(path, ".runeward-") })
	return tree
}

// wantWholeCommit checks the folder and the task after a crash, and that the work can still be committed.
func wantWholeCommit(t *testing.T, s *harness.Session, want, inside fileTree) {
	t.Helper()
	wantEqual(t, "the folder after recovery", folderTree(t, s), want)
	wantEqual(t, "the status", taskStatus(t, s).Changes.Effects, want.effectsUntil(inside))
	wantEqual(t, "the copy", copyTree(t, s), inside)
	commitApproved(t, s)
	wantEqual(t, "the folder after another commit", folderTree(t, s), inside)
}

// writeSteps are the failpoints of a commit or an undo of the changes of [changeEveryWayAndMerge].
var writeSteps = []struct {
	failpoint         string
	inDaemon, applied bool
}{
	{failpoint: "commit-begun:1"},
	{failpoint: "commit-staging:1"},
	{failpoint: "commit-written:1"},
	{failpoint: "commit-staged:1"},
	{failpoint: "commit-recorded:1", inDaemon: true},
	{failpoint: "commit-starting:1"},
	{failpoint: "commit-borrowing:1"},
	{failpoint: "commit-borrowed:1"},
	{failpoint: "commit-installing:1"},
	{failpoint: "commit-installing:4"},
	{failpoint: "commit-installing:8"},
	{failpoint: "commit-flushed:1"},
	{failpoint: "commit-installed:1", applied: true},
	{failpoint: "commit-before-settle:1", applied: true, inDaemon: true},
	{failpoint: "commit-settling:1", applied: true},
	{failpoint: "commit-saving:1", applied: true},
	{failpoint: "commit-saved:1", applied: true},
	{failpoint: "commit-decided:1", applied: true},
	{failpoint: "commit-removing:1", applied: true},
	{failpoint: "commit-cleared:1", applied: true},
	{failpoint: "commit-rebased:1", applied: true, inDaemon: true},
}

// A crashScene sets up a write to the folder. It returns the command, and what checks the outcome after recovery.
type crashScene func(*testing.T, *harness.Session) (command []string, check func(applied bool))

func crashAtEachStep(t *testing.T, prepare crashScene) {
	t.Parallel()
	for _, step := range writeSteps {
		for _, victim := range []string{"daemon", "worker"} {
			if victim == "worker" && step.inDaemon {
				continue
			}
			t.Run(step.failpoint+"/"+victim, func(t *testing.T) {
				d, s := memberProject(t, harness.Options{})
				command, check := prepare(t, s)
				d.RestartAt(step.failpoint + ":stop")
				write := s.Start(command...)
				awaitFailpoint(t, d, write)
				if victim == "daemon" {
					d.Kill()
					write.Wait().WantCode(1).WantStderr("went away")
				} else {
					killWorkersAtFailpoint(t, d, write)
					if !step.applied {
						write.Wait().WantCode(1).WantStderr("worker failed")
					}
				}
				d.Restart()
				check(step.applied)
			})
		}
	}
}

// One file is merged, and the others are installed as they are.
func TestCrashAtEachStepOfACommit(t *testing.T) {
	crashAtEachStep(t, func(t *testing.T, s *harness.Session) ([]string, func(bool)) {
		before, inside, merged := changeEveryWayAndMerge(t, s)
		return approvedCommit(t, s), func(applied bool) {
			if applied {
				wantWholeCommit(t, s, merged, merged)
				return
			}
			wantEqual(t, "the folder after recovery", folderTree(t, s), before)
			wantEqual(t, "the copy", copyTree(t, s), inside)
			wantEqual(t, "the status", taskStatus(t, s).Changes.Effects, before.effectsUntil(inside))
			s.Must(approvedCommit(t, s)...).WantStdout("merged both.txt")
			wantEqual(t, "the folder after another commit", folderTree(t, s), merged)
		}
	})
}

// changeEveryWayAndMerge adds to [changeEveryWay] a file that the folder has changed too.
func changeEveryWayAndMerge(t *testing.T, s *harness.Session) (folder, inside, merged fileTree) {
	t.Helper()
	s.Write("both.txt", "1\n2\n3\n")
	changeEveryWay(t, s)
	s.Inside("sed -i s/1/task/ both.txt")
	s.Outside("sed -i s/3/user/ both.txt")
	inside = copyTree(t, s)
	merged = maps.Clone(inside)
	merged["both.txt"] = treeEntry{Kind: api.File, Mode: 0o644, Content: "task\n2\nuser\n"}
	return folderTree(t, s), inside, merged
}

func TestCrashAtEachStepOfAnUndo(t *testing.T) {
	crashAtEachStep(t, func(t *testing.T, s *harness.Session) ([]string, func(bool)) {
		before, _, committed := changeEveryWayAndMerge(t, s)
		s.Must(approvedCommit(t, s)...)
		return []string{"undo"}, func(applied bool) {
			want, again := committed, "undid checkpoint 1"
			if applied {
				want, again = before, "nothing to undo"
			}
			wantEqual(t, "the folder after recovery", folderTree(t, s), want)
			wantEqual(t, "the copy", copyTree(t, s), want)
			s.Must("undo").WantStdout(again)
			wantEqual(t, "the folder after another undo", folderTree(t, s), before)
			s.Must("restore")
			wantEqual(t, "the restored copy", copyTree(t, s), committed)
		}
	})
}

func TestCrashAtEachStepOfASync(t *testing.T) {
	t.Parallel()
	for _, failpoint := range []string{"sync-built", "sync-recorded"} {
		for _, victim := range []string{"daemon", "worker"} {
			t.Run(failpoint+"/"+victim, func(t *testing.T) {
				d, s := memberProject(t, harness.Options{Failpoint: failpoint + ":1:stop"})
				folder, inside, merged := changeEveryWayAndMerge(t, s)
				sync := s.Start("sync")
				awaitFailpoint(t, d, sync)
				want := merged
				if victim == "worker" {
					harness.Check(t, syscall.Kill(d.Find("files-worker")[0].PID, syscall.SIGKILL))
					harness.Check(t, syscall.Kill(d.PID(), syscall.SIGCONT))
					sync.Wait().WantCode(0)
				} else {
					d.Kill()
					sync.Wait().WantCode(1).WantStderr("went away")
					if failpoint == "sync-built" {
						want = inside
					}
				}
				d.Restart()
				s.Must("gc")
				wantEqual(t, "the folder", folderTree(t, s), folder)
				wantEqual(t, "the copy", copyTree(t, s), want)
				s.Must("sync")
				wantWholeCommit(t, s, folder, merged)
			})
		}
	}
}

// killWorkersAtFailpoint lasts until the job ends, since a worker's successor has the same failpoint.
func killWorkersAtFailpoint(t *testing.T, d *harness.Daemon, job *harness.Job) {
	t.Helper()
	harness.Await(t, "the request to end", func() bool {
		if worker := stoppedProcess(d); worker != 0 {
			_ = syscall.Kill(worker, syscall.SIGKILL) // it may be dying already
		}
		return job.Done()
	})
}

// crashMidCommit leaves the daemon dead and the folder half committed.
func crashMidCommit(t *testing.T) (d *harness.Daemon, s *harness.Session, before, inside fileTree) {
	t.Helper()
	d, s = memberProject(t, harness.Options{Failpoint: "commit-installing:4:stop"})
	before, inside = changeEveryWay(t, s)
	awaitFailpoint(t, d, s.Start(approvedCommit(t, s)...))
	d.Kill()
	// Control: it is recovery that makes the folder whole.
	if torn := withoutStaging(folderTree(t, s)); maps.Equal(torn, before) || maps.Equal(torn, inside) {
		t.Fatal("the crash did not come in the middle of the commit")
	}
	return d, s, before, inside
}

func TestCrashDuringRecovery(t *testing.T) {
	t.Parallel()
	for _, failpoint := range []string{"commit-reversing:1", "commit-reversing:3", "commit-reversed", "commit-cleared"} {
		t.Run(failpoint, func(t *testing.T) {
			d, s, before, inside := crashMidCommit(t)
			d.RestartAt(failpoint)
			wantEqual(t, "recovery was cut short", strings.Contains(d.Log(), "unfinished commit"), true)
			d.Kill()
			d.Restart()
			wantWholeCommit(t, s, before, inside)
		})
	}
}

func TestRecoveryKeepsBothVersionsOfAnEditedFile(t *testing.T) {
	d, s, before, inside := crashMidCommit(t)
	wantEqual(t, "the installed file", s.Read("a-edited"), "new\n")
	s.Write("a-edited", "edited after the crash")
	d.Restart()

	recovered := folderTree(t, s)
	extra := before.effectsUntil(recovered)
	if len(extra) != 1 || !strings.HasPrefix(extra[0].Path, "a-edited.runeward-kept-") {
		t.Fatalf("recovery left %v, want one kept file", effectLines(extra))
	}
	wantEqual(t, "the kept file", recovered[extra[0].Path].Content, "edited after the crash")
	wantEqual(t, "the copy", copyTree(t, s), inside)
}

func TestDaemonTakesBackTheCommitOfADeadWorker(t *testing.T) {
	d, s := memberProject(t, harness.Options{Failpoint: "commit-installing:4"})
	before, inside := changeEveryWay(t, s)
	s.Run(approvedCommit(t, s)...).WantCode(1).WantStderr("worker failed")
	wantEqual(t, "the daemon runs", d.Running(), true)
	wantEqual(t, "the folder", folderTree(t, s), before)
	wantEqual(t, "the copy", copyTree(t, s), inside)
}

func TestCommitOutlivesItsClient(t *testing.T) {
	d, s := memberProject(t, harness.Options{Failpoint: "commit-installing:4:stop"})
	_, inside := changeEveryWay(t, s)
	commit := s.Start(approvedCommit(t, s)...)
	worker := awaitFailpoint(t, d, commit)
	harness.Check(t, commit.Process.Kill())
	commit.Wait()
	harness.Check(t, syscall.Kill(worker, syscall.SIGCONT))
	wantChanges(t, s)
	wantEqual(t, "the folder", folderTree(t, s), inside)
}

// sandboxObjects lists what the kernel holds of a task and of any sandbox.
func sandboxObjects(d *harness.Daemon, task string) []string {
	return slices.DeleteFunc(d.KernelObjects(), func(object string) bool {
		if strings.HasPrefix(object, "process ") {
			return strings.Contains(object, "runewardd")
		}
		return strings.HasPrefix(object, "cgroup ") && !strings.Contains(object, task)
	})
}

func TestKillingClientThenDaemonLosesAndLeavesNothing(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		s.Write("file", "real\n")
		original := folderTree(t, s)
		task := s.NewTask()

		job := startWorking(s)
		harness.Await(t, "the command", func() bool { return len(d.Find("sleep 86400")) == 1 })
		harness.Check(t, job.Process.Kill())
		harness.Await(t, "the command to die with its client", func() bool { return len(d.Find("sleep 86400")) == 0 })

		job = startWorking(s)
		d.Kill()
		job.Wait().WantCode(1).WantStderr("went away", "hint: ")
		// Control: a crash does leave things for the next start to clear.
		left := strings.Join(sandboxObjects(d, task), "\n")
		if !strings.Contains(left, "mount ") || !strings.Contains(left, "cgroup ") {
			t.Fatalf("want a mount and a cgroup after the crash, got:\n%s", left)
		}

		d.Restart()
		wantEqual(t, "left after the restart", sandboxObjects(d, task), nil)
		wantEqual(t, "the work", s.Inside("cat work.txt").Stdout, "work\nwork\n")
		s.Must("rm")
		wantEqual(t, "left after rm", sandboxObjects(d, task), nil)
		wantEqual(t, "the folder", folderTree(t, s), original)
	})
}

func TestCrashWhileASandboxStartsLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, failpoint := range []string{"sandbox-started", "command-started"} {
		t.Run(failpoint, func(t *testing.T) {
			d, s := memberProject(t, harness.Options{Failpoint: failpoint})
			task := s.NewTask()
			s.Run("exec", "--", "sleep", "86400").WantCode(1).WantStderr("went away")
			d.AwaitKilled()
			d.Restart()
			wantEqual(t, "left after the restart", sandboxObjects(d, task), nil)
			s.Inside("true")
		})
	}
}

func TestStoppingDaemonTellsItsClients(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	sessions := []*harness.Session{s, d.As(harness.Other).In("project")}
	jobs := []*harness.Job{startWorking(sessions[0]), startWorking(sessions[1])}
	d.Stop()
	for _, job := range jobs {
		job.Wait().WantCode(137).WantStderr("runeward: stopped: the daemon is stopping").WantNo("went away")
	}
	wantEqual(t, "left by the stopped daemon", d.KernelObjects(), nil)
	d.Restart()
	for _, s := range sessions {
		wantChanges(t, s, "+ work.txt")
	}
}
