package integration

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/integration/harness"
)

// execute runs a command in the current directory's task, whatever its exit code.
func execute(s *harness.Session, command []string, options ...string) harness.Result {
	return s.Run(slices.Concat([]string{"exec"}, options, []string{"--"}, command)...)
}

// directly is the control for [execute]: the same command with no Runeward.
func directly(s *harness.Session, command []string) harness.Result {
	return s.Spawn(s.Command(command[0], command[1:]...)).Wait()
}

// shellScript is a command that runs text with `sh -e`.
func shellScript(text string, args ...string) []string {
	return append([]string{"sh", "-ec", text, "sh"}, args...)
}

// startSleeper returns once a command that does nothing runs in the task.
func startSleeper(s *harness.Session, options ...string) *harness.Job {
	job := s.Start(slices.Concat([]string{"exec"}, options, []string{"--"}, shellScript("echo ready; exec sleep 600"))...)
	job.AwaitOutput("ready")
	return job
}

// wantFailure is for a command that must start and then fail by itself.
func wantFailure(t *testing.T, result harness.Result) harness.Result {
	t.Helper()
	if result.Code == 0 || result.Code == 127 {
		t.Fatalf("want a failure from %v", result)
	}
	return result.WantNo("refused (", "hint: ")
}

// sandboxed lists the daemon's processes that are in a sandbox, init included.
func sandboxed(t *testing.T, d *harness.Daemon) []harness.Process {
	t.Helper()
	own, err := os.Readlink("/proc/self/ns/pid")
	harness.Check(t, err)
	return slices.DeleteFunc(d.Processes(), func(p harness.Process) bool {
		namespace, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", p.PID))
		return err != nil || namespace == own
	})
}

// wantEvent waits until the verified record of the current directory's task has
// an event with the given tool, verdict and metadata, in which keys alternate with values.
// It returns the record's text.
func wantEvent(t *testing.T, s *harness.Session, tool, verdict string, meta ...string) (record string) {
	t.Helper()
	fits := func(event evidence.Event) bool {
		for pair := range slices.Chunk(meta, 2) {
			if event.Meta[pair[0]] != pair[1] {
				return false
			}
		}
		return event.Tool == tool && event.Verdict == verdict
	}
	harness.Await(t, fmt.Sprintf("the event %s %s %q", tool, verdict, meta), func() bool {
		record = s.Must("chronicle", "export").Stdout
		bundle, err := evidence.Verify([]byte(record), nil)
		harness.Check(t, err)
		return slices.ContainsFunc(bundle.Events, fits)
	})
	return record
}
