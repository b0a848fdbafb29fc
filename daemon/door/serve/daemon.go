package serve

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
)

const (
	daemonProgram = "runewardd"
	startPoll     = 20 * time.Millisecond
)

// withDaemon runs a door beside a daemon. If there is none, root starts one that ends with the door.
func withDaemon(ctx context.Context, socket string, door func(context.Context) error) error {
	daemon := &client.Client{Socket: socket}
	err := daemon.Reachable()
	if err == nil {
		return door(ctx)
	} else if os.Geteuid() != 0 {
		return err
	}
	program, err := findDaemon()
	if err != nil {
		return err
	}
	child := exec.Command(program, "--socket", socket)
	child.Env, child.Stdout, child.Stderr = withoutCredentials(os.Environ()), os.Stderr, os.Stderr
	// In a group of its own, so that Ctrl-C stops the door first.
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	if err := child.Start(); err != nil {
		return err
	}
	running, ended := context.WithCancel(ctx)
	exited := make(chan error, 1)
	go func() {
		defer ended()
		exited <- child.Wait()
	}()
	for running.Err() == nil && daemon.Reachable() != nil {
		time.Sleep(startPoll)
	}
	if running.Err() == nil {
		err = door(running)
	}
	_ = child.Process.Signal(syscall.SIGTERM)
	if failure := <-exited; failure != nil {
		err = errors.Join(err, api.Errorf(api.KindEnvironment, "the daemon has ended: %v", failure).WithFix("its own messages above say why"))
	}
	return err
}

// findDaemon looks beside this program, as in a build, and then where a package puts it.
func findDaemon() (string, error) {
	self, _ := os.Executable()
	beside, _ := exec.LookPath(filepath.Join(filepath.Dir(self), daemonProgram))
	installed, _ := exec.LookPath(daemonProgram)
	if program := cmp.Or(beside, installed); program != "" {
		return program, nil
	}
	return "", api.Errorf(api.KindEnvironment, "no daemon runs, and %s is not installed", daemonProgram).WithFix("install Runeward's package")
}
