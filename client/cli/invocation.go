package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/render"
	"github.com/runeward/runeward/client/signer"
	"github.com/runeward/runeward/client/terminal"
)

type invocationKey struct{}

// invocation is what one run of a verb has to work with.
type invocation struct {
	flags     *cli.Context
	arguments []string
	command   []string // the words after `--`, for a verb that takes a command
	paths     []string // likewise, for one that takes paths

	ctx            context.Context // ends when a signal aborts the verb
	signals        *signalRelay
	daemon         *client.Client
	stdout, stderr *render.Printer
	session        *terminal.Session // of the command that runs, if one does
	live           *liveView         // has stdout and stderr while an agent is followed
}

func newInvocation() *invocation {
	colour := os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	ctx, abort := context.WithCancelCause(context.Background())
	v := &invocation{
		ctx:     ctx,
		signals: &signalRelay{abort: abort},
		stdout:  render.NewPrinter(terminal.Stdout, terminal.Stdout.IsTerminal(), colour),
		stderr:  render.NewPrinter(terminal.Stderr, terminal.Stderr.IsTerminal(), colour),
	}
	v.daemon = &client.Client{
		Signer:     sync.OnceValues(signer.Required),
		OnNotice:   v.notice,
		OnProgress: func(progress api.Progress) { v.stderr.Progress(progress, time.Now()) },
	}
	return v
}

// bind takes the parsed command line and checks it against the verb.
func (v *invocation) bind(c *cli.Context, d verb) error {
	v.flags, v.arguments, v.daemon.Socket = c, c.Args().Slice(), c.String(socketFlag)
	if end := slices.Index(v.arguments, endOfOptions); end >= 0 && d.takesCommand {
		v.arguments, v.command = v.arguments[:end], v.arguments[end+1:]
	} else if end >= 0 && d.takesPaths {
		if v.arguments, v.paths = v.arguments[:end], v.arguments[end+1:]; len(v.paths) == 0 {
			// `commit -- $FILES` with FILES unset must not commit everything.
			return v.usageError("no path after `--`")
		}
	} else if end >= 0 {
		v.arguments = slices.Delete(v.arguments, end, end+1)
	}
	switch {
	case len(v.arguments) < d.least:
		return v.usageError("an argument is missing")
	case len(v.arguments) > d.most && d.takesCommand:
		return v.usageError("unexpected argument %q; a command goes after `--`", v.arguments[d.most])
	case len(v.arguments) > d.most && d.takesPaths:
		return v.usageError("unexpected argument %q; paths go after `--`", v.arguments[d.most])
	case len(v.arguments) > d.most:
		return v.usageError("unexpected argument %q", v.arguments[d.most])
	case slices.Contains(v.arguments, ""), slices.Contains(v.paths, ""):
		// `rm "$TASK"` with TASK unset must not remove the current folder's task.
		return v.usageError("an argument is empty")
	}
	return nil
}

func (v *invocation) usageError(format string, args ...any) error {
	return usageError(v.flags.Command, format, args...)
}

// argument returns the i-th argument, or "" if it was left out.
func (v *invocation) argument(i int) string {
	if i < len(v.arguments) {
		return v.arguments[i]
	}
	return ""
}

// flush writes stderr first, which clears a progress line off the screen.
func (v *invocation) flush() {
	if v.live != nil {
		return // it leaves nothing unwritten
	}
	v.stderr.Flush()
	v.stdout.Flush()
}

func (v *invocation) notice(text string) {
	if v.live != nil {
		v.live.notice("%s", text)
		return
	}
	v.stderr.Notice("%s", text)
	if v.session != nil && v.session.IsRaw() && terminal.Stderr.IsTerminal() {
		v.stderr.Verbatim([]byte("\r"))
	}
	v.stderr.Flush()
}

// show prints a call's result, as JSON if that was asked for.
func show[Result any](v *invocation, result Result, err error, asText func(Result)) error {
	if err != nil {
		return err
	}
	if v.flags.Bool(jsonFlag) {
		return v.stdout.JSON(result)
	}
	asText(result)
	return nil
}

// workingDir asks the kernel rather than $PWD, so its answer is free of symlinks.
func workingDir() (string, error) {
	cwd, err := syscall.Getwd()
	if err != nil {
		return "", api.Errorf(api.KindEnvironment, "the current directory is gone: %v", err).WithFix("change to one that exists")
	}
	return cwd, nil
}

// expandHome expands ~, which a shell leaves alone in quotes and in --flag=~/path.
func expandHome(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			return home + path[1:]
		}
	}
	return path
}

func absolute(path string) (string, error) {
	if path = expandHome(path); filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	cwd, err := workingDir()
	return filepath.Join(cwd, path), err
}

// resolveFolder returns the real path of a directory; "" is the current one.
func resolveFolder(path string) (string, error) {
	folder, err := absolute(path)
	if err != nil {
		return "", err
	}
	// The final dot makes anything but a directory an error.
	if _, err = os.Stat(folder + "/."); err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err != nil {
		return "", api.Errorf(api.KindRequest, "cannot use %s as a folder: %v", path, reason(err)).WithFix("name a directory that you can read")
	}
	return folder, nil
}

// reason strips an error of the operation and path that the message around it already gives.
func reason(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}
