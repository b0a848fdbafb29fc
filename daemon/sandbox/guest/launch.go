package guest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Launcher is where a sandbox with seccomp profiles shows init's program. Run
// from there, it adds the profiles and becomes the command. Init itself could
// not work under them: Docker's default refuses the call that starts a command in its cgroup.
const Launcher = "/dev/.runeward-launch"

// forkExec starts a program, through the launcher if there are profiles.
func forkExec(program string, argv []string, attributes *syscall.ProcAttr, profiles [][]byte) (int, error) {
	if len(profiles) == 0 {
		return syscall.ForkExec(program, argv, attributes)
	}
	// Once the launcher runs, a program that is not there could no longer be told from one that failed.
	absolute := program
	if !filepath.IsAbs(program) {
		absolute = attributes.Dir + "/" + program
	}
	if err := unix.Access(absolute, unix.X_OK); err != nil {
		return 0, err
	}
	encoded := make([]string, len(profiles))
	for i, profile := range profiles {
		encoded[i] = base64.StdEncoding.EncodeToString(profile)
	}
	return syscall.ForkExec(Launcher, slices.Concat([]string{Launcher, strings.Join(encoded, ","), program}, argv), attributes)
}

// Launch takes the arguments that follow [Launcher], and returns only if it fails.
// It must run on the main thread.
func Launch(args []string) error {
	if len(args) < 3 {
		return errors.New("only init starts the launcher")
	}
	program, argv, env := args[1], args[2:], os.Environ()
	for encoded := range strings.SplitSeq(args[0], ",") {
		profile, err := base64.StdEncoding.DecodeString(encoded)
		if err == nil {
			err = installFilter(profile, 0) // the runtime's other threads end with the exec
		}
		if err != nil {
			return fmt.Errorf("apply host.seccomp: %w", err)
		}
	}
	err := syscall.Exec(program, argv, env)
	if errors.Is(err, unix.ENOEXEC) {
		err = syscall.Exec("/bin/sh", viaShell(program, argv), env)
	}
	return fmt.Errorf("could not run %q under host.seccomp: %w", argv[0], err)
}
