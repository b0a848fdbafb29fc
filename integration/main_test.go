// Package integration tests the real client against the real daemon.
package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

// programs are commands that tests run, in a sandbox or outside. Each is this
// binary under another name, on every session's PATH. Files add theirs in init.
var programs = map[string]func(args []string) error{}

func TestMain(m *testing.M) {
	if program, ok := programs[filepath.Base(os.Args[0])]; ok {
		os.Exit(exitCode(program(os.Args[1:])))
	}
	harness.Main("failpoints", func() int {
		if err := installPrograms(); err != nil {
			return exitCode(err)
		}
		return m.Run()
	})
}

func installPrograms() error {
	const name = "integration.test"
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := harness.Install(name, self); err != nil {
		return err
	}
	for program := range programs {
		if err := os.Symlink(name, filepath.Join(harness.BinDir(), program)); err != nil {
			return err
		}
	}
	return nil
}

func exitCode(err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// asUserAndRoot runs a test twice in parallel, each time on a daemon of its
// own. The session is in an empty folder in the caller's home.
func asUserAndRoot(t *testing.T, test func(t *testing.T, d *harness.Daemon, s *harness.Session)) {
	t.Parallel()
	for _, user := range []harness.User{harness.Member, harness.Root} {
		t.Run(user.Name, func(t *testing.T) {
			t.Parallel()
			d := harness.Start(t, harness.Options{})
			test(t, d, d.As(user).In("project"))
		})
	}
}
