package integration

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

func TestEnvironmentIsClean(t *testing.T) {
	asUserAndRoot(t, func(_ *testing.T, _ *harness.Daemon, s *harness.Session) {
		const secret = "canary"
		s = s.With("API_TOKEN="+secret, "SSH_AUTH_SOCK=/"+secret, "GOPROXY=http://me:"+secret+"@proxy.test", "TZ=Asia/Tokyo")
		id := s.NewTask()
		everyEnvironment := shellScript(`cat /proc/[0-9]*/environ 2>/dev/null | tr '\0' '\n'`)
		execute(s, everyEnvironment).WantCode(0).WantNo(secret, "RUNEWARD_SOCKET", "_proxy=", "HTTP_PROXY=", "HTTPS_PROXY=").
			WantStdout("HOME="+s.Home+"\n", "RUNEWARD_TASK="+id+"\n", "TZ=Asia/Tokyo\n", "LANG=C.UTF-8\n", "GOPROXY=http://proxy.test\n")
		directly(s, []string{"env"}).WantStdout("API_TOKEN=" + secret)
	})
}

func TestHomeIsTheTasksOwn(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		home := s.In(s.Home)
		home.Write(".x.json", "real")
		home.Write(".npmrc", "registry=http://registry.test/\n//registry.test/:_authToken=canary\n")
		s.Inside("git config user.name; cat ~/.npmrc; ls -A ~").
			WantStdout(s.User.Name+"\n", "registry=http://registry.test/").WantNo("canary", ".x.json")

		// The way that many programs save their settings.
		s.Inside(`cd; mkdir .x.lock; echo first >.x.json; echo second >.x.tmp
			python3 -c 'import os; os.rename(".x.tmp", ".x.json")'; rmdir .x.lock`)
		s.Must("status").WantStdout("no changes")
		for _, verb := range []string{"stop", "rollback", "commit"} {
			s.Inside("echo " + verb + " >file")
			s.Must(verb)
			s.Inside("cat ~/.x.json").WantStdout("second")
		}
		if got := home.Read(".x.json"); got != "real" {
			t.Errorf("the real file holds %q", got)
		}
		s.In("../another").Inside("test ! -e ~/.x.json")
	})
}

func TestTemporaryDirectoriesAreTheTasksOwn(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		name := "runeward-test-" + filepath.Base(d.Dir)
		for _, dir := range []string{"/tmp/", "/var/tmp/", "/dev/shm/"} {
			s.Inside("echo kept >" + dir + name)
			s.Inside("cat " + dir + name).WantStdout("kept")
			s.In("../another").Inside("test ! -e " + dir + name)
			if s.Exists(dir + name) {
				t.Errorf("the host's %s got the file", dir)
			}
		}
		s.Inside("cp /bin/true /tmp/built; /tmp/built")
		s.Must("stop")
		s.Inside("test -e /tmp/" + name + "; test ! -e /dev/shm/" + name)
		s.Must("status").WantStdout("no changes")
	})
}

func TestCommandsBehaveAsOutside(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s = s.In("sub directory")
		s.In("..").NewTask()
		for _, command := range [][]string{
			{"true"},
			{"printf", "[%s]", "", "a b", "$HOME", "*", "--help", "\xff\n"},
			shellScript("pwd; id -un; umask"),
			shellScript("echo out; echo err >&2; exit 3"),
			shellScript("exit 255"),
			shellScript("kill -TERM $$"),
			shellScript("kill -KILL $$"),
			shellScript("grep -E '^Sig(Blk|Ign)' /proc/self/status"),
			shellScript("yes | head -1"),
		} {
			got, want := execute(s, command), directly(s, command)
			if got.Code != want.Code || got.Stdout != want.Stdout || got.Stderr != want.Stderr {
				t.Errorf("inside: %v\noutside: %v", got, want)
			}
		}
		s.Outside(`test "$(seq 200000 | runeward exec -- cat | cksum)" = "$(seq 200000 | cksum)"`)
		s.Outside(`runeward exec -- sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1`).WantStdout("1\n2\n3\n")
		s.Outside(`(runeward exec -- yes || echo "code $?" >&2) | head -1`).WantStderr("code 141")
		s.Inside("echo reopened >/dev/stdout").WantStdout("reopened")
		execute(s, []string{"no-such-program"}).WantCode(127).WantStderr("could not run no-such-program")
	})
}

func TestSignalsReachTheCommand(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		for name, signal := range map[string]syscall.Signal{
			"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP,
			"QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2,
		} {
			trapping := s.Start("exec", "--", "sh", "-c", "trap 'echo caught; exit 9' "+name+"; sleep 600 & echo ready; wait")
			trapping.AwaitOutput("ready")
			harness.Check(t, trapping.Process.Signal(signal))
			trapping.Wait().WantCode(9).WantStdout("caught")

			plain := startSleeper(s)
			harness.Check(t, plain.Process.Signal(signal))
			plain.Wait().WantCode(128 + int(signal))
		}
	})
}

func TestWhatACommandStartedEndsWithIt(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		const detach = `setsid sleep 601 >/dev/null 2>&1 & until grep -q ^sleep /proc/$!/comm; do :; done`
		bystander := startSleeper(s)
		s.Inside(detach).WantStderr("ended what the command left running: sleep")
		if left := d.Find("sleep 601"); len(left) > 0 {
			t.Errorf("left running: %v", left)
		}

		job := s.Start("exec", "--", "sh", "-c", detach+"; echo ready; wait")
		job.AwaitOutput("ready")
		if len(d.Find("sleep 601")) < 2 {
			t.Error("control: the shell and its child should be found while the client lives")
		}
		harness.Check(t, job.Process.Kill())
		harness.Await(t, "the killed client's processes to end", func() bool { return len(d.Find("sleep 601")) == 0 })
		if bystander.Done() {
			t.Errorf("another command ended too: %v", bystander.Wait())
		}
	})
}

func TestSleepingTaskHasNoProcess(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		s.Inside("echo work >file")
		if awake := sandboxed(t, d); len(awake) != 1 {
			t.Errorf("an idle sandbox should hold only init: %v", awake)
		}
		running := startSleeper(s)
		s.Must("stop")
		if left := sandboxed(t, d); len(left) > 0 {
			t.Errorf("after stop: %v", left)
		}
		wantFailure(t, running.Wait()).WantStderr("runeward: stopped: ")
		s.Inside("cat file").WantStdout("work")
	})
}

func TestIdleTaskFallsAsleep(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, harness.Options{HostConfig: "[sandbox]\nidle = \"1s\"\n"})
	busy, idle := d.As(harness.Member).In("busy"), d.As(harness.Member).In("idle")
	running := startSleeper(busy)
	idle.Inside("echo work >file")
	harness.Await(t, "only the busy task's init and command to be left", func() bool { return len(sandboxed(t, d)) == 2 })
	var tasks []api.Task
	idle.JSON(&tasks, "tasks")
	for _, task := range tasks {
		if task.Awake != (task.Folder == busy.Dir) {
			t.Errorf("wrong state: %+v", task)
		}
	}
	if len(tasks) != 2 || running.Done() {
		t.Errorf("tasks: %+v; the command has ended: %v", tasks, running.Done())
	}
	idle.Inside("cat file").WantStdout("work")
}
