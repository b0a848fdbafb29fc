package harness

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Console is a job on a terminal of its own. Its stdout is all that the terminal was sent.
type Console struct {
	*Job
	// Device is the job's end of the terminal.
	Device *os.File
	// InitialModes are the terminal's from before the job started.
	InitialModes unix.Termios

	master *os.File
	seen   int
}

// Console starts a command from [Session.Command] on a terminal of 24 rows and 80 columns.
func (s Session) Console(command *exec.Cmd) *Console {
	s.t.Helper()
	master, device, err := pty.Open()
	Check(s.t, err)
	s.t.Cleanup(func() { device.Close(); master.Close() })
	Check(s.t, s.own(device.Name()))
	c := &Console{Job: &Job{t: s.t}, Device: device, master: master}
	c.Resize(24, 80)
	c.InitialModes = c.Modes()
	command.Stdin, command.Stdout, command.Stderr = device, device, device
	command.SysProcAttr.Setctty = true
	c.Job = s.Spawn(command)
	go func() { _, _ = io.Copy(&c.stdout, master) }()
	return c
}

// Resize changes the terminal's size, as a window does.
func (c *Console) Resize(rows, columns uint16) {
	c.t.Helper()
	Check(c.t, pty.Setsize(c.master, &pty.Winsize{Rows: rows, Cols: columns}))
}

// Modes returns the terminal's present modes.
func (c *Console) Modes() unix.Termios {
	c.t.Helper()
	modes, err := unix.IoctlGetTermios(int(c.Device.Fd()), unix.TCGETS)
	Check(c.t, err)
	return *modes
}

// Type presses keys, then acts as [Console.Expect].
func (c *Console) Type(keys string, texts ...string) {
	c.t.Helper()
	_, err := c.master.WriteString(keys)
	Check(c.t, err)
	c.Expect(texts...)
}

// Expect waits for each text in turn, after whatever was last expected.
func (c *Console) Expect(texts ...string) {
	c.t.Helper()
	for _, text := range texts {
		Await(c.t, fmt.Sprintf("%q after %q", text, c.stdout.String()[:c.seen]), func() bool {
			at := strings.Index(c.stdout.String()[c.seen:], text)
			if at >= 0 {
				c.seen += at + len(text)
			}
			return at >= 0
		})
	}
}
