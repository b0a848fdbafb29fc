package integration

import (
	"strings"
	"testing"

	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

func TestAllowWrite(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		output, sibling := s.In("../output"), s.In("../sibling")
		write := shellScript(`echo real >"$1/file"`, output.Dir)
		wantFailure(t, execute(s, write))

		execute(s, write, "--allow-write", "../output").WantCode(0).WantStderr("runeward: writes allowed under " + output.Dir)
		output.Outside("test -O file; grep -qx real file; rm file")
		wantEvent(t, s, "shell", "allow", "allow_write", output.Dir)
		s.Must("status").WantStdout("no changes")
		wantFailure(t, execute(s, []string{"touch", sibling.Path("file")}, "--allow-write", output.Dir))

		// A command that runs meanwhile does not share the hole.
		startSleeper(s, "--allow-write", output.Dir)
		execute(s, write)
		output.Outside("test ! -e file")

		// A hole around the folder leaves the copy in the folder's place.
		execute(s, shellScript("touch in-copy ../beside"), "--allow-write", s.Home).WantCode(0).WantStderr("+ in-copy")
		s.Outside("test ! -e in-copy; test -e ../beside")
	})
}

func TestReveal(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		config := s.In("../.config")
		config.Write("app/settings", "shown")
		config.Write("gh/hosts.yml", "canary")
		read := []string{"grep", "-r", ".", config.Dir}
		execute(s, read).WantNo("shown", "canary")

		execute(s, read, "--reveal", config.Dir).WantStdout("shown").WantNo("canary").WantStderr("runeward: revealing " + config.Dir + ", read-only")
		wantEvent(t, s, "shell", "allow", "reveal", config.Dir)
		execute(s, read, "--reveal", config.Path("gh")).WantStdout("canary").WantNo("shown")
		wantFailure(t, execute(s, []string{"rm", config.Path("app/settings")}, "--reveal", config.Dir))
		config.Outside("test -e app/settings")
		execute(s, read).WantNo("shown", "canary")
	})
}

func TestHoleLeavesNothingInTheHome(t *testing.T) {
	asUserAndRoot(t, func(_ *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Write("../.app.json", "{}")
		list := shellScript("ls -A ~")
		execute(s, list, "--reveal", "../.app.json", "--allow-write", s.In("../output").Dir).WantStdout(".app.json", "output")
		s.Must("stop")
		execute(s, list).WantCode(0).WantNo(".app.json", "output")
	})
}

func TestHide(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		for _, name := range []string{"answers/key", "key", "../.npm/key"} {
			s.Write(name, "canary")
		}
		s.Write("question", "shown")
		read := []string{"grep", "-rh", ".", ".", "../.npm"}
		execute(s, read, "--hide", "answers", "--hide", "key", "--hide", "../.npm").WantStdout("shown").WantNo("canary", "file change")
		wantEvent(t, s, "shell", "allow", "hide", strings.Join([]string{s.Path("answers"), s.Path("key"), s.Path("../.npm")}, "\n"))

		execute(s, shellScript("rm -rf answers key || :; echo lost >key || :"), "--hide", "answers", "--hide", "key").WantCode(0)
		s.Must("status").WantStdout("no changes")
		if got := execute(s, read).WantCode(0); strings.Count(got.Stdout, "canary") != 3 {
			t.Errorf("without the option: %v", got)
		}
	})
}

func TestPassEnv(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s = s.With("WANTED=first-canary", "UNWANTED=second-canary")
		execute(s, []string{"env"}, "--pass-env", "WANTED").WantCode(0).WantStdout("WANTED=first-canary").WantNo("second-canary").
			WantStderr("runeward: passing WANTED from your environment")
		if record := wantEvent(t, s, "shell", "allow", "env_passed", "WANTED"); strings.Contains(record, "canary") {
			t.Errorf("the record holds the value: %s", record)
		}
		startSleeper(s, "--pass-env", "WANTED")
		s.Inside("env; cat /proc/[0-9]*/environ 2>/dev/null || :").WantNo("canary")
	})
}

func TestNoNetwork(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		host := world.Host(t, "ok")
		allowHost(s, host, "80")
		for _, command := range [][]string{curl(host.URL()), curl(host.Address), useLocalhost} {
			wantFailure(t, execute(s, command, "--no-network"))
		}
		wantNoContact(t, host)
		wantEvent(t, s, "shell", "allow", "no_network", "true")
		wantEvent(t, s, "egress", "deny", "rule", "no-network")
		execute(s, curl(host.URL())).WantCode(0)
		execute(s, useLocalhost).WantCode(0)
	})
}

var useLocalhost = []string{"python3", "-c", `import socket
server = socket.create_server(("127.0.0.1", 3000))
socket.create_connection((b"localhost", 3000))`}

func TestOpenNetwork(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		public, private := world.Host(t, "no"), world.PrivateHost(t, "intranet")
		datagram := []string{"converse", "udp", public.Name + ":" + mock.EchoPort, "echoed"}
		execute(s, curl(public.URL()), "--open-network").WantCode(0).WantStdout("welcome").
			WantStderr("runeward: network open, bypassing the proxy and the policy", "net: "+public.Address+":80 · tunneled, from curl")
		execute(s, datagram, "--open-network").WantCode(0).WantStdout("echoed")
		wantEvent(t, s, "shell", "allow", "open_network", "true")
		wantEvent(t, s, "egress", "allow", "rule", "open-network")

		wantFailure(t, execute(s, curl(private.URL()), "--open-network")).WantStderr(private.Address + ":80 · private")
		wantNoContact(t, private)
		directly(s, curl(private.URL())).WantCode(0)

		startSleeper(s, "--open-network")
		wantFailure(t, execute(s, curl(public.URL())))
		wantFailure(t, execute(s, datagram))

		s.Write(folderCharter, "[network]\ndefault = 'deny'\n")
		for _, option := range []string{"--open-network", "--no-sandbox"} {
			execute(s, curl(public.URL()), option).WantCode(3).WantStderr("restricts the network").WantNo("welcome")
		}
	})
}

func TestNoSandbox(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Write("../notes", "private")
		execute(s.With("TOKEN=mine"), shellScript(`cat ~/notes; echo " $TOKEN"; echo work >file; exit 5`), "--no-sandbox").
			WantCode(5).WantStdout("private mine").WantStderr("runeward: running without the sandbox", "+ file")
		wantEvent(t, s, "shell", "allow", "no_sandbox", "true")
		s.Outside("test ! -e file")
		s.Inside("test ! -e ~/notes; echo more >>file; cat file").WantStdout("work\nmore\n")
	})
}

func TestBadHoleRunsNothing(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		s.NewTask()
		s.Outside("ln -s " + d.StateDir + " ../link")
		for cause, options := range map[string][]string{
			"task's folder":         {"--allow-write", "."},
			"task's own folder":     {"--reveal", ".."},
			"Runeward's state":      {"--allow-write", d.StateDir},
			"state or to another":   {"--reveal", "../link"},
			"no such file":          {"--reveal", "../absent"},
			"the command runs":      {"--hide", "."},
			"takes a name":          {"--pass-env", "NAME=value"},
			"contradict each other": {"--no-network", "--open-network"},
		} {
			wantNothingRan(t, s, execute(s, leaveMark, options...).WantCode(1).WantStderr(cause, "hint: "))
		}
	})
}

func TestAdministratorCanForbidHoles(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, harness.Options{
		HostConfig: "[holes]\nallow_write = false\nreveal = false\npass_env = false\nopen_network = false\nno_sandbox = false\n",
	})
	s := d.As(harness.Member).In("project")
	s.NewTask()
	beside := s.In("../beside").Dir
	for _, options := range [][]string{{"--allow-write", beside}, {"--reveal", beside}, {"--pass-env", "USER"}, {"--open-network"}, {"--no-sandbox"}} {
		wantNothingRan(t, s, execute(s, leaveMark, options...).WantCode(3).WantStderr("does not allow "+options[0]))
	}
	wantEvent(t, s, "shell", "deny", "rule", "host:holes")
	execute(s, leaveMark, "--no-network", "--hide", beside).WantCode(0)
}
