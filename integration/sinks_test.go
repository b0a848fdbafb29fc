package integration

// Sinks get every event, in order, whatever happens to them or to the daemon.

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/integration/harness"
)

// collector is a webhook at /hook, and takes OTLP at /v1/logs.
type collector struct {
	*httptest.Server
	status atomic.Int32 // answered in place of taking an event; -1 to hang

	mu     sync.Mutex
	events map[string][]string // by path
}

func startCollector(t *testing.T) *collector {
	c := &collector{events: map[string][]string{}}
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch status := int(c.status.Load()); {
		case r.URL.Path != "/hook" && r.URL.Path != "/v1/logs", (r.URL.Path == "/hook") != (r.Header.Get("X-Key") == "a: b"):
			t.Errorf("a request to %s with %v", r.URL, r.Header)
		case status < 0:
			<-r.Context().Done()
		case status > 0:
			http.Redirect(w, r, "/elsewhere", status)
		default:
			c.take(r.URL.Path, body)
		}
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *collector) take(path string, body []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var logs struct {
		ResourceLogs []struct {
			ScopeLogs []struct {
				LogRecords []struct{ Body struct{ StringValue string } }
			}
		}
	}
	if json.Unmarshal(body, &logs) != nil || logs.ResourceLogs == nil {
		c.events[path] = append(c.events[path], string(body))
		return
	}
	for _, record := range logs.ResourceLogs[0].ScopeLogs[0].LogRecords {
		c.events[path] = append(c.events[path], record.Body.StringValue)
	}
}

// hashes leaves out what came a second time.
func (c *collector) hashes(t *testing.T, path string) (first []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, hash := range hashesOf(t, c.events[path]) {
		if !slices.Contains(first, hash) {
			first = append(first, hash)
		}
	}
	return first
}

func hashesOf(t *testing.T, lines []string) (hashes []string) {
	for _, line := range lines {
		var event evidence.Event
		harness.Check(t, json.Unmarshal([]byte(line), &event))
		hashes = append(hashes, event.Digest())
	}
	return hashes
}

func TestSinksDropNothing(t *testing.T) {
	c, path := startCollector(t), filepath.Join(t.TempDir(), "audit.jsonl")
	c.status.Store(-1)
	d, s := memberProject(t, harness.Options{Failpoint: "sink-delivered", Env: []string{
		"RUNEWARD_AUDIT_FILE=" + path, "RUNEWARD_AUDIT_OTLP_ENDPOINT=" + c.URL,
		"RUNEWARD_AUDIT_WEBHOOK_URL=" + c.URL + "/hook", "RUNEWARD_AUDIT_WEBHOOK_HEADER=X-Key: a: b",
	}})
	s.Run("new") // the daemon dies once the file has its first line, and before the cursor says so
	d.AwaitKilled()
	d.Restart()
	s.Inside("echo while the others hang")
	harness.Await(t, "the file to have the command", func() bool { return strings.Contains(s.Read(path), "others hang") })
	harness.Check(t, os.Rename(path, path+".1"))

	c.status.Store(http.StatusTemporaryRedirect)
	c.CloseClientConnections()
	s.Inside("echo while they redirect")
	harness.Await(t, "doctor to show the lag", func() bool { return strings.Count(s.Run("doctor").Stdout, "behind: it answers with status 307") == 2 })
	d.Kill()
	d.Restart()
	s.Inside("echo after a crash")
	c.status.Store(0)

	whole, err := evidence.Verify([]byte(d.As(harness.Root).Must("chronicle", "export", "--all").Stdout), nil)
	harness.Check(t, err)
	var want []string
	for _, event := range whole.Events {
		want = append(want, event.Hash)
	}
	for _, route := range []string{"/hook", "/v1/logs"} {
		harness.Await(t, route+" to catch up", func() bool { return len(c.hashes(t, route)) >= len(want) })
		wantEqual(t, route, c.hashes(t, route)[:len(want)], want)
	}
	s.Run("doctor").WantStdout("audit webhook").WantNo("behind")
	d.Stop()
	wantEqual(t, "the files", hashesOf(t, slices.Collect(strings.Lines(s.Read(path+".1")+s.Read(path))))[:len(want)], want)
}
