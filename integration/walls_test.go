package integration

// What a Charter asks of the sandbox itself is given, or nothing runs.

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/elastic/go-seccomp-bpf/arch"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

const systemGrants = "[filesystem]\nread_only = ['/usr', '/bin', '/lib', '/lib64', '/no/such/path']\n"

var execMark = append([]string{"exec", "--"}, leaveMark...)

func init() {
	programs["ask-to-be-traced"] = func([]string) error {
		if _, _, errno := unix.Syscall(unix.SYS_PTRACE, unix.PTRACE_TRACEME, 0, 0); errno != 0 {
			return errno
		}
		unix.Exit(0)
		return nil
	}
}

func trustCharter(s *harness.Session, text string) {
	s.Write(folderCharter, text)
	s.Must("trust", "task")
}

// setCeiling restarts the daemon.
func setCeiling(t *testing.T, d *harness.Daemon, text string) {
	harness.Check(t, os.WriteFile(filepath.Join(d.Dir, "ceiling.toml"), []byte(text), 0o644))
	harness.Check(t, os.WriteFile(d.Config, []byte(`ceiling = "ceiling.toml"`), 0o644))
	d.Stop()
	d.Restart()
}

// wantOutcomes runs each line in one command, and compares whether it succeeds.
func wantOutcomes(t *testing.T, s *harness.Session, outcomes map[string]bool) {
	t.Helper()
	var script strings.Builder
	for line, succeeds := range outcomes {
		fmt.Fprintf(&script, "if (%s) >/dev/null 2>&1; then got=true; else got=false; fi; [ $got = %t ] || echo '%s' $got\n", line, succeeds, line)
	}
	wantEqual(t, "the surprises", s.Inside(script.String()).WantCode(0).Stdout, "")
}

func TestWallsFilesystem(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		s.Write("out/keep", "")
		harness.Check(t, os.Symlink("/", s.Path("link")))
		wantOutcomes(t, s, map[string]bool{"cat /etc/passwd": true, "touch /tmp/x": true, "touch ~/x": true})

		s.Write(folderCharter, systemGrants)
		wantOutcomes(t, s, map[string]bool{
			"cat /etc/passwd": false, "touch /tmp/y": false, "ls ~": false, "touch here && mv here out": true,
			"cat /proc/self/status /etc/resolv.conf $SSL_CERT_FILE": true, "head -c1 /dev/urandom": true,
		})
		s.Console(s.Command("runeward", "exec", "--", "sh", "-c", "stty size </dev/tty && echo has a $((0+1)) terminal")).Expect("has a 1 terminal")

		s.Write(folderCharter, fmt.Sprintf("[filesystem]\nlandlock = 'required'\ninclude_workdir = false\nread_only = ['/usr', '/bin', '/lib', '/lib64', %q]\nread_write = [%q, %q, '/dev/shm', '/usr']",
			s.Dir, s.Path("out"), s.Path("link")))
		narrow := map[string]bool{"ls": true, "touch top": false, "touch out/new": true, "touch /dev/shm/y": true, "touch /usr/x": false, "cat /etc/passwd": false}
		wantOutcomes(t, s, narrow)

		setCeiling(t, d, systemGrants)
		narrow["touch /dev/shm/y"] = false
		wantOutcomes(t, s, narrow)
		s.Write(folderCharter, "[filesystem]\nlandlock = 'off'")
		wantOutcomes(t, s, map[string]bool{"touch top": true, "cat /etc/passwd": false})
	})
}

func TestWallsProcess(t *testing.T) {
	asUserAndRoot(t, func(_ *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Must("exec", "--", "ask-to-be-traced")
		s.Write(folderCharter, "[process]")
		s.Run("exec", "--", "ask-to-be-traced").WantCode(1).WantStderr("not permitted")
		s.Inside("cat /proc/self/status").WantStdout("CapEff:\t0000000000000000", "NoNewPrivs:\t1")
	})
}

// allowingAllBut is shaped like Docker's default profile, which answers clone3 with ENOSYS.
func allowingAllBut(t *testing.T, refused ...string) string {
	native, err := arch.GetInfo("")
	harness.Check(t, err)
	refused = append(refused, "clone3")
	names, _ := json.Marshal(slices.DeleteFunc(slices.Collect(maps.Keys(native.SyscallNames)), func(name string) bool { return slices.Contains(refused, name) }))
	return `{"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [{"action": "SCMP_ACT_ALLOW", "names": ` + string(names) + `},
		{"action": "SCMP_ACT_ERRNO", "errnoRet": 38, "names": ["clone3"]}]}`
}

func TestWallsSeccomp(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		s.Write(folderCharter, "[host]\nseccomp = 'unconfined'")
		s.Inside("mkdir a && ln -s a b && grep Seccomp: /proc/self/status").WantStdout("2").WantStderr("lifts nothing")

		s.Write("profile.json", allowingAllBut(t, "mkdir", "mkdirat", "setsid"))
		s.Write(folderCharter, "[host]\nseccomp = 'profile.json'\n[[policy]]\ntool = 'shell'\nmatch_argv = 'sync'\nverdict = 'deny'\n"+systemGrants)
		wantOutcomes(t, s, map[string]bool{"mkdir c": false, "ln -s a d": true, "unshare -U true": false, "x=sync; $x": false})
		s.Run("exec", "--", "./missing").WantCode(127).WantStderr("could not run ./missing")

		harness.Check(t, os.WriteFile(filepath.Join(d.Dir, "links.json"), []byte(allowingAllBut(t, "symlink", "symlinkat")), 0o644))
		setCeiling(t, d, "[host]\nseccomp = 'links.json'")
		wantOutcomes(t, s, map[string]bool{"mkdir c": false, "ln -s a e": false, "touch f": true})

		s.Write("profile.json", `{"defaultAction": "SCMP_ACT_NOTIFY"}`)
		s.Run(execMark...).WantCode(3).WantStderr("task.toml:2: host.seccomp", "SCMP_ACT_NOTIFY").WantNo("ran!")
		s.Write(folderCharter, "[host]\nseccomp = '../elsewhere.json'")
		s.Run(execMark...).WantCode(3).WantStderr("runeward trust")
	})
}

func TestWallsThatCannotBeGivenRefuse(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		for key, value := range map[string]string{
			"isolation.minimum": "vm", "host.type": "k8s", "host.runtime": "runsc", "host.runtime_class": "kata", "host.apparmor": "unlisted",
		} {
			s.Write(folderCharter, fmt.Sprintf("\n%s = %q", key, value))
			s.Run(execMark...).WantCode(3).WantStderr("refused (isolation", "task.toml:2: "+key).WantNo("ran!")
		}
		wantEqual(t, "the tasks", listedTasks(s), nil)

		s.Write(folderCharter, "host.runtime = 'docker'")
		s.Must("exec", "--no-sandbox", "--", "true")
		for _, text := range []string{"isolation.minimum = 'container'", "[filesystem]", "[process]", "host.seccomp = 'p.json'", "host.read_only = true"} {
			s.Write(folderCharter, text)
			s.Run("exec", "--no-sandbox", "--", "echo", "ran!").WantCode(3).WantStderr("without a sandbox").WantNo("ran!")
		}
		s.Run("shell", "--outside").WantCode(3).WantStderr("host.read_only")
	})
}

func TestWallsFiles(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Write(filepath.Join(s.Home, "source"), "from the host\n")
		s.Write("existing", "real\n")
		text := "[[file]]\npath = '/bin/greet'\ncontent = 'echo hello'\nmode = '0555'\n[[file]]\npath = '/opt/open'\nmode = '0666'\n"
		fixed := []string{"conf/deep/new", "existing", "/etc/app/conf", "/etc/hosts", "/usr/share/app/conf", "/tmp/conf", s.Home + "/.config/app"}
		for _, path := range fixed {
			text += fmt.Sprintf("[[file]]\npath = %q\nfile = '~/source'\n", path)
		}
		s.Write(folderCharter, text)
		s.Run(execMark...).WantCode(3).WantStderr("file[0]", "runeward trust")
		s.Must("trust", "task")
		s.With("RUNEWARD_CONFINE_FILES=1").Run(execMark...).WantCode(1).WantStderr("file[0].path", "absolute")

		outcomes := map[string]bool{"greet": true, "echo more >/opt/open": true, "cat /etc/shadow | grep root": false}
		for _, path := range fixed {
			outcomes["grep host$ "+path] = true
			outcomes[fmt.Sprintf("chmod 666 %[1]s || echo x >%[1]s || rm -f %[1]s", path)] = false
		}
		wantOutcomes(t, s, outcomes)
		s.Must("status").WantStdout("no changes").WantNo(".config")
		s.Must("export", listedTasks(s)[0], "../out").WantStderr("left out conf/deep/new: a Charter's [[file]]")
		s.Inside("touch conf/own")
		s.Must("commit")
		wantEqual(t, "the real folder", []bool{s.Exists("conf/own"), s.Exists("conf/deep"), s.Read("existing") == "real\n"}, []bool{true, false, true})
		wantOutcomes(t, s, outcomes)

		s.Inside("ln -s /tmp link")
		trustCharter(s, "[[file]]\npath = 'link/x'")
		s.Run(execMark...).WantCode(1).WantStderr("task.toml:2: file[0].path", "a link")
		if s.User.UID != 0 {
			trustCharter(s, "[[file]]\npath = 'x'\nfile = '/etc/shadow'")
			s.Run(execMark...).WantCode(1).WantStderr("file[0].file", "permission denied")
		}
	})
}

func TestWallsInAnImage(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		host := fmt.Sprintf("[host]\nimage = %q\n", mock.StartImageRegistry(t, "").Push(t, "walls:1", mock.Image(t, v1.Config{}, mock.ShellLayer(t))))
		const files = "[[file]]\npath = '/etc/app/conf'\ncontent = 'placed'\n[[file]]\npath = '/bin/greet'\ncontent = 'echo hello'\nmode = '0555'\n"
		trustCharter(s, host+files)
		outcomes := map[string]bool{
			"greet": true, "cat /etc/app/conf": true, "chmod 666 /etc/app/conf || rm -f /etc/app/conf": false,
			"touch /tmp/x && chown 1000 /tmp/x": true, "mkdir -p d": true, "cat /etc/passwd": true,
		}
		wantOutcomes(t, s, outcomes)

		s.Write("profile.json", allowingAllBut(t, "symlink", "symlinkat"))
		trustCharter(s, host+"seccomp = 'profile.json'\n"+files+"[filesystem]\nread_only = ['/usr', '/etc/app']")
		outcomes["touch y && chown 1000 y"], outcomes["ln -s a b"], outcomes["cat /etc/passwd"] = false, false, false
		outcomes["touch /tmp/x && chown 1000 /tmp/x"] = false
		wantOutcomes(t, s, outcomes)
	})
}

func TestWallsCommandAndCapabilities(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		for cause, text := range map[string]string{
			"ended with code 4: \"oops\"": "host.command = ['sh', '-c', 'echo oops; exit 4']",
			"host.command cannot start":   "host.command = ['no-such-program']",
			"no python3":                  "capabilities = ['python']\n[[env]]\nname = 'PATH'\nvalue = '/nowhere'",
			"unknown \"ruby\"":            "capabilities = ['ruby']",
		} {
			trustCharter(s, text)
			s.Run("new").WantCode(1).WantStderr(cause)
		}
		wantEqual(t, "the tasks", listedTasks(s), nil)

		const serves = "host.command = ['sh', '-c', 'mkfifo /tmp/ask; while :; do echo served >/tmp/ask; done']\n"
		s.Write(folderCharter, serves)
		s.Run(execMark...).WantCode(3).WantStderr("host.command", "runeward trust")
		trustCharter(s, "capabilities = ['node']\n"+serves+"[[file]]\npath = '/usr/bin/node'\nmode = '0555'")
		s.NewTask()
		for range 2 {
			s.Inside("until [ -p /tmp/ask ]; do sleep .01; done; head -1 /tmp/ask").WantStdout("served")
			s.Must("stop")
			wantEqual(t, "what is left asleep", len(d.Find("mkfifo")), 0)
		}
		s.Inside("touch made")
		s.Must("rollback")
		harness.Await(t, "the reason for its end", func() bool { return strings.Contains(s.Must("log").Stdout, "the task went to sleep") })
		trustCharter(s, "policy_default = 'deny'\n"+serves+"[[policy]]\ntool = 'shell'\nmatch = 'test *'\nverdict = 'allow'")
		s.Must("exec", "--", "test", "-d", ".")
		s.Must("stop")
		trustCharter(s, serves+"[[policy]]\ntool = 'shell'\nmatch_argv = 'mkfifo'\nverdict = 'deny'")
		s.Run(execMark...).WantCode(3).WantStderr("host.command cannot start").WantNo("ran!")
		s.Write(folderCharter, "host.command = ['sleep', 'infinity']")
		s.Inside("cat /proc/*/comm").WantNo("sleep")
		s.Write(folderCharter, "policy_default = 'deny'\nhost.command = ['sh', '-c', 'trap : TERM; sleep infinity & wait']\n[[policy]]\ntool = 'shell'\nmatch_argv = 'cat'\nverdict = 'allow'")
		s.Inside("cat /proc/*/comm").WantNo("sleep")
	})
}

func TestWallsAreDescribed(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, harness.Options{})
	s := d.As(harness.Root).In("project")
	trustCharter(s, "isolation.minimum = 'process'\n"+systemGrants+"landlock = 'required'\n[[env]]\nname = 'PATH'\nvalue = '/opt/bin'\n[[file]]\npath = '/opt/bin/node'")
	daemon, request := &client.Client{Socket: d.Socket}, api.SandboxRequest{Task: api.TaskRef{Name: s.NewTask()}, Env: s.Env}
	got, err := daemon.Enclosure(t.Context(), request)
	harness.Check(t, err)
	wantEqual(t, "the evidence", []string{got.Isolation, got.Evidence.Floor, got.Enforcement.Landlock}, []string{"container", "process", "full"})
	wantEqual(t, "the enforcement", []bool{*got.Evidence.MeetsFloor, got.Enforcement.Required, got.Enforcement.ProtectedByLandlock}, []bool{true, true, true})
	found, err := daemon.Capabilities(t.Context(), request)
	harness.Check(t, err)
	wantEqual(t, "the capabilities", found, []string{"node"})
}

func TestWallsDoctor(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		statuses := func(s *harness.Session, code int) (found []string) {
			var readiness api.Readiness
			harness.Check(t, json.Unmarshal([]byte(s.Run("doctor", "task", "--json").WantCode(code).WantNo("hunter2").Stdout), &readiness))
			for _, name := range []string{"policy", "runtime", "secrets", "image", "ide", "state"} {
				found = append(found, string(readiness.Checks[slices.IndexFunc(readiness.Checks, func(c api.Check) bool { return c.Name == name })].Status))
			}
			return found
		}
		const secret = "[[env]]\nname = 'KEY'\nop = 'env://WALLS_KEY'\n"
		s.Write(folderCharter, secret)
		wantEqual(t, "untrusted", statuses(s, 0), []string{"warn", "ok", "warn", "ok", "ok", "ok"})
		trustCharter(s, secret)
		wantEqual(t, "sound", statuses(s.With("WALLS_KEY=hunter2"), 0), []string{"ok", "ok", "ok", "ok", "ok", "ok"})
		trustCharter(s, "host.command = ['no-such-program']")
		s.Must("doctor", "task").WantStdout("tried only as a task is made").WantNo("all that it asks for")
		trustCharter(s, "isolation.minimum = 'vm'\nide.enabled = true\nhost.image = 'oci:./missing'\n"+secret)
		wantEqual(t, "unsound", statuses(s, 1), []string{"ok", "fail", "fail", "fail", "fail", "ok"})
	})
}
