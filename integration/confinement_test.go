package integration

// No sandbox process has host uid 0 or a capability, or can reach the daemon,
// the caller's descriptors or host sockets.

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

// privileges lists what any thread of a process has that none in a sandbox may, as the host sees it.
func privileges(pid int) (found []string) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	for _, thread := range threads {
		status, _ := os.ReadFile(thread) // a thread may end meanwhile
		for line := range strings.Lines(string(status)) {
			key, value, _ := strings.Cut(line, ":")
			switch values := strings.Fields(value); key {
			case "Uid", "Gid", "Groups", "NoNewPrivs", "Seccomp":
				if slices.Contains(values, "0") {
					found = append(found, key)
				}
			case "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb":
				if strings.Trim(values[0], "0") != "" {
					found = append(found, key)
				}
			}
		}
	}
	return found
}

func TestNoSandboxProcessIsPrivileged(t *testing.T) {
	internet(t)
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		startSleeper(s)
		startSleeper(s, "--allow-write", s.In("../output").Dir, "--open-network")
		processes := sandboxed(t, d)
		if len(processes) != 4 {
			t.Fatalf("want two inits and two commands: %v", processes)
		}
		for _, process := range processes {
			if found := privileges(process.PID); len(found) > 0 {
				t.Errorf("%v has %q", process, found)
			}
			if s.User.UID != 0 && !strings.Contains(process.Command, "runeward-init") {
				directly(s, []string{"grep", "^Uid", fmt.Sprintf("/proc/%d/status", process.PID)}).
					WantStdout(strings.Repeat(fmt.Sprint("\t", s.User.UID), 4))
			}
		}
		if found := privileges(d.PID()); !slices.Contains(found, "Uid") || !slices.Contains(found, "CapEff") {
			t.Errorf("control: the daemon has only %q", found)
		}
		s.Inside("id -u").WantStdout(fmt.Sprintln(s.User.UID))
	})
}

func TestSandboxHasNamespacesOfItsOwn(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		list := shellScript("cd /proc/self/ns; readlink mnt pid net ipc uts cgroup")
		execute(s, list).WantCode(0).WantNo(strings.Fields(directly(s, list).WantCode(0).Stdout)...)

		seesDaemon := shellScript("cat /proc/[0-9]*/comm 2>/dev/null | grep -qx runewardd")
		execute(s, seesDaemon).WantCode(1)
		directly(s, seesDaemon).WantCode(0)

		wantFailure(t, execute(s, []string{"unshare", "--user", "true"})).WantStderr("not permitted")
		if s.User.UID == 0 { // the machine may forbid it to others
			directly(s, []string{"unshare", "--user", "true"}).WantCode(0)
		}
	})
}

func TestSandboxSeesOnlyWhatIsListed(t *testing.T) {
	asUserAndRoot(t, func(_ *testing.T, d *harness.Daemon, s *harness.Session) {
		s.Write("own", "")
		s.Inside("test -e own")
		hidden := []string{d.StateDir, d.Socket, d.Config}
		for _, name := range []string{"../.ssh/id_test", "../notes", "../sibling/file", d.Dir + "/elsewhere/file"} {
			s.Write(name, "canary")
			hidden = append(hidden, s.Path(name))
		}
		s.Must("stop")
		for _, path := range hidden {
			execute(s, []string{"test", "-e", path}).WantCode(1)
			directly(s, []string{"test", "-e", path}).WantCode(0)
		}

		// A directory on the PATH is shown, and stays as it is.
		tools := s.In("../tools")
		tools.Write("tool", "original")
		s = s.With("PATH=" + tools.Dir + ":/usr/bin:/bin")
		overwrite := shellScript(`cat "$1"; echo changed >"$1"`, tools.Path("tool"))
		execute(s, overwrite).WantStdout("original")
		directly(s, overwrite).WantCode(0).WantStdout("original")
		for _, dir := range []string{"/", "/etc", "/usr"} {
			execute(s, []string{"test", "-w", dir}).WantCode(1)
		}
	})
}

func TestHostSocketsAreOutOfReach(t *testing.T) {
	internet(t)
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		services := s.In("../services")
		for _, socket := range [][2]string{
			{"unix", services.Path("socket")}, {"unix", s.Path("socket")}, {"unix", "@" + s.Dir},
			{"tcp", "127.0.0.1:0"}, {"tcp", mock.NearIPv4 + ":0"},
		} {
			listener := mock.Listen(t, socket[0], socket[1])
			mock.Serve(listener, mock.Echo)
			if filepath.IsAbs(socket[1]) {
				harness.Check(t, os.Chmod(socket[1], 0o777))
			}
			connect := []string{"converse", socket[0], listener.Addr().String(), "echoed"}
			directly(s, connect).WantCode(0).WantStdout("echoed")
			for _, options := range [][]string{nil, {"--reveal", services.Dir}, {"--open-network"}} {
				wantFailure(t, execute(s, connect, options...)).WantNo("echoed")
			}
		}

		list := []string{"runeward", "--socket", d.Socket, "tasks"}
		directly(s, list).WantCode(0).WantStdout(s.Dir)
		for _, options := range [][]string{nil, {"--allow-write", d.Dir}} {
			if result := execute(s, list, options...); result.Code == 0 || result.Code == 127 || result.Stdout != "" {
				t.Errorf("want the client to start and get no answer: %v", result)
			}
		}
	})
}

func TestCallersDescriptorsStayOutside(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Write("../canary", "")
		s.NewTask()
		const streams = " /proc/self/fd/ <../canary 2>>../canary 7<../canary"
		s.Outside("runeward exec -- ls -l"+streams).WantStdout(" 0 -> ", " 2 -> ").WantNo("canary")
		s.Outside("ls -l" + streams).WantStdout(" 7 -> " + s.Path("../canary"))
		// The fourth is the directory that ls reads.
		if result := s.Outside("runeward exec -- ls" + streams); result.Stdout != "0\n1\n2\n3\n" {
			t.Errorf("want only the standard streams: %v", result)
		}
	})
}
