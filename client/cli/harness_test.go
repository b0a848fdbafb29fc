package cli

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// patience bounds every wait, so that a hang fails its test.
const patience = 20 * time.Second

// Under the name runeward, the test binary is the client.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "runeward" {
		os.Exit(Main(os.Args))
	}
	os.Exit(m.Run())
}

var someTask = api.Task{ID: "0a1b2c3d", Path: "/copies/0a1b2c3d"}

// world is a project folder and a mock daemon that records what it is asked.
type world struct {
	*testing.T
	dir, bin, socket string
	serving          sync.WaitGroup

	mu       sync.Mutex
	handlers map[string]wire.Handler
	requests []*wire.Message
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := &world{T: t, handlers: map[string]wire.Handler{}}
	root, err := os.MkdirTemp("", "cli") // short enough for a socket's path
	w.must(err)
	t.Cleanup(func() { os.RemoveAll(root) })
	w.bin, err = filepath.EvalSymlinks(root)
	w.must(err)
	w.dir, w.socket = w.bin+"/project", w.bin+"/daemon.sock"
	self, err := os.Executable()
	w.must(err)
	w.must(os.Symlink(self, w.bin+"/runeward"))
	w.must(os.Mkdir(w.dir, 0o755))
	w.listen(w.socket, w.answer)
	w.handle(api.VerbExec, wire.Handle(w.execOnHost))
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) listen(socket string, serve func(*wire.Conn)) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	w.must(err)
	accepting := make(chan struct{})
	w.Cleanup(func() { listener.Close(); <-accepting; w.serving.Wait() })
	go func() {
		defer close(accepting)
		for {
			accepted, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			file, _ := accepted.File()
			accepted.Close()
			if conn, err := wire.FromFile(file); err == nil {
				w.serving.Go(func() { serve(conn); conn.Close() })
			}
		}
	}()
}

func (w *world) answer(conn *wire.Conn) {
	request, err := conn.Receive()
	if err != nil {
		return
	}
	if len(request.Files) > 0 {
		w.Error("the client sent descriptors to the daemon")
	}
	w.mu.Lock()
	w.requests = append(w.requests, request)
	handler := w.handlers[request.Kind]
	w.mu.Unlock()
	if handler == nil {
		_ = conn.Reply(nil, api.Errorf(api.KindInternal, "unexpected verb %s", request.Kind))
		return
	}
	result, _, err := handler(conn, request)
	_ = conn.Reply(result, err)
}

func (w *world) handle(verb string, handler wire.Handler) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handlers[verb] = handler
}

// reply answers a verb with a fixed result or error.
func (w *world) reply(verb string, answer any) {
	w.handle(verb, func(*wire.Conn, *wire.Message) (any, []*os.File, error) {
		err, _ := answer.(error)
		return answer, nil, err
	})
}

// asked returns the requests of one verb so far.
func asked[Request any](w *world, verb string) []Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	var requests []Request
	for _, message := range w.requests {
		if message.Kind == verb {
			var request Request
			w.must(message.Decode(&request))
			requests = append(requests, request)
		}
	}
	return requests
}

// shell prepares a bash script that finds the client on its PATH.
func (w *world) shell(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	w.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "bash", "-c", script)
	cmd.Dir, cmd.WaitDelay = w.dir, time.Second
	cmd.Env = []string{
		"PATH=" + w.bin + ":" + os.Getenv("PATH"), "HOME=" + w.bin, "TMPDIR=" + w.bin, "RUNEWARD_SOCKET=" + w.socket,
		"TZ=UTC", "TERM=xterm", "NO_COLOR=1", "SHELL=/bin/bash", "HISTFILE=", "GORACE=atexit_sleep_ms=0",
	}
	return cmd
}

// expect runs a script and matches the whole of its stdout and stderr against patterns.
func (w *world) expect(script string, status int, stdout, stderr string) {
	w.Helper()
	var out, errs strings.Builder
	cmd := w.shell(script)
	cmd.Stdout, cmd.Stderr = &out, &errs
	_ = cmd.Run() // the status says it all
	matches := func(pattern, text string) bool { return regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(text) }
	if cmd.ProcessState.ExitCode() != status || !matches(stdout, out.String()) || !matches(stderr, errs.String()) {
		w.Errorf("%s\n%v, want %d\nstdout %q, want %q\nstderr %q, want %q", script, cmd.ProcessState, status, &out, stdout, &errs, stderr)
	}
}

const anything = `(?s:.*)`

func (w *world) eventually(what func() string, holds func() bool) {
	w.Helper()
	tick := time.NewTicker(2 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(patience); !holds(); <-tick.C {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting for %s", what())
		}
	}
}
