package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

func parseTimeline(t *testing.T, lines string) (events []api.LogEvent) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var event api.LogEvent
		harness.Check(t, json.Unmarshal([]byte(line), &event))
		events = append(events, event)
	}
	return events
}

// backfill adds events to a task's Chronicle while the daemon is stopped.
func backfill(t *testing.T, d *harness.Daemon, task string, count int, entry func(i int) chronicle.Entry) {
	t.Helper()
	d.Stop()
	db, err := bbolt.Open(filepath.Join(d.StateDir, "state.db"), 0o600, nil)
	harness.Check(t, err)
	record, err := chronicle.Open(db, d.StateDir)
	harness.Check(t, err)
	harness.Check(t, db.Update(func(tx *bbolt.Tx) error {
		for i := range count {
			next := entry(i)
			next.Owner, next.Task = harness.Member.UID, task
			harness.Check(t, record.RecordIn(tx, next))
		}
		return nil
	}))
	harness.Check(t, record.Close())
	harness.Check(t, db.Close())
	d.Restart()
}

func TestLogTellsATasksStoryInOrder(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		ok, no, port := world.Host(t, "ok"), world.Host(t, "no"), unusedPort()
		allowHost(s, ok, "80")
		execute(s, curl(ok.URL())).WantCode(0)
		wantFailure(t, execute(s, curl(no.URL())))
		s.Run("exec", "--", "sh", "-c", "echo work >file; exit 7").WantCode(7)
		s.Must("commit")
		publish(t, s, port)
		s.Must("stop")

		whole := s.Must("log")
		rest := whole.Stdout
		for _, want := range []string{
			"task        sandbox create", "command     $ curl", "connection  " + ok.Name + ":80 · allowed (remembered-", "command     exit 0 after",
			"connection  " + no.Name + ":80 · refused", "$ sh -c 'echo work >file; exit 7'", "exit 7 after", "commit      committed · changes 1",
			"port        publish " + port + " at 127.0.0.1:" + port, "close " + port,
		} {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				t.Fatalf("want %q next in %v", want, whole)
			}
		}
		for line := range strings.Lines(whole.Stdout) {
			if !regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}  [a-z]+ +\S`).MatchString(line) {
				t.Errorf("malformed line %q", line)
			}
		}
		s.Must("log", "--kind", "refusal", "--kind", "port").WantStdout(no.Name, "publish").WantNo(ok.Name, "$ ")
		s.Must("log", "--kind", "connection", "-n", "1").WantStdout(no.Name).WantNo(ok.Name)
		s.Run("log", "--kind", "gossip").WantCode(1).WantStderr("gossip", "connection")
		s.Run("log", "-n", "-1").WantCode(1).WantStderr("--tail takes a number")

		var perimeter api.Perimeter
		s.JSON(&perimeter, "citadel", "perimeter")
		if got := perimeter.Decisions; len(got) != 2 || got[0].Host != ok.Name || !got[0].Allow || got[1].Host != no.Name || got[1].Allow || got[1].Reason == "" {
			t.Errorf("the decisions are %+v", got)
		}
		table := s.Must("citadel", "perimeter")
		if !regexp.MustCompile(`^TIME +VERDICT +TARGET +TOOL +REASON\n.* allow +` + ok.Name + `:80 .*\n.* deny +` + no.Name + `:80 .*\n$`).MatchString(table.Stdout) {
			t.Errorf("unexpected table from %v", table)
		}
	})
}

func TestTimelineIsForTheOwnerAndAuditors(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, harness.Options{})
	s := d.As(harness.Member).In("project")
	task := s.NewTask()
	s.Must("rm")
	for _, verb := range [][]string{{"log", task}, {"log", task, "--follow"}, {"citadel", "perimeter", task}} {
		own := s.Must(verb...).Stdout
		d.As(harness.Admin).Must(verb...).WantStdout(own)
		d.As(harness.Other).Run(verb...).WantCode(1).WantStderr("no task " + task).WantNo(own)
	}
}

func TestTimelineKeepsHostileTextAsText(t *testing.T) {
	t.Parallel()
	const hostile = "a\x1b[2J\n\r\t\x00\u202e\xff%s\"z"
	d := harness.Start(t, harness.Options{})
	s := d.As(harness.Member).In("project")
	tools := []string{"shell", "exec", "egress", "refusal", "approval", "secret", "port", "workspace", hostile}
	backfill(t, d, s.NewTask(), len(tools), func(i int) chronicle.Entry {
		meta := map[string]string{}
		for _, key := range []string{"method", "path", "tool", "reason", "rule", "program", "name", "other\x1b"} {
			meta[key] = hostile
		}
		return chronicle.Entry{Tool: tools[i], Action: hostile, Args: []string{hostile}, Verdict: hostile, Meta: meta}
	})
	for verb, lines := range map[string]int{"log": 1 + len(tools), "log --json": 1 + len(tools), "citadel perimeter": 2} {
		result := s.Must(strings.Fields(verb)...).WantNo("\x1b", "\r", "\t", "\x00", "\u202e", "\xff", "%!")
		if strings.Count(result.Stdout, "\n") != lines {
			t.Errorf("want %d lines from %v", lines, result)
		}
	}
	last := parseTimeline(t, s.Must("log", "--json", "-n", "1").Stdout)[0]
	if want := strings.ReplaceAll(hostile, "\xff", `\xff`); last.Action != want || last.Meta["reason"] != want {
		t.Errorf("the JSON gives %+v", last)
	}
}

func TestLongTimelineIsFollowedWholePastAStalledReader(t *testing.T) {
	t.Parallel()
	const past = 6000 // more than a pipe and a socket hold
	d := harness.Start(t, harness.Options{})
	s := d.As(harness.Member).In("project")
	task := s.NewTask()
	backfill(t, d, task, past, func(i int) chronicle.Entry {
		return chronicle.Entry{Tool: "egress", Action: fmt.Sprintf("192.0.2.1:%d", i+1), Verdict: "deny", Meta: map[string]string{"reason": strings.Repeat("no ", 50)}}
	})
	var perimeter api.Perimeter
	s.JSON(&perimeter, "citadel", "perimeter")
	if got := perimeter.Decisions; len(got) != 128 || got[0].Port != past-127 || got[127].Port != past || got[0].IP != "192.0.2.1" {
		t.Errorf("%d decisions, from %+v", len(got), got[:min(len(got), 1)])
	}
	if tail := parseTimeline(t, s.Must("log", "--json", "--tail", "300").Stdout); len(tail) != 300 || tail[0].Action != fmt.Sprint("192.0.2.1:", past-299) {
		t.Errorf("the tail has %d events", len(tail))
	}
	s.Outside("runeward log | head -1").WantStdout("sandbox create").WantNo("runeward:")

	stall := func() (*harness.Job, *os.File) {
		output, input, err := os.Pipe()
		harness.Check(t, err)
		t.Cleanup(func() { output.Close() })
		defer input.Close()
		command := s.Command("runeward", "log", task, "--follow", "--json")
		command.Stdout = input
		job := s.Spawn(command)
		_, err = output.Read(make([]byte, 1))
		harness.Check(t, err)
		return job, output
	}
	stall()
	d.Restart()

	stalled, output := stall()
	live := s.Start("log", "--follow", "--tail", "1")
	live.AwaitOutput(fmt.Sprint(":", past))
	s.Run("exec", "--", "sh", "-c", "exit 9").WantCode(9)
	live.AwaitOutput("exit 9 after") // a witness, which no later record carries along
	publish(t, s, unusedPort())
	s.Must("rm")
	live.Wait().WantCode(0).WantStdout("sandbox kill", "close ").WantNo("sandbox create")

	lines, err := io.ReadAll(output)
	harness.Check(t, err)
	stalled.Wait().WantCode(0)
	bundle, err := evidence.Verify([]byte(s.Must("chronicle", "export", task).Stdout), nil)
	harness.Check(t, err)
	followed := parseTimeline(t, "{"+string(lines))
	if !slices.EqualFunc(followed, bundle.Events, func(got api.LogEvent, want evidence.Event) bool { return got.Seq == want.Seq }) {
		t.Errorf("followed %d events of %d, or not in order", len(followed), len(bundle.Events))
	}
}
