package integration

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/integration/harness"
)

func TestVerbsNewTasksAndRm(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	home := d.As(harness.Member)
	s.Write("file", "real\n")
	home.Must("tasks").WantStdout("no tasks")

	made := home.Must("new", "project", "--name", "fix")
	line := regexp.MustCompile(`^task ([0-9a-f]{8}) · copy at (.+)\n`).FindStringSubmatch(made.Stdout)
	if line == nil {
		t.Fatalf("no task line from %v", made)
	}
	task := line[1]
	home.Outside("grep -q real " + filepath.Join(line[2], "file"))
	home.Must("tasks").WantStdout(task, "fix", "asleep", s.Dir)
	home.Run("new", "project", "--name", "fix").WantCode(1).WantStderr("already named fix")
	for _, name := range []string{task, task[:4], "fix"} {
		wantEqual(t, "the task called "+name, taskStatus(t, home, name).Task.ID, task)
	}

	home.Must("rm", "fix").WantStdout("removed task " + task)
	wantEqual(t, "the tasks", listedTasks(home), nil)
	wantEqual(t, "the copy is mounted", home.Exists(filepath.Join(line[2], "file")), false)
	home.Run("status", task).WantCode(1).WantStderr("was removed", "runeward restore "+task)
}

func TestVerbPathReachesTheCopy(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Write("sub/file", "real\n")
		s.Inside("echo inside > sub/file")
		top := copyPath(s)
		wantEqual(t, "a file's path", copyPath(s.In("sub"), "file"), filepath.Join(top, "sub/file"))
		s.Run("path", taskStatus(t, s).Task.ID, "../x").WantCode(1).WantStderr("outside")

		s.In(top).Outside("grep -q inside sub/file; echo editor > note")
		wantChanges(t, s, "+ note", "~ sub/file")
		s.Inside("echo command >> note")
		s.Must("commit")
		wantEqual(t, "the note", s.Read("note"), "editor\ncommand\n")
		wantEqual(t, "the note in the new copy", s.Read(filepath.Join(top, "note")), "editor\ncommand\n")
	})
}

func TestVerbStopEndsCommandsAndKeepsWork(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	task := s.NewTask()
	job := startWorking(s)
	s.Must("tasks").WantStdout("running")
	for _, verb := range []string{"commit", "sync", "undo", "rollback", "rm"} {
		s.Run(verb).WantCode(1).WantStderr("a command is running", "runeward stop "+task)
	}
	wantEqual(t, "sandboxes", len(d.Find("runeward-init")), 1)

	s.Must("stop").WantStdout("stopped task " + task)
	job.Wait().WantCode(137).WantStderr("runeward: stopped: the task was stopped")
	wantEqual(t, "sandboxes", len(d.Find("runeward-init")), 0)
	s.Must("tasks").WantStdout("asleep")
	s.Inside("grep -q work work.txt")
}

func TestIdleTaskSleepsAndWakes(t *testing.T) {
	d, s := memberProject(t, harness.Options{HostConfig: "[sandbox]\nidle = \"1s\"\n"})
	task := s.NewTask()
	s.Inside("touch work")
	harness.Await(t, "the task to sleep", func() bool { return len(sandboxObjects(d, task)) == 0 })
	s.Inside("test -f work")
}

func TestVerbsInitAndEnter(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		const starter = ".runeward/quickstart.toml"
		s.Must("init").WantStdout(starter)
		s.Must("doctor", "quickstart").WantNo("not trusted")
		edited := s.Read(starter) + "# mine\n"
		s.Write(starter, edited)
		s.Run("init").WantCode(1).WantStderr("already exists", "--force")
		wantEqual(t, "the Charter", s.Read(starter), edited)

		wantEqual(t, "the workspace", s.Must("enter", "quickstart", "--", "sh", "-c", "pwd; ls -A").Stdout, "/workspace\n")
		s.Run("quickstart-typo").WantCode(1).WantStderr("unknown verb or Charter")
		s.Run("enter", "quickstart", "--", "sh", "-c", "exit 7").WantCode(7)
		s.Run("enter", "quickstart", "--", "rm", "-rf", "x").WantCode(3).WantStderr("refused (policy", "no recursive deletes")
		wantEqual(t, "the tasks", listedTasks(s), nil)

		s.Must("enter", "quickstart", "--keep", "--", "touch", "kept")
		kept := listedTasks(s)
		wantEqual(t, "the number of kept tasks", len(kept), 1)
		s.Must("exec", kept[0], "--", "test", "-f", "kept")
		s.Run("commit", kept[0]).WantCode(1).WantStderr("no folder")
	})
}

func TestVerbTrustCoversExactContent(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	const file, charter = ".runeward/seeded.toml", "[host]\ncopy_from = \"seed\"\n"
	s.Write("seed/file", "seeded\n")
	s.Write(file, charter)
	enter := []string{"enter", "seeded", "--", "cat", "file"}
	s.Run(enter...).WantCode(3).WantStderr("not trusted")
	s.Must("trust").WantStdout("trusted " + s.Path(file))
	s.Must(enter...).WantStdout("seeded")
	s.Write(file, charter+"# edited\n")
	s.Run(enter...).WantCode(3).WantStderr("not trusted")
}

func TestVerbQuickstart(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Must("quickstart").WantStdout("ok    allow", "ok    deny", "ok    rollback", "ok    record", "Runeward works here")
		wantEqual(t, "the starter exists", s.Exists(".runeward/quickstart.toml"), true)
		wantEqual(t, "the tasks", listedTasks(s), nil)
	})
}

func TestVerbDoctor(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	var readiness api.Readiness
	s.JSON(&readiness, "doctor")
	wantEqual(t, "ready", readiness.Ready, true)
	s.Write(".runeward/typo.toml", "[network]\ndefualt = \"deny\"\n") //nolint:misspell // the mistake under test
	s.Run("doctor", "typo").WantCode(1).WantStdout("default", "not ready")
}

func TestVerbIsolation(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Must("isolation").WantStdout("tier: container", "accept weaker isolation: off", "commands can run")
	s.Run("isolation", "--accept-weaker", "on").WantCode(3).WantStderr("only an administrator")
	s.Must("isolation").WantStdout("accept weaker isolation: off")
	d.As(harness.Admin).Must("isolation", "--accept-weaker", "on")
	d.Restart()
	s.Must("isolation").WantStdout("accept weaker isolation: on")
}

func TestVerbVersion(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	var versions struct {
		Client string
		Daemon api.VersionInfo
	}
	s.JSON(&versions, "version")
	wantEqual(t, "the daemon's version", versions.Daemon, api.VersionInfo{Version: versions.Client, StateFormat: store.Format})
	d.Stop()
	s.Must("version").WantStdout("runeward "+versions.Client, "runewardd unknown: no daemon")
}
