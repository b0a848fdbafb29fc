package integration

import (
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/integration/harness"
)

const (
	innerPrompt = "inner> "
	controlC    = "\x03"
	controlZ    = "\x1a"
)

// openBash returns an interactive shell in the task, at its prompt.
func openBash(s *harness.Session) *harness.Console {
	s.Inside(`echo "PS1='` + innerPrompt + `'" >~/.bashrc`)
	console := s.Console(s.With("SHELL=/bin/bash", "TERM=dumb").Command("runeward", "shell"))
	console.Expect(innerPrompt)
	return console
}

func wantModesBack(t *testing.T, console *harness.Console) {
	t.Helper()
	if modes := console.Modes(); modes != console.InitialModes {
		t.Errorf("the terminal's modes are %+v, and were %+v", modes, console.InitialModes)
	}
}

func TestInteractiveBash(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		console := openBash(s)
		if console.Modes().Lflag&(unix.ICANON|unix.ECHO|unix.ISIG) != 0 {
			t.Error("the terminal is not raw")
		}
		console.Type("stty size\r", "24 80", innerPrompt)
		console.Resize(50, 132)
		console.Type(`until [ "$(stty size)" = '50 132' ]; do :; done; echo resized=$?`+"\r", "resized=0", innerPrompt)

		console.Type("tr a-z A-Z\r", "A-Z\r\n")
		console.Type("first\r", "FIRST")
		console.Type(controlZ, "Stopped", innerPrompt)
		console.Type("fg\r", "tr a-z A-Z")
		console.Type("second\r", "SECOND")
		console.Type(controlC, innerPrompt)
		console.Type("echo code=$? >/dev/tty; touch made\r", "code=130", innerPrompt)

		console.Type("exit 7\r", "+ made")
		console.Wait().WantCode(7).WantNo("no job control")
		wantModesBack(t, console)
		wantEvent(t, s, "terminal", "allow")
	})
}

func TestTerminatingTheClientEndsTheShell(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		console := openBash(s)
		console.Type("sleep 600 & stty -echo; echo started=$?\r", "started=0", innerPrompt)
		harness.Check(t, console.Process.Signal(syscall.SIGTERM))
		// Bash ignores SIGTERM, so it ends by the hang-up that follows or, on a slow machine, by force.
		if result := console.Wait(); result.Code != 128+int(syscall.SIGHUP) && result.Code != 128+int(syscall.SIGTERM) {
			t.Errorf("want death by a signal: %v", result)
		}
		wantModesBack(t, console)
		harness.Await(t, "only init to be left", func() bool { return len(sandboxed(t, d)) == 1 })
	})
}

func TestCommandGetsATerminalOfItsOwn(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, _ *harness.Daemon, s *harness.Session) {
		// Each sandbox numbers its terminals afresh, so the file system tells them apart.
		console := s.Console(s.Command("sh", "-ec", `
			identify='test -t 0 && test -t 2 && stat -Lc %d /proc/self/fd/0 /proc/self/fd/2 "$(tty)" >"$0"'
			sh -c "$identify" ../callers
			sh -c "$identify" ../control
			runeward exec -- sh -c "$identify" inside
			cmp ../callers ../control
			inside=$(sort -u "$(runeward path inside)")
			test "$inside" -ne "$(sort -u ../callers)"`))
		console.Wait().WantCode(0)
		wantModesBack(t, console)
	})
}

func TestCommandCannotSetTheClipboard(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{}).As(harness.Member).In("project")
	const hostile = "<\x1b]52;c;aGk=\x07>\x1b[31mred"
	s.Console(s.Command("runeward", "exec", "--", "printf", hostile)).Expect("<>\x1b[31mred")
	execute(s, []string{"printf", hostile}).WantStdout(hostile)
}
