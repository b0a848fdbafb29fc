package client

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// Offline has [api.ToolsProgram] answer one call, with the caller's rights and environment.
func Offline(ctx context.Context, call string, request, result any) error {
	return withTools(ctx, func(link *wire.Conn) error { return link.Call(call, request, result) })
}

func withTools(ctx context.Context, use func(*wire.Conn) error) error {
	program, err := findTools()
	if err != nil {
		return err
	}
	link, far, err := wire.Pair()
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, program, api.ToolsOffline)
	command.ExtraFiles, command.Stderr = []*os.File{far}, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := errors.Join(command.Start(), far.Close()); err != nil {
		return errors.Join(err, link.Close())
	}
	err = use(link)
	_ = link.Close()
	_ = command.Wait() // the answer says all
	return err
}

// findTools looks beside this program, as in a build, and then where a package puts it.
func findTools() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	for _, dir := range []string{".", "../libexec/runeward"} {
		if program, err := exec.LookPath(filepath.Join(filepath.Dir(self), dir, api.ToolsProgram)); err == nil {
			return program, nil
		}
	}
	if program, err := exec.LookPath(api.ToolsProgram); err == nil {
		return program, nil
	}
	return "", api.Errorf(api.KindEnvironment, "this verb needs %s, which is not installed", api.ToolsProgram).
		WithFix("install Runeward's package, or put that program beside %s", self)
}

// BecomeDoor replaces this process with [api.ToolsProgram] as a door. It returns only if it cannot.
func BecomeDoor(door string, options api.DoorOptions) error {
	program, err := findTools()
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(options)
	if err = errors.Join(err, os.Setenv(api.DoorOptionsEnv, string(encoded))); err != nil {
		return err
	}
	return os.NewSyscallError("exec "+program, syscall.Exec(program, []string{program, door}, os.Environ()))
}
