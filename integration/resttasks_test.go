package integration

// The main job, over REST: make a task, work, review, commit, undo.

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

// restTask makes a task on the session's folder, and returns its routes as a task and as a Citadel.
func restTask(door *harness.Door, folder string) (task, citadel string) {
	var made api.NewResult
	door.Do("POST", "/v1/tasks", map[string]any{"folder": folder}).Want(201).Decode(&made)
	return "/v1/tasks/" + made.Task.ID, "/v1/citadels/" + made.Task.ID
}

func restScript(door *harness.Door, citadel, script string) {
	door.Do("POST", citadel+"/shell/exec", map[string]any{"command": []string{"sh", "-ec", script}}).Want(200, `"exit_code":0`)
}

// followRoute opens a stream of events. The result reads on until a line has the text.
func followRoute(t *testing.T, door *harness.Door, path string) func(text string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, door.Base+path, nil)
	harness.Check(t, err)
	request.Header.Set("Authorization", "Bearer "+door.Token)
	response, err := door.Client.Do(request)
	harness.Check(t, err)
	t.Cleanup(func() { response.Body.Close() })
	wantEqual(t, "the stream's status", response.StatusCode, 200)
	lines := bufio.NewScanner(response.Body)
	return func(text string) {
		t.Helper()
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		t.Fatalf("%s ended without %q: %v", path, text, lines.Err())
	}
}

func TestTaskVerbsOverTCP(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	reviewOverREST(t, s.With("RUNEWARD_COPY_FROM_ROOTS="+s.Dir).Serve(), s)
}

func TestTaskVerbsOverTheUnixSocket(t *testing.T) {
	t.Parallel()
	d := harness.Start(t, harness.Options{})
	s := d.As(harness.Root).In("project") // the test's own process is the peer
	door := s.Serve().As("")
	door.Client.Transport = &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", d.Socket)
	}}
	reviewOverREST(t, door, s)
}

func TestAgentRunAndRewindOverREST(t *testing.T) {
	_, s := fakeAgentAt(t, harness.Options{})
	shared := s.With("RUNEWARD_COPY_FROM_ROOTS=" + s.Dir).Serve()
	tenants, _ := restTask(shared, s.Dir)
	shared.Do("POST", tenants+"/run", map[string]any{"prompt": "sh true", "agent": "fake"}).Want(403, "authz_denied")

	_, code, _ := strings.Cut(shared.Link, "#code=")
	door := shared.As(shared.As(code).Do("POST", "/dashboard/session", nil).Want(200).Field("token"))
	task, _ := restTask(door, s.Dir)
	session := door.Do("POST", task+"/run", map[string]any{"prompt": "sh echo 1 > first\nsh echo 2 > second", "agent": "fake"}).Want(202).Field("id")
	followRoute(t, door, "/v1/agent-sessions/"+session+"/stream")(`"completed"`)
	door.Do("GET", task+"/steps", nil).Want(200, `"first"`, `"second"`)
	door.Do("GET", task+"/diff?step=2", nil).Want(200, `"files":1`, "+2")
	door.Do("POST", task+"/rewind", nil).Want(400, "no step")
	door.Do("POST", task+"/rewind", map[string]any{"step": 1}).Want(200)
	door.Do("GET", task, nil).Want(200, `"created":1`, `"first"`)
}

func reviewOverREST(t *testing.T, door *harness.Door, s *harness.Session) {
	s.Write("notes", "one\n")
	s.Outside("ln -s project ../link")
	door.Do("POST", "/v1/tasks", map[string]any{"folder": "project"}).Want(400, "absolute")
	door.Do("GET", "/v1/tasks/absent/log/stream", nil).Want(404)
	task, citadel := restTask(door, s.Home+"/link")
	door.Do("GET", "/v1/tasks", nil).Want(200, `"folder":"`+s.Dir+`"`)
	awaitLogged, awaitQuestion := followRoute(t, door, task+"/log/stream?kind=commit"), followRoute(t, door, "/v1/conclave/stream")

	restScript(door, citadel, "echo two >> notes; echo {} > package.json")
	digest := door.Do("GET", task, nil).Want(200, `"verdict":"ask"`).Field("digest")
	door.Do("GET", task+"/diff?path=notes", nil).Want(200, `+two`, `"files":1`, `"truncated":false`)

	question := door.Do("POST", task+"/commit", nil).Want(202, `"verdict":"require-approval"`, "manifests-and-lockfiles").Field("approval_id")
	awaitQuestion(question)
	door.Do("POST", task+"/commit", map[string]any{"approved": "another"}).Want(202, "not those that were reviewed")
	wantEqual(t, "the folder while the commit is held", s.Read("notes"), "one\n")
	door.Do("POST", task+"/commit", map[string]any{"approved": digest}).Want(200, `"checkpoint":1`)
	wantEqual(t, "the folder after the commit", s.Read("notes"), "one\ntwo\n")
	awaitLogged(`"committed"`)
	awaitQuestion(api.EventAnswered)
	door.Do("POST", task+"/undo", nil).Want(200, `"checkpoint":1`)
	wantEqual(t, "the folder after the undo", s.Read("notes"), "one\n")
	door.Do("GET", task+"/history", nil).Want(200, `"commit"`, `"undo"`)
	door.Do("GET", task+"/log?kind=commit&tail=1", nil).Want(200, `"undone"`)

	door.Do("POST", task+"/rollback", nil).Want(200)
	restScript(door, citadel, "echo mine > notes")
	s.Write("notes", "theirs\n")
	door.Do("POST", task+"/commit", nil).Want(409, `"paths":["notes"]`)
	door.Do("POST", task+"/sync", map[string]any{"markers": true}).Want(200, `"marked"`)

	door.Do("POST", citadel+"/usage", map[string]any{"tokens": 120, "cost_usd": 0.25}).Want(200)
	var spending struct {
		Spent  api.Spent
		Series []api.Usage
	}
	door.Do("GET", task+"/spending", nil).Want(200).Decode(&spending)
	wantEqual(t, "the series", spending.Series, []api.Usage{{Tokens: 120, CostUSD: 0.25}})
	wantEqual(t, "the total", spending.Spent.Tokens, 120)

	door.Do("POST", task+"/fork", map[string]any{"name": "twin"}).Want(201)
	door.Do("POST", "/v1/tasks/twin/stop", nil).Want(200, `"awake":false`)
	door.Do("DELETE", task, nil).Want(200, `"removed":true`)
	door.Do("GET", task, nil).Want(404)
	door.Do("POST", task+"/restore", nil).Want(200)
	door.Do("GET", task+"/diff", nil).Want(200, "+mine")
}

func TestNamingAFolderAndApprovingACommitAreRights(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	const operatorToken, workerToken = "the-operators-token-of-32-characters", "the-workers-token-of-32-characters"
	door := s.With("RUNEWARD_COPY_FROM_ROOTS=" + s.Dir).WithPrincipals(`{"principals":[
		{"name":"operator","tenant":"team","token":"` + operatorToken + `","admin":true},
		{"name":"worker","tenant":"team","token":"` + workerToken + `"}]}`).Serve()
	operator, worker := door.As(operatorToken), door.As(workerToken)

	worker.Do("POST", "/v1/tasks", map[string]any{"folder": s.Dir}).Want(403, "authz_denied")
	operator.Do("POST", "/v1/tasks", map[string]any{"folder": s.In("../other").Dir}).Want(403)
	operator.Do("POST", "/v1/tasks", map[string]any{"folder": s.Dir + "-missing"}).Want(403)
	operator.Do("POST", "/v1/tasks", map[string]any{"folder": s.Path("missing")}).Want(400)
	task, citadel := restTask(operator, s.Dir)
	restScript(worker, citadel, "echo {} > package.json")
	held := worker.Do("POST", task+"/commit", nil).Want(202)
	worker.Do("POST", task+"/commit", map[string]any{"approved": held.Field("digest")}).Want(403, "authz_denied")
	wantEqual(t, "the file is in the folder", s.Exists("package.json"), false)
	operator.Do("POST", "/v1/conclave/"+held.Field("approval_id")+"/approve", nil).Want(200)
	worker.Do("POST", task+"/commit", nil).Want(200)
	wantEqual(t, "the committed file", s.Read("package.json"), "{}\n")
}

func TestTheSharedTokenIsNobodyElseUnderAnotherName(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{}).As(harness.Root).In("project")
	s.Write("file", "old\n")
	s.Write(s.Home+"/.config/runeward/reviewed.toml", "[approval]\nby = 'other'\n")
	door := s.With("RUNEWARD_COPY_FROM_ROOTS=" + s.Dir).Serve()
	var made api.NewResult
	door.Do("POST", "/v1/tasks", map[string]any{"folder": s.Dir, "profile": "reviewed"}).Want(201).Decode(&made)
	restScript(door, "/v1/citadels/"+made.Task.ID, "echo {} > package.json")
	question := door.Do("POST", "/v1/tasks/"+made.Task.ID+"/commit", nil).Want(202).Field("approval_id")
	for _, query := range []string{"", "?actor=reviewer"} {
		door.Do("POST", "/v1/conclave/"+question+"/approve"+query, nil).Want(403, "somebody else")
	}
	s.Must("approve", question)
}
