//go:build guest

package guest

import (
	"fmt"
	"net/rpc"
	"strings"
	"testing"
	"time"
)

// patience bounds a script, on an emulated processor that may be shared.
const patience = 3 * time.Minute

// login runs one test's scripts as one of the guest's users.
type login struct {
	t        *testing.T
	machine  *machine
	user     string
	dir      string // from the user's home
	patience time.Duration
}

func (m *machine) as(t *testing.T, user string) login {
	return login{t: t, machine: m, user: user, dir: ".", patience: patience}
}

// in moves to a folder of the user's home, which it makes if need be.
func (l login) in(dir string) login {
	l.dir = dir
	return l
}

// job is a script that has been started.
type job struct {
	login
	text string
	call *rpc.Call
}

func (l login) start(text string) job {
	script := Script{User: l.user, Text: fmt.Sprintf("mkdir -p %s; cd %[1]s\n%s", l.dir, text), Timeout: l.patience}
	return job{l, text, l.machine.shell.Go("Shell.Run", script, new(Result), nil)}
}

func (j job) wait() Result {
	j.t.Helper()
	select {
	case <-j.call.Done:
	case <-time.After(j.patience + time.Minute):
		j.t.Fatalf("the guest hangs in: %s\n%s", j.text, j.machine.console())
	}
	must(j.t, j.call.Error)
	return *j.call.Reply.(*Result)
}

// ends expects an exit code, and output that has each of the texts. It returns the output, trimmed.
func (j job) ends(code int, texts ...string) string {
	j.t.Helper()
	result := j.wait()
	if result.Code != code {
		j.t.Fatalf("%s$ %s\nexit code %d, want %d\n%s", j.user, j.text, result.Code, code, result.Output)
	}
	for _, text := range texts {
		if !strings.Contains(result.Output, text) {
			j.t.Fatalf("%s$ %s\nthe output lacks %q\n%s", j.user, j.text, text, result.Output)
		}
	}
	return strings.TrimSpace(result.Output)
}

func (l login) run(script string, texts ...string) string {
	l.t.Helper()
	return l.start(script).ends(0, texts...)
}

func (l login) fails(script string, code int, texts ...string) string {
	l.t.Helper()
	return l.start(script).ends(code, texts...)
}

func (l login) prints(script, want string) {
	l.t.Helper()
	if got := l.run(script); got != want {
		l.t.Fatalf("%s$ %s\ngot:\n%s\nwant:\n%s", l.user, script, got, want)
	}
}

func (l login) await(condition string) {
	l.t.Helper()
	l.run("until " + condition + "; do sleep 0.2; done")
}

// attach starts a command that never ends in the folder's task, and waits until it runs.
func (l login) attach() job {
	l.t.Helper()
	attached := l.start("runeward exec -- sleep infinity")
	l.await(`pgrep -u "$USER" -xf 'sleep infinity'`)
	return attached
}
