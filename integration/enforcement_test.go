package integration

// No sandbox, no command: a policy that is missing, misspelt or cannot be
// enforced never widens access.

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

const folderCharter = ".runeward/task.toml"

func init() { programs["kernel-without"] = kernelWithout }

// kernelWithout runs a command as if the kernel lacked a feature: user-namespaces,
// or a system call. It changes no setting, so nothing else on the machine notices.
func kernelWithout(args []string) error {
	groups := []seccomp.SyscallGroup{{Action: seccomp.ActionErrno | seccomp.Action(unix.ENOSYS), Names: args[:1]}}
	if args[0] == "user-namespaces" {
		groups = nil
		for _, call := range []string{"clone", "unshare"} {
			groups = append(groups, seccomp.SyscallGroup{Action: seccomp.ActionErrno, NamesWithCondtions: []seccomp.NameWithConditions{
				{Name: call, Conditions: []seccomp.Condition{{Operation: seccomp.BitsSet, Value: unix.CLONE_NEWUSER}}},
			}})
		}
	}
	runtime.LockOSThread() // a filter belongs to the thread that loads it
	program, err := exec.LookPath(args[1])
	for _, group := range groups {
		policy := seccomp.Policy{DefaultAction: seccomp.ActionAllow, Syscalls: []seccomp.SyscallGroup{group}}
		err = errors.Join(err, seccomp.LoadFilter(seccomp.Filter{NoNewPrivs: os.Geteuid() != 0, Policy: policy}))
	}
	if err != nil {
		return err
	}
	return syscall.Exec(program, args[1:], os.Environ())
}

func daemonWithout(t *testing.T, feature string) *harness.Daemon {
	return harness.Start(t, harness.Options{Wrapper: []string{filepath.Join(harness.BinDir(), "kernel-without"), feature}})
}

// leaveMark prints and makes a file, so that a refusal can be shown to have run nothing.
var leaveMark = shellScript("touch mark; echo ran!")

func wantNothingRan(t *testing.T, s *harness.Session, result harness.Result) {
	t.Helper()
	if result.Code == 0 || result.Stdout != "" || s.Exists("mark") {
		t.Errorf("something ran: %v", result)
	}
	s.Must("status").WantStdout("no changes")
}

func TestPolicyDenialRunsNothing(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		s.Write("precious", "")
		s.Write(folderCharter, "[[policy]]\ntool = 'shell'\nmatch_argv = 'rm'\nverdict = 'deny'\nreason = 'keep the files'\n")
		s.NewTask()
		for _, command := range [][]string{
			{"rm", "precious"}, {"/bin/rm", "precious"}, {"env", "rm", "precious"},
			shellScript("touch mark && rm precious"), shellScript(`touch mark; echo "$(rm precious)"`),
		} {
			for _, options := range [][]string{nil, {"--no-sandbox"}} {
				result := execute(s, command, options...).WantCode(3).WantStderr("refused (policy, ", "denied by policy: keep the files")
				wantNothingRan(t, s, result)
			}
		}
		wantEvent(t, s, "shell", "deny", "reason", "keep the files")
		s.Inside("echo rm").WantStdout("rm")

		// Only the real folder's Charter counts.
		s.Inside(": >" + folderCharter)
		execute(s, []string{"rm", "precious"}).WantCode(3)
		s.Write(folderCharter, "")
		execute(s, []string{"rm", "precious"}).WantCode(0).WantStderr("- precious")
	})
}

func TestBadCharterRunsNothing(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{}).As(harness.Member).In("project")
	s.Write(folderCharter, "")
	id := s.NewTask()
	for charter, cause := range map[string]string{
		"[network]\ndefaultt = 'deny'\n":                `did you mean "default"?`,
		"[networks]\ndefault = 'deny'\n":                `did you mean "network"?`,
		"[network]\ndefault = 'denny'\n":                "denny",
		"[[policy]]\ntool = 'shel'\nverdict = 'deny'\n": "shel",
		"[[policy]]\ntool = 'shell'\n":                  "verdict",
		"[network\n":                                    "task.toml",
		"[host]\napparmor = 'strict'\n":                 "host.apparmor",
		"[rationing]\nmemory = 'lots'\n":                "rationing.memory",
	} {
		s.Write(folderCharter, charter)
		for _, options := range [][]string{{id}, {id, "--no-sandbox"}} {
			wantNothingRan(t, s, execute(s, leaveMark, options...).WantStderr(cause))
		}
		wantNothingRan(t, s, s.Run("enter", "task", "--", "echo", "ran").WantStderr(cause))
	}
	wantNothingRan(t, s, s.Run("enter", "absent", "--", "echo", "ran").WantStderr("absent"))
	wantNothingRan(t, s, s.Run("new", "--charter", "absent").WantStderr("absent"))

	s.Write(folderCharter, "")
	s.Outside("chmod 0 " + folderCharter)
	wantNothingRan(t, s, execute(s, leaveMark, id).WantStderr("task.toml"))
	s.Outside("rm " + folderCharter + "; ln -s absent " + folderCharter)
	wantNothingRan(t, s, execute(s, leaveMark, id).WantStderr("task.toml"))

	s.Outside("rm " + folderCharter)
	s.Write(folderCharter, "[network]\ndefault = 'deny'\n")
	execute(s, leaveMark, id).WantCode(0).WantStdout("ran!").WantStderr("+ mark")
}

func TestEmptyPolicyLetsNothingOut(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		host := world.Host(t, "no")
		wantFailure(t, execute(s, curl(host.URL()))).WantStderr(host.Name + ":80 · refused")
		for _, charter := range []string{
			"", "[network]\n", "[network]\nrule = []\n", "[network]\ndefault = 'deny'\nrule = []\n",
			"[[network.rule]]\nhostname = '" + host.Name + "'\n",
		} {
			s.Write(folderCharter, charter)
			s.Must("trust")
			wantFailure(t, execute(s, curl(host.URL()))).WantStderr(host.Name + ":80 · refused")
		}
		s.Write(folderCharter, "[[network.rule]]\nhostname = ''\nverdict = 'allow'\n")
		execute(s, curl(host.URL())).WantCode(1).WantStderr("hostname").WantNo("net: ")

		s.Write(folderCharter, "[[network.rule]]\nhostname = '"+host.Name+"'\nverdict = 'allow'\n")
		wantFailure(t, execute(s, curl(host.URL()))).WantStderr("runeward trust")
		wantNoContact(t, host)
		s.Must("trust")
		execute(s, curl(host.URL())).WantCode(0).WantStdout("welcome").WantStderr("tunneled (task:network.rule[0])")
	})
}

func TestMissingKernelFeatureRunsNothing(t *testing.T) {
	t.Parallel()
	for call, feature := range map[string]struct {
		name       string
		acceptable bool
	}{
		"landlock_create_ruleset": {"Landlock", true},
		"seccomp":                 {"seccomp", true},
		"bpf":                     {"network fence", false},
	} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			d := daemonWithout(t, call)
			s := d.As(harness.Member).In("project")
			s.NewTask()
			refused := func() { wantNothingRan(t, s, execute(s, leaveMark).WantCode(3).WantStderr(feature.name)) }
			refused()
			s.Run("doctor").WantCode(1).WantStdout(feature.name)
			s.Run("isolation", "--accept-weaker", "on").WantCode(3)
			refused()

			admin := d.As(harness.Admin)
			admin.Run("isolation", "--accept-weaker", "on").WantNo("refused (")
			if feature.acceptable {
				execute(s, leaveMark).WantCode(0).WantStdout("ran!")
				s.Must("rollback")
				admin.Run("isolation", "--accept-weaker", "off")
			}
			refused()
		})
	}
	t.Run("control", func(t *testing.T) {
		t.Parallel()
		execute(daemonWithout(t, "swapon").As(harness.Member).In("project"), leaveMark).WantCode(0).WantStdout("ran!")
	})
}

func TestNoUnprivilegedUserNamespaceIsNeeded(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		settings := shellScript("cd /proc/sys; grep -r . user/max_user_namespaces kernel/*userns* 2>/dev/null || :")
		before := directly(s, settings).WantStdout("max_user_namespaces").Stdout
		restricted := []string{"kernel-without", "user-namespaces"}
		wantFailure(t, directly(s, append(restricted, "unshare", "--user", "true"))).WantStderr("not permitted")

		s.Write("../.npm/cached", "warm")
		directly(s, append(restricted, "runeward", "exec", "--", "sh", "-ec", "cat ~/.npm/cached; touch ~/.npm/new file")).
			WantCode(0).WantStdout("warm").WantStderr("+ file")
		startSleeper(s)
		for _, process := range d.Processes() {
			namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", process.PID))
			harness.Check(t, err)
			maker, err := unix.IoctlGetUint32(int(namespace.Fd()), unix.NS_GET_OWNER_UID)
			if harness.Check(t, errors.Join(err, namespace.Close())); maker != 0 {
				t.Errorf("%v is in a user namespace that uid %d made", process, maker)
			}
		}
		if after := directly(s, settings).Stdout; after != before {
			t.Errorf("the settings went from %q to %q", before, after)
		}
	})
}

func TestHostWithNoUserNamespacesAtAll(t *testing.T) {
	t.Parallel()
	d := daemonWithout(t, "user-namespaces")
	user := d.As(harness.Member).In("project")
	user.Write("../.npm/cached", "warm")
	user.Inside("cat ~/.npm/cached; touch file").WantStdout("warm").WantStderr("+ file")

	// Root's command would have to run as the host's root.
	root := d.As(harness.Root).In("project")
	if result := execute(root, leaveMark); result.Code == 0 || result.Stdout != "" || !strings.Contains(result.Stderr, "user namespace") {
		t.Errorf("want a refusal that names the cause: %v", result)
	}
}
