// Package harness runs the real programs for tests and benchmarks.
//
// Everything happens in private mount and network namespaces, with accounts
// that exist only there. Each [Daemon] has its own socket, state, homes and
// cgroup, so any number can run side by side, and what one leaves behind is
// found by asking the kernel.
package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/runeward/runeward/internal/kerneltest"
)

const (
	// prebuiltVariable names a directory of built programs, for machines without Go.
	prebuiltVariable = "RUNEWARD_TEST_BIN"
	// scratchVariable carries the scratch directory into the namespaces.
	scratchVariable = "RUNEWARD_TEST_SCRATCH"
	// scratchParent is on a disk, which /tmp often is not.
	scratchParent = "/var/tmp"
)

var scratch string

// Main builds the programs with the given build tags, moves into the
// namespaces, calls run and exits with its result. The program is started
// twice on the way, so whatever precedes Main runs twice.
func Main(tags string, run func() int) {
	syscall.Umask(0o022)
	if scratch = os.Getenv(scratchVariable); scratch == "" {
		exitOn(prepare(tags))
	}
	kerneltest.Isolate()
	exitOn(mountAccounts())
	code := run()
	exitOn(errors.Join(unmountAccounts(), os.RemoveAll(scratch)))
	os.Exit(code)
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		_ = os.RemoveAll(scratch)
		os.Exit(1)
	}
}

// prepare runs before isolation, since a build may have to download modules.
func prepare(tags string) (err error) {
	if os.Geteuid() != 0 {
		return errors.New("this needs root; run it through make")
	}
	if scratch, err = os.MkdirTemp(scratchParent, "runeward-test-"); err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(scratch, 0o755), os.Mkdir(BinDir(), 0o755), os.Setenv(scratchVariable, scratch)); err != nil {
		return err
	}
	if prebuilt := os.Getenv(prebuiltVariable); prebuilt != "" {
		// Copied, because the made-up users may be unable to reach the originals.
		return errors.Join(
			Install("runeward", filepath.Join(prebuilt, "runeward")),
			Install("runewardd", filepath.Join(prebuilt, "runewardd")),
			Install("runeward-tools", filepath.Join(prebuilt, "runeward-tools")),
			Install("runeward-init", filepath.Join(prebuilt, "runeward-init")),
		)
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("find the source (or set %s): %w", prebuiltVariable, err)
	}
	return runTool("make", "-C", filepath.Dir(strings.TrimSpace(string(module))), "build", "BIN="+BinDir(), "TAGS="+tags)
}

// BinDir holds the programs. It is first on every [Session]'s PATH, so sandboxes see it too.
func BinDir() string { return filepath.Join(scratch, "bin") }

// Install copies a program into [BinDir].
func Install(name, source string) error {
	return runTool("install", "-m", "755", source, filepath.Join(BinDir(), name))
}

func runTool(program string, args ...string) error {
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, output)
	}
	return nil
}
