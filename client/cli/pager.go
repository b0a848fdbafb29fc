package cli

import (
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/render"
	"github.com/runeward/runeward/client/terminal"
)

const noPagerFlag = "no-pager"

// notExecutable is the shell's status for a program that it found and cannot run.
const notExecutable = 126

// pager returns the shell command that pages stdout, or "" if nothing should.
func (v *invocation) pager() string {
	if v.flags.Bool(noPagerFlag) || !terminal.Stdout.IsTerminal() || !terminal.Stdout.InForeground() {
		return ""
	}
	if pager, chosen := os.LookupEnv("PAGER"); chosen {
		return strings.TrimSpace(pager)
	}
	if _, err := exec.LookPath("less"); err != nil || os.Getenv("TERM") == "dumb" {
		return ""
	}
	return "less -FRX"
}

// page sends what write prints to stdout, through the user's pager if that is a terminal.
func (v *invocation) page(write func(*render.Printer) error) error {
	v.flush()
	command := v.pager()
	if command == "" {
		defer v.stdout.Flush()
		return write(v.stdout)
	}
	pager := exec.Command("/bin/sh", "-c", pagerScript(command))
	// We may stand in a copy, where a relative PATH entry or a settings file would be the sandbox's.
	pager.Dir, pager.Stdout, pager.Stderr = "/", os.Stdout, os.Stderr
	if _, set := os.LookupEnv("LESS"); !set {
		pager.Env = append(pager.Environ(), "LESS=FRX") // or PAGER=less would spell out the colours
	}
	input, err := pager.StdinPipe()
	if err != nil {
		return err
	}
	v.signals.catch() // Ctrl-C is the pager's, which must not be left behind on the terminal
	defer v.signals.target.Store(nil)
	if err := v.startChild(pager, false); err != nil {
		return pagerFailed(command)
	}
	out := v.stdout.Through(input)
	err = write(out)
	out.Flush() // a failed write means that the reader has seen enough
	input.Close()
	_ = pager.Wait() // pagers differ in the status that they quit with

	if status := pager.ProcessState.ExitCode(); status == notRunnable || status == notExecutable {
		return pagerFailed(command)
	}
	if last := syscall.Signal(v.signals.last.Load()); last == syscall.SIGTERM || last == syscall.SIGHUP {
		return signalStatus(last)
	}
	return err
}

// pagerScript keeps a shell from dying of a Ctrl-C that its pager survives. Where
// it can, it takes the shell out of the way, so that our signals reach the pager too.
func pagerScript(command string) string {
	if strings.ContainsAny(command, "|&;()=\n") {
		return "trap : INT QUIT; " + command
	}
	return "exec " + command
}

func pagerFailed(command string) error {
	return api.Errorf(api.KindEnvironment, "could not run the pager `%s`", command).WithFix("correct PAGER, or pass --%s", noPagerFlag)
}
