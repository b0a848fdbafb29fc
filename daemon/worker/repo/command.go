package repo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/internal/osthread"
)

const (
	maxOutput    = 256 << 20
	maxComplaint = 64 << 10
	maxMemory    = 4 << 30
)

var gitEnvironment = []string{
	"LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1",
	"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_LITERAL_PATHSPECS=1", "GIT_REF_PARANOIA=1", "GIT_OPTIONAL_LOCKS=0",
	"GIT_COMMITTER_NAME=Runeward", "GIT_COMMITTER_EMAIL=runeward@localhost",
}

// findGit falls back on the usual places, since a worker has no PATH.
func findGit() (string, error) {
	for _, name := range []string{"git", "/usr/local/bin/git", "/usr/bin/git", "/bin/git", "/run/current-system/sw/bin/git"} {
		if found, err := exec.LookPath(name); err == nil {
			return filepath.EvalSymlinks(found)
		}
	}
	return "", errors.New("git is not installed on this host")
}

// gitError is git's own verdict, as opposed to a failure to run it.
type gitError struct {
	status    int
	complaint string
}

func (e *gitError) Error() string { return e.complaint }

// exitedWith reports whether git ended with that status.
func exitedWith(err error, status int) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && failure.status == status
}

// command is one run of git.
type command struct {
	args, env []string
	input     io.Reader
	output    io.Writer
	complaint capped // what it wrote to stderr
}

// run starts git on a confined thread, with which it dies.
func (g gitDir) run(c *command) error {
	program, err := findGit()
	if err != nil {
		return err
	}
	access := map[string]uint64{g.shop.path: mayWrite}
	if prefix := filepath.Dir(filepath.Dir(program)); prefix != "/" {
		access[prefix] = mayRun
	}
	var alternates []string
	for _, store := range g.stores {
		access[store] |= mayRead
		alternates = append(alternates, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(store)+`"`)
	}

	ctx, cancel := context.WithDeadline(context.Background(), g.shop.deadline)
	defer cancel()
	process := exec.CommandContext(ctx, program, c.args...)
	process.Dir = g.shop.workTree()
	process.Env = slices.Concat(gitEnvironment, []string{
		"GIT_DIR=" + filepath.Join(g.path, seenDir, g.Own), "GIT_WORK_TREE=" + process.Dir,
		"GIT_OBJECT_DIRECTORY=" + g.shop.noObjects(), "GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strings.Join(alternates, ":"),
	}, c.env)
	c.complaint.limit = maxComplaint
	process.Stdin, process.Stdout, process.Stderr = c.input, c.output, &c.complaint
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setsid: true}
	process.Cancel = func() error { return unix.Kill(-process.Process.Pid, unix.SIGKILL) }

	err = osthread.Once(func() error {
		if err := confineThread(access); err != nil {
			return err
		}
		if err := process.Start(); err != nil {
			return err
		}
		// This fails only if git has ended, or has a lower limit already.
		_ = unix.Prlimit(process.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: maxMemory, Max: maxMemory}, nil)
		return process.Wait()
	})
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("git %s takes too long", c.args[0])
	case exited:
		complaint := strings.ReplaceAll(firstComplaint(c.complaint.data.String()), filepath.Join(g.path, seenDir)+"/", "")
		return &gitError{exit.ExitCode(), cmp.Or(strings.ReplaceAll(complaint, g.shop.path+"/", ""), "git "+c.args[0]+": "+exit.Error())}
	}
	return err
}

func firstComplaint(stderr string) string {
	line, _, _ := strings.Cut(stderr, "\n")
	for _, prefix := range []string{"fatal: ", "error: ", "warning: "} {
		line = strings.TrimPrefix(line, prefix)
	}
	return line[:min(len(line), 300)]
}

// capture runs a command and returns its output.
func (g gitDir) capture(c *command) (string, error) {
	output := &capped{limit: maxOutput}
	c.output = output
	err := g.run(c)
	if output.full {
		return "", fmt.Errorf("git %s reports more than %d MiB", c.args[0], maxOutput>>20)
	}
	return output.data.String(), err
}

// git runs a command on the given input and returns its output.
func (g gitDir) git(input string, args ...string) (string, error) {
	return g.capture(&command{args: args, input: strings.NewReader(input)})
}

// capped is a buffer that refuses to grow past a limit.
type capped struct {
	data  bytes.Buffer
	limit int
	full  bool
}

func (c *capped) Write(data []byte) (int, error) {
	if c.full = c.full || c.data.Len()+len(data) > c.limit; c.full {
		return 0, io.ErrShortWrite
	}
	return c.data.Write(data)
}

// records splits text in which each record ends with the terminator.
func records(text, terminator string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, terminator), terminator)
}

// terminated is the inverse of [records].
func terminated(list []string, terminator string) string {
	if len(list) == 0 {
		return ""
	}
	return strings.Join(list, terminator) + terminator
}
