package integration

import (
	"os"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

func exposedCopy(s *harness.Session) *harness.Session {
	return s.In(copyPath(s))
}

func TestCopyIsReadOnlyWhileACommitIsUnsettled(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, harness.Options{Failpoint: "commit-before-settle"})
	s := d.As(harness.Member).In("project")
	id := s.NewTask()
	s.Inside("echo work >file")
	s.Run("commit")
	d.AwaitKilled()
	harness.Check(t, os.Rename(s.Dir, s.Dir+".moved"))
	d.Restart()

	home := d.As(harness.Member)
	home.Must("status", id).WantStdout("file").WantStderr("unfinished commit")
	inCopy := home.In(copyPath(home, id))
	inCopy.Outside("grep -q work file; ! touch lost 2>/dev/null")

	harness.Check(t, os.Rename(s.Dir+".moved", s.Dir))
	s.Must("status").WantStdout("no changes")
	exposedCopy(s).Outside("touch kept")
	s.Must("status").WantStdout("kept")
}

func TestWorkInTheExposedCopyIsRespected(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.NewTask()
		inCopy := exposedCopy(s)
		shell := inCopy.Spawn(inCopy.Command("sh", "-c", "echo ready; exec sleep 600"))
		shell.AwaitOutput("ready")
		s.Write("newer", "")
		s.Inside("test ! -e newer").WantStderr("cannot catch up while its copy is in use")
		harness.Check(t, shell.Process.Kill())
		shell.Wait()
		s.Inside("test -e newer")

		editor := inCopy.Spawn(inCopy.Command("sh", "-c", "exec 3>draft; echo ready; exec sleep 600"))
		editor.AwaitOutput("ready")
		s.Run("rm").WantCode(1).WantStderr("open for writing")
		s.Inside("echo more >>draft")
	})
}

func TestRestoreReachesEveryDiscard(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{}).As(harness.Member).In("project")
	for _, name := range []string{"first", "second"} {
		s.Inside("touch " + name)
		s.Must("rollback")
	}
	s.Inside("touch third")
	for _, name := range []string{"second", "first", "third"} {
		s.Must("restore")
		s.Inside(`test "$(ls)" = ` + name)
	}
}

func TestNewlyInstalledToolIsFound(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{}).As(harness.Member).In("project")
	bin := s.In(s.Home + "/.local/bin")
	s = s.With("PATH=" + bin.Dir + ":" + harness.BinDir() + ":/usr/bin:/bin")
	s.Inside("! command -v fresh-tool")
	bin.Outside(`printf '#!/bin/sh\necho installed\n' >fresh-tool; chmod +x fresh-tool`)
	s.Inside("fresh-tool").WantStdout("installed")
}

func TestWriterInAnotherNamespaceStopsACommit(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{}).As(harness.Root).In("project")
	s.NewTask()
	draft := exposedCopy(s).Path("draft")
	editor := s.Spawn(s.Command("unshare", "--mount", "sh", "-c", `exec 3>"$0"; echo ready; exec sleep 600`, draft))
	editor.AwaitOutput("ready")
	s.Run("commit").WantCode(1).WantStderr("open for writing")
	harness.Check(t, editor.Process.Kill())
	editor.Wait()
	s.Must("commit").WantStdout("committed 1")
}
