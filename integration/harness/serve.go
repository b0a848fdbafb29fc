package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// SharedToken opens a [Session.Serve] whose session names no other credential.
const SharedToken = "a-shared-token-of-32-characters-or-more"

// Door is a running HTTP door, and a client of it. Its methods return changed copies.
type Door struct {
	Base   string // such as http://127.0.0.1:41234
	Link   string // the dashboard's one-time link, if one was printed
	Token  string // sent as the bearer, unless empty
	Header http.Header
	Client *http.Client
	Job    *Job

	t T
}

var (
	listeningLine = regexp.MustCompile(`listening on (\S+)\n`)
	linkLine      = regexp.MustCompile(`dashboard: (\S+)\n`)
)

// Serve starts `runeward serve` on a free port, with no rate limit unless the session sets one.
func (s Session) Serve(args ...string) *Door {
	s.t.Helper()
	s.Env = slices.Concat([]string{"RUNEWARD_API_TOKEN=" + SharedToken, "RUNEWARD_RATE_LIMIT=off"}, s.Env)
	return s.OpenDoor(append([]string{"serve"}, args...)...).As(SharedToken)
}

// OpenDoor starts a verb that listens, such as `dashboard --no-open` or `mcp --http`, on a free port.
func (s Session) OpenDoor(args ...string) *Door {
	s.t.Helper()
	job := s.Start(append(slices.Clone(args), "--port", "0")...)
	s.t.Cleanup(func() {
		_ = job.Process.Signal(syscall.SIGTERM)
		if result := job.Wait(); s.t.Failed() {
			s.t.Logf("%v", result)
		}
	})
	job.AwaitOutput("listening on ")
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	s.t.Cleanup(transport.CloseIdleConnections)
	door := &Door{Job: job, Client: &http.Client{Transport: transport, Timeout: patience}, t: s.t}
	door.Base = listeningLine.FindStringSubmatch(door.Output())[1]
	if link := linkLine.FindStringSubmatch(door.Output()); link != nil {
		door.Link = link[1]
	}
	return door
}

// WithPrincipals returns the session with a private principals file of that content.
func (s Session) WithPrincipals(content string) *Session {
	s.t.Helper()
	path := s.Home + "/principals.json"
	s.Write(path, content)
	Check(s.t, syscall.Chmod(path, 0o600))
	return s.With("RUNEWARD_AUTHZ_FILE=" + path)
}

// Output is what the door has printed and logged so far.
func (d Door) Output() string { return d.Job.stdout.String() + d.Job.stderr.String() }

// As returns the client with another token, or with none.
func (d Door) As(token string) *Door {
	d.Token = token
	return &d
}

// For returns the client reporting to t.
func (d Door) For(t T) *Door {
	d.t = t
	return &d
}

// With returns the client with one more header.
func (d Door) With(name, value string) *Door {
	if d.Header = d.Header.Clone(); d.Header == nil {
		d.Header = http.Header{}
	}
	d.Header.Set(name, value)
	return &d
}

// Do makes a request. A body is nil, a string that goes as it is, or a value that goes as JSON.
func (d Door) Do(method, path string, body any) Reply {
	d.t.Helper()
	var content []byte
	if text, isText := body.(string); isText {
		content = []byte(text)
	} else if body != nil {
		var err error
		content, err = json.Marshal(body)
		Check(d.t, err)
	}
	request, err := http.NewRequest(method, d.Base+path, bytes.NewReader(content)) //nolint:noctx // the client has a timeout
	Check(d.t, err)
	if d.Header != nil {
		request.Header, request.Host = d.Header.Clone(), d.Header.Get("Host")
	}
	if d.Token != "" {
		request.Header.Set("Authorization", "Bearer "+d.Token)
	}
	response, err := d.Client.Do(request)
	Check(d.t, err)
	defer response.Body.Close()
	content, err = io.ReadAll(response.Body)
	Check(d.t, err)
	return Reply{Status: response.StatusCode, Header: response.Header, Body: string(content), request: method + " " + path, t: d.t}
}

// Reply is a door's answer.
type Reply struct {
	Status int
	Header http.Header
	Body   string

	request string
	t       T
}

func (r Reply) String() string { return fmt.Sprintf("%s: %d %.2000s", r.request, r.Status, r.Body) }

// Want ends the test unless the reply has that status, and each text in its body.
func (r Reply) Want(status int, texts ...string) Reply {
	r.t.Helper()
	if r.Status != status || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(r.Body, text) }) {
		r.t.Fatalf("want %d and %q from %v", status, texts, r)
	}
	return r
}

// Decode reads the body as JSON.
func (r Reply) Decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Body), into); err != nil {
		r.t.Fatalf("%v in %v", err, r)
	}
}

// Field returns one of the body's top-level fields as text.
func (r Reply) Field(name string) string {
	r.t.Helper()
	var fields map[string]any
	r.Decode(&fields)
	if _, found := fields[name]; !found {
		r.t.Fatalf("no field %q in %v", name, r)
	}
	return fmt.Sprint(fields[name])
}
