// Package guest tests the installed package on Debian 12, booted in QEMU.
//
// Each test boots a throwaway overlay of one cached disk. A guest has no
// network device: the tests reach its [Shell] over a virtio serial port. They
// need the build tag guest and what `make test-guest` prepares.
package guest

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
	"time"
)

// Shell runs scripts in the guest, as a net/rpc service.
type Shell struct{}

// Script is a bash script, which stops at its first failure.
type Script struct {
	User    string // runs it in that user's home, with the groups that a new login would give
	Text    string
	Timeout time.Duration
}

// Result is how a script ended.
type Result struct {
	Output string // stdout and stderr
	Code   int    // -1 if it ran out of time
}

// Run waits for a script to end.
func (Shell) Run(script Script, result *Result) error {
	ctx, cancel := context.WithTimeout(context.Background(), script.Timeout)
	defer cancel()
	command := exec.CommandContext(ctx, "setpriv", "--reuid", script.User, "--regid", script.User,
		"--init-groups", "--reset-env", "bash", "-eo", "pipefail", "-c", "cd\n"+script.Text)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	output, err := command.CombinedOutput()
	*result = Result{Output: string(output), Code: command.ProcessState.ExitCode()}
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil
	}
	return err
}
