package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

// spawn starts a command in a session of its own, inside cgroup from its first instruction.
func spawn(command Command, streams *stdio, cgroup *os.File, profiles [][]byte) (pid int, err error) {
	index := slices.IndexFunc(command.Dirs, canEnter)
	if index < 0 && len(command.Dirs) == 1 {
		return 0, api.Errorf(api.KindRequest, "the working directory %q cannot be entered", command.Dirs[0]).WithFix("make it first")
	} else if index < 0 {
		return 0, api.Errorf(api.KindEnvironment, "no working directory can be entered")
	}
	dir := command.Dirs[index]
	attributes := &syscall.ProcAttr{
		Dir: dir,
		Env: append(command.Env, "PWD="+dir),
		Sys: &syscall.SysProcAttr{Setsid: true, UseCgroupFD: true, CgroupFD: int(cgroup.Fd())},
	}
	for i, stream := range streams.near {
		attributes.Files = append(attributes.Files, stream.Fd())
		if command.Stdio.Streams[i] == api.Terminal {
			attributes.Sys.Setctty, attributes.Sys.Ctty = true, i
		}
	}
	unix.Umask(int(command.Umask))
	if command.LargestFile > 0 {
		settle, err := capFiles(command.LargestFile)
		if err != nil {
			return 0, fmt.Errorf("cap the size of files: %w", err)
		}
		defer func() { settle(pid) }()
	}

	program, err := findProgram(command.Argv[0], dir, command.Env)
	if err == nil {
		pid, err = forkExec(program, command.Argv, attributes, profiles)
	}
	if errors.Is(err, unix.ENOEXEC) { // a script with no #! line, as execvp runs it
		pid, err = forkExec("/bin/sh", viaShell(program, command.Argv), attributes, profiles)
	}
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ENOMEM) {
		return 0, api.Errorf(api.KindCapacity, "the task is at its limit of processes or memory")
	}
	if err != nil {
		return 0, api.Errorf(api.KindNoProgram, "could not run %s: %v", command.Argv[0], err).
			WithFix("check its name and that it is executable; one outside the system, your PATH and the folder needs --reveal")
	}
	return pid, nil
}

func canEnter(dir string) bool { return unix.Access(dir+"/.", unix.X_OK) == nil }

func viaShell(script string, argv []string) []string {
	return append([]string{"sh", script}, argv[1:]...)
}

// capFiles lowers init's own soft limit for the next child to inherit, since
// a hard one could not be raised again. Settle restores it, and makes the child's hard.
func capFiles(bytes uint64) (settle func(pid int), err error) {
	var own unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &own); err != nil {
		return nil, err
	}
	bytes = min(bytes, own.Cur)
	return func(pid int) {
		_ = unix.Setrlimit(unix.RLIMIT_FSIZE, &own)
		if pid > 0 {
			_ = unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: bytes}, nil) // it may have ended
		}
	}, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: own.Max})
}

// findProgram searches the command's PATH, not init's own.
func findProgram(name, dir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	search := "/usr/local/bin:/usr/bin:/bin"
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	failure := errors.New("not found on the PATH inside the sandbox")
	for _, entry := range filepath.SplitList(search) {
		if !filepath.IsAbs(entry) {
			entry = filepath.Join(dir, entry)
		}
		candidate := filepath.Join(entry, name)
		if info, err := os.Stat(candidate); err != nil || info.IsDir() {
			continue
		}
		if failure = unix.Access(candidate, unix.X_OK); failure == nil {
			return candidate, nil
		}
	}
	return "", failure
}
