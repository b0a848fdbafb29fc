package harness

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Job is a running program. It is killed when the test ends.
type Job struct {
	*exec.Cmd
	t              T
	stdout, stderr buffer
	exited         chan struct{}
}

// Spawn starts a command from [Session.Command], and collects each output stream that is not yet set.
func (s Session) Spawn(command *exec.Cmd) *Job {
	s.t.Helper()
	job := &Job{Cmd: command, t: s.t, exited: make(chan struct{})}
	if command.Stdout == nil {
		command.Stdout = &job.stdout
	}
	if command.Stderr == nil {
		command.Stderr = &job.stderr
	}
	command.WaitDelay = 5 * time.Second // for a child that keeps a stream open
	Check(s.t, command.Start())
	go func() {
		_ = command.Wait()
		close(job.exited)
	}()
	s.t.Cleanup(func() { _ = command.Process.Kill() })
	return job
}

// AwaitOutput waits until the job has printed text on either stream.
func (j *Job) AwaitOutput(text string) {
	j.t.Helper()
	Await(j.t, fmt.Sprintf("%q from %q", text, j.Args), func() bool {
		done := j.Done()
		found := strings.Contains(j.stdout.String(), text) || strings.Contains(j.stderr.String(), text)
		if done && !found {
			j.t.Fatalf("no %q from %v", text, j.Wait())
		}
		return found
	})
}

// Done reports whether the job has ended.
func (j *Job) Done() bool {
	select {
	case <-j.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the job's end.
func (j *Job) Wait() Result {
	j.t.Helper()
	select {
	case <-j.exited:
	case <-time.After(patience):
		j.t.Fatalf("%q did not end\nstdout: %s\nstderr: %s", j.Args, &j.stdout, &j.stderr)
	}
	result := Result{Args: j.Args, Stdout: j.stdout.String(), Stderr: j.stderr.String(), Code: j.ProcessState.ExitCode(), t: j.t}
	if status := j.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		result.Code = 128 + int(status.Signal())
	}
	return result
}

// Result is how a program ended.
type Result struct {
	Args           []string
	Stdout, Stderr string
	Code           int // 128+N after signal N, as in a shell

	t T
}

func (r Result) String() string {
	return fmt.Sprintf("%q\nexit code: %d\nstdout: %s\nstderr: %s", r.Args, r.Code, r.Stdout, r.Stderr)
}

// WantCode ends the test unless the exit code is the given one.
func (r Result) WantCode(code int) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("want exit code %d from %v", code, r)
	}
	return r
}

// WantStdout ends the test unless stdout contains each text.
func (r Result) WantStdout(texts ...string) Result {
	r.t.Helper()
	return r.want("stdout", r.Stdout, texts)
}

// WantStderr ends the test unless stderr contains each text.
func (r Result) WantStderr(texts ...string) Result {
	r.t.Helper()
	return r.want("stderr", r.Stderr, texts)
}

func (r Result) want(name, stream string, texts []string) Result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(stream, text) {
			r.t.Fatalf("want %q on the %s of %v", text, name, r)
		}
	}
	return r
}

// WantNo ends the test if either stream contains any of the texts.
func (r Result) WantNo(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Stdout, text) || strings.Contains(r.Stderr, text) {
			r.t.Fatalf("want no %q from %v", text, r)
		}
	}
	return r
}

type buffer struct {
	mu    sync.Mutex
	bytes bytes.Buffer
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bytes.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bytes.String()
}
