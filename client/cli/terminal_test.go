package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// console is a script on a real terminal, as its user sees it.
type console struct {
	*world
	cmd           *exec.Cmd
	master, slave *os.File
	before        unix.Termios

	screenMu sync.Mutex
	screen   string
	seen     int
}

func (w *world) console(script string) *console {
	c := &console{world: w, cmd: w.shell(script)}
	var err error
	c.master, c.slave, err = pty.Open()
	w.must(err)
	w.must(pty.Setsize(c.master, &pty.Winsize{Rows: 30, Cols: 100}))
	c.before = c.modes()
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = c.slave, c.slave, c.slave
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	w.must(c.cmd.Start())
	w.Cleanup(func() { _ = c.cmd.Process.Kill(); c.slave.Close(); c.master.Close() })
	go func() { _, _ = io.Copy(c, c.master) }()
	return c
}

func (c *console) Write(data []byte) (int, error) {
	c.screenMu.Lock()
	defer c.screenMu.Unlock()
	c.screen += string(data)
	return len(data), nil
}

func (c *console) text() string {
	c.screenMu.Lock()
	defer c.screenMu.Unlock()
	return c.screen
}

func (c *console) modes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(c.slave.Fd()), unix.TCGETS)
	c.must(err)
	return *modes
}

// await waits for text to appear after what was last awaited.
func (c *console) await(text string) {
	c.Helper()
	c.eventually(func() string { return fmt.Sprintf("%q on %q", text, c.text()) }, func() bool {
		at := strings.Index(c.text()[c.seen:], text)
		if at >= 0 {
			c.seen += at + len(text)
		}
		return at >= 0
	})
}

func (c *console) press(keys string, awaited ...string) {
	c.Helper()
	_, err := c.master.WriteString(keys)
	c.must(err)
	for _, text := range awaited {
		c.await(text)
	}
}

// end checks the exit status and that the terminal's modes came back.
func (c *console) end(status int) {
	c.Helper()
	_ = c.cmd.Wait()
	if c.cmd.ProcessState.ExitCode() != status || c.modes() != c.before {
		c.Errorf("%v, want %d; modes %+v, were %+v\n%q", c.cmd.ProcessState, status, c.modes(), c.before, c.text())
	}
}

func TestInteractiveShell(t *testing.T) {
	c := newWorld(t).console(`exec runeward exec -- bash --norc`)
	c.await("inner> ")
	if c.modes().Lflag&(unix.ICANON|unix.ECHO|unix.ISIG) != 0 {
		t.Error("the terminal is not raw")
	}
	c.press("stty size; [ $(tty) = "+c.slave.Name()+" ]; echo shared=$?\r", "30 100", "shared=1")
	c.must(pty.Setsize(c.master, &pty.Winsize{Rows: 50, Cols: 132}))
	c.press("until [ \"$(stty size)\" = '50 132' ]; do :; done; echo resized=$?\r", "resized=0")
	c.press("tr a-z A-Z\r", "A-Z")
	c.press("first\r", "FIRST")
	c.press("\x1a", "Stopped", "inner> ")
	c.press("fg\r", "tr a-z A-Z")
	c.press("second\r", "SECOND")
	c.press("\x03", "inner> ")
	c.press("exit 7\r")
	c.end(7)
}

func TestTerminatingAShellThatIgnoresIt(t *testing.T) {
	for traps, status := range map[string]int{"TERM": 129, "TERM HUP": 143} {
		t.Run(traps, func(t *testing.T) {
			c := newWorld(t).console(`exec runeward shell`)
			c.press("trap '' "+traps+"; echo trapped=$?\r", "trapped=0")
			c.must(c.cmd.Process.Signal(syscall.SIGTERM))
			c.end(status)
		})
	}
}

func TestSandboxOutputIsFilteredOnATerminal(t *testing.T) {
	c := newWorld(t).console(`runeward exec -- printf 'a\033]52;c;aGk=\007b\033[21t\033[8mc\n' </dev/null; echo end`)
	c.end(0)
	c.await("end")
	if want := "ab\x1b[8mc\r\n\x1b[0mend"; !strings.HasPrefix(c.text(), want) {
		t.Errorf("got %q, want %q", c.text(), want)
	}
}

func TestTerminalInputWithPipedOutput(t *testing.T) {
	c := newWorld(t).console(`runeward exec -- sh -c 'test -t 0 && ! test -t 1 && echo ready >&2; cat' | tr a-z A-Z; echo end`)
	c.await("ready\r\n")
	if c.modes() != c.before {
		t.Error("the terminal's modes were changed")
	}
	c.press("linx\x7fe\nrest\x04\x04", "LINE\r\nREST", "end")
	c.end(0)
	if strings.Count(c.text(), "rest") != 1 || strings.Contains(c.text(), "line") {
		t.Errorf("echoed twice: %q", c.text())
	}
}

func TestBackgroundJobLeavesTheTerminalAlone(t *testing.T) {
	c := newWorld(t).console(`set -m
		runeward exec -- sh -c 'echo ready; read line; echo "job got $line"; exit 4' &
		read line; echo "shell got $line"; jobs; fg`)
	c.await("ready")
	if c.modes() != c.before {
		t.Error("a background job changed the terminal's modes")
	}
	c.press("one\n", "shell got one", "Running")
	c.eventually(func() string { return "raw mode" }, func() bool { return c.modes().Lflag&unix.ICANON == 0 })
	c.press("two\r", "job got two")
	c.end(4)
}

func TestSeveralTasksFit(t *testing.T) {
	w := newWorld(t)
	w.handle(api.VerbStop, wire.Handle(func(_ *wire.Conn, task api.TaskRef) (api.Task, error) {
		if task.Name == "" {
			return api.Task{}, &api.Error{Kind: api.KindAmbiguous, Cause: "two tasks", Choices: []api.Task{{ID: "11111111"}, {ID: "22222222", Name: "b"}}}
		}
		return api.Task{ID: task.Name}, nil
	}))
	w.expect(`echo 1 | runeward stop`, 1, "", `runeward: two tasks\n  11111111 .*\n  22222222 \(b\) .*\nhint: .*\n`)
	for keys, want := range map[string]struct {
		text   string
		status int
	}{"2\n": {"stopped task 22222222", 0}, "3\n": {"no task was chosen", 1}} {
		c := w.console(`runeward stop`)
		c.await("Which task? [1-2]")
		c.press(keys, want.text)
		c.end(want.status)
	}
}

func TestDiscardsAreDeletedOnlyAfterAYes(t *testing.T) {
	w := newWorld(t)
	w.reply(api.VerbGC, api.GCResult{})
	w.expect(`echo y | runeward gc --discards`, 1, "", `runeward: .*for good.*\nhint: .*--yes\n`)
	w.expect(`runeward gc --discards --yes`, 0, `freed .*\n`, "")
	for keys, status := range map[string]int{"\n": 1, "yes\n": 0} {
		c := w.console(`runeward gc --discards`)
		c.await("[y/N]")
		c.press(keys)
		c.end(status)
	}
	if got := asked[api.GCRequest](w, api.VerbGC); len(got) != 2 || !got[0].Discards || !got[1].Discards {
		t.Errorf("requests: %+v", got)
	}
}

func TestRuleIsSavedOnlyAfterAYes(t *testing.T) {
	w := newWorld(t)
	w.handle(api.VerbAllowHost, wire.Handle(func(_ *wire.Conn, request api.AllowHostRequest) (api.AllowHostResult, error) {
		return api.AllowHostResult{Rule: api.Rule{ID: "r1", Host: "ok.test", Port: 443, Folder: request.Folder}, Saved: request.Save, Admitted: 2}, nil
	}))
	w.expect(`echo y | runeward rules allow ok.test:443`, 0, `rule: allow ok.test:443 in `+w.dir+`\n.* 2 refused connections\n`, `runeward: not saved.*\n`)
	w.expect(`runeward rules allow ok.test:443 --everywhere --yes`, 0, `saved rule r1: allow ok.test:443 everywhere\n.*\n`, "")
	for keys, want := range map[string]string{"\n": "not saved", "y\n": "saved rule r1"} {
		c := w.console(`runeward rules allow ok.test:443`)
		c.await("[y/N]")
		c.press(keys, want)
		c.end(0)
	}
}
