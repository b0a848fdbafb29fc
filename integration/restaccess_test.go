package integration

// Every route of the table, with no credential, a stranger's and the owner's.

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/runeward/runeward/daemon/door/rest"
	"github.com/runeward/runeward/integration/harness"
)

const restPrincipals = `{"principals": [
	{"name": "owner", "tenant": "blue", "token": "owner-token-0123456789-0123456789", "allowed_profiles": ["owned*"], "can_approve": true},
	{"name": "chief", "tenant": "blue", "token": "chief-token-0123456789-0123456789", "admin": true},
	{"name": "stranger", "tenant": "red", "token": "stranger-token-0123456789-0123456789", "allowed_profiles": ["other"]}
]}`

const restCharter = `[workspace]
persist = true

[[policy]]
tool = "shell"
match = "echo gated*"
verdict = "require-approval"
reason = "someone must look"

[[policy]]
tool = "shell"
match = "echo forbidden*"
verdict = "deny"
reason = "not here"

[[policy]]
tool = "file.read"
match = "*private*"
verdict = "deny"
`

type fields = map[string]any

func argv(words ...string) fields { return fields{"command": words} }

// restSession has the Charter "owned", and a folder that a door may copy.
func restSession(t *testing.T, options harness.Options) *harness.Session {
	t.Parallel()
	s := harness.Start(t, options).As(harness.Member).In("project")
	s.Write("notes.txt", "first\n")
	s.Write(s.Home+"/.config/runeward/owned.toml", restCharter)
	return s.With("RUNEWARD_COPY_FROM_ROOTS=" + s.Dir)
}

func asPrincipal(door *harness.Door, name string) *harness.Door {
	return door.As(name + "-token-0123456789-0123456789")
}

func launchOwned(door *harness.Door) (id, path string) {
	id = door.Do("POST", "/v1/citadels", fields{"profile": "owned"}).Want(201).Field("id")
	return id, "/v1/citadels/" + id
}

// holdCall starts a command that needs approval, and returns once its question is open.
func holdCall(t *testing.T, door *harness.Door, citadel, word string) (approval string, reply <-chan harness.Reply) {
	replied := make(chan harness.Reply, 1)
	go func() {
		defer close(replied)
		replied <- door.Do("POST", citadel+"/shell/exec", argv("echo", "gated", word))
	}()
	harness.Await(t, "the question", func() bool {
		var open struct{ Approvals []struct{ ID, Action string } }
		door.Do("GET", "/v1/conclave", nil).Want(200).Decode(&open)
		for _, question := range open.Approvals {
			if strings.HasSuffix(question.Action, word) {
				approval = question.ID
			}
		}
		return approval != ""
	})
	return approval, replied
}

// routeWalk remembers which rows of the table have been tried.
type routeWalk struct {
	t               *testing.T
	owner, stranger *harness.Door
	untried         []rest.Route
}

// visit is one good request of the owner's, and what a stranger gets for the same.
type visit struct {
	id, query string
	body      any
	stranger  int      // zero is 404. With a success, it must lack the first of has, unless that is public
	owner     int      // zero is the route's own status of success
	has       []string // texts in the owner's answer
	public    bool
}

func (w *routeWalk) try(pattern string, v visit) (owners harness.Reply) {
	w.t.Helper()
	at := slices.IndexFunc(w.untried, func(route rest.Route) bool { return route.Pattern == pattern })
	if at < 0 {
		w.t.Fatalf("%s is not in the table, or is tried twice", pattern)
	}
	route := w.untried[at]
	w.untried = slices.Delete(w.untried, at, at+1)
	path := strings.Replace(route.Path(), "{id}", v.id, 1) + v.query

	for _, token := range []string{"", "a-token-of-nobody"} {
		if reply := w.owner.As(token).Do(route.Method(), path, v.body); pattern == "GET /healthz" {
			reply.Want(200)
		} else {
			reply.Want(401, `"code":"authentication_required"`, `"reason":"permission"`)
			wantEqual(w.t, "the challenge", reply.Header.Get("WWW-Authenticate"), "Bearer")
		}
	}
	w.owner.With("Host", "rebound.example:8080").Do(route.Method(), path, v.body).Want(403, "rebound.example")
	if foreign := w.owner.With("Origin", "http://other.example"); route.Method() != "GET" {
		foreign.Do(route.Method(), path, v.body).Want(403, "origin")
	} else if route.Media == "" {
		foreign.With("Upgrade", "websocket").Do("GET", path, nil).Want(403, "origin")
	}
	strangers := w.stranger.Do(route.Method(), path, v.body).Want(cmp.Or(v.stranger, 404))
	if strangers.Status < 300 && !v.public && strings.Contains(strangers.Body, v.has[0]) {
		w.t.Errorf("a stranger sees %q in %v", v.has[0], strangers)
	}

	switch route.Media {
	case "":
		_ = dialRoute(w.t, w.owner, path).CloseNow()
	case "text/event-stream":
		followRoute(w.t, w.owner, path)(v.has[0])
	default:
		owners = w.owner.Do(route.Method(), path, v.body).Want(cmp.Or(v.owner, route.Status), v.has...)
	}
	return owners
}

func has(texts ...string) []string { return texts }

func TestEveryRouteAdmitsOnlyWhomItShould(t *testing.T) {
	s := restSession(t, harness.Options{})
	door := s.WithPrincipals(restPrincipals).Serve()
	w := &routeWalk{t: t, owner: asPrincipal(door, "owner"), stranger: asPrincipal(door, "stranger"), untried: rest.Routes()}
	chief := asPrincipal(door, "chief")

	id := w.try("POST /v1/citadels", visit{body: fields{"profile": "owned", "run_id": "run-one"}, stranger: 403, has: has(`"status":"running"`, `"isolation_evidence"`)}).Field("id")
	w.calls(id)
	w.sessions(id)
	w.approvals(id)
	w.records(id)
	w.server(id)
	w.life(id)
	w.try("GET /v1/chronicle/export", visit{stranger: 403, owner: 403, has: has("authz_denied")})
	chief.Do("GET", "/v1/chronicle/export?session="+id, nil).Want(200, `"session:`+id)
	chief.Do("GET", "/v1/chronicle/export", nil).Want(200, id, "public_key")
	w.try("POST /v1/tasks", visit{body: fields{"folder": s.Dir}, stranger: 403, owner: 403, has: has("authz_denied")})
	task, _ := restTask(chief, s.Dir)
	w.tasks(strings.TrimPrefix(task, "/v1/tasks/"))

	for _, route := range w.untried {
		t.Errorf("nothing says who may use %s", route.Pattern)
	}
}

func (w *routeWalk) server(id string) {
	w.try("GET /healthz", visit{stranger: 200, public: true, has: has(`{"status":"ok"}`)})
	w.try("GET /v1/openapi.json", visit{stranger: 200, public: true, has: has(`"openapi":"3.1.0"`)})
	w.try("GET /metrics", visit{stranger: 200, has: has(
		`runeward_usage_tokens_total{profile="owned"} 5`, `runeward_usage_cost_usd_total{profile="owned"} 0.5`, "runeward_sandboxes_created_total 1",
		`runeward_actions_total{tool="shell",verdict="allow"}`, `runeward_actions_duration_seconds_count{tool="shell"}`, "runeward_build_info{version=",
	)})
	w.try("GET /v1/whoami", visit{stranger: 200, has: has(`"name":"owner"`, `"rbac":true`, `"tenant":"blue"`, `"approval_profiles":[]`, `"can_manage_all":false`)})
	w.try("GET /v1/charters", visit{stranger: 200, has: has(`"name":"owned"`, `"egress":"deny-by-default"`, `"runtime":null`)})
	w.try("GET /v1/readiness", visit{query: "?profile=owned", has: has(`"ready":true`, `"profile":"owned"`, `"name":"secrets"`)})
	w.try("POST /v1/policy/simulate", visit{
		body: fields{"profile_name": "owned", "actions": []fields{{"tool": "shell", "command": "echo forbidden"}}}, stranger: 403,
		has: has(`"verdict":"deny"`, `"match":"echo forbidden*"`, `"index":2`),
	})
	w.try("POST /v1/tickets", visit{body: fields{"sandbox_id": id}, has: has(`"kind":"terminal"`, `"expires_at"`)})
}

func (w *routeWalk) calls(id string) {
	const c = " /v1/citadels/{id}"
	w.try("POST"+c+"/file/write", visit{id: id, body: fields{"path": "a/b.txt", "content": "kept\n"}, has: has(`{"bytes":5,"verdict":"allow"}`)})
	w.try("POST"+c+"/file/read", visit{id: id, body: fields{"path": "a/b.txt"}, has: has(`{"content":"kept\n","verdict":"allow"}`)})
	w.try("POST"+c+"/file/list", visit{id: id, body: fields{"path": "a"}, has: has("b.txt")})
	w.try("POST"+c+"/file/search", visit{id: id, body: fields{"query": "kep"}, has: has("b.txt:1:kept")})
	w.try("POST"+c+"/shell/exec", visit{id: id, body: argv("sh", "-c", "exit 7"), has: has(`"exit_code":7`, `"stdout":""`, `"stderr":""`)})
	w.try("POST"+c+"/code/python", visit{id: id, body: fields{"code": "print(6 * 7)"}, has: has(`"stdout":"42\n"`)})
	w.try("POST"+c+"/code/node", visit{id: id, body: fields{"code": "console.log(6 * 7)"}, has: has(`"stdout":"42\n"`)})
	w.try("POST"+c+"/usage", visit{id: id, body: fields{"tokens": 5, "cost_usd": 0.5}, has: has(`{"tokens":5,"cost_usd":0.5}`)})
	w.try("POST"+c+"/conversation", visit{id: id, body: fields{"role": "user", "content": "hello"}, has: has(`"author":"owner"`)})
	w.try("GET"+c+"/conversation", visit{id: id, has: has(`"content":"hello"`)})
	w.try("GET"+c+"/conversation/stream", visit{id: id})
	w.try("POST"+c+"/terminal-ticket", visit{id: id, has: has(`"ticket"`)})
	w.try("GET"+c+"/terminal", visit{id: id})
}

func (w *routeWalk) sessions(citadel string) {
	const s = " /v1/agent-sessions/{id}"
	id := w.try("POST /v1/citadels/{id}/agent-sessions", visit{id: citadel, body: argv("echo", "spoken"), has: has(`"citadel_id"`)}).Field("id")
	w.try("GET"+s+"/stream", visit{id: id, has: has("event: agent-output")})
	w.owner.Do("GET", "/v1/agent-sessions/"+id+"/stream", nil).Want(200, `"completed"`)
	w.try("GET /v1/agent-sessions", visit{stranger: 200, has: has(id)})
	w.try("GET"+s, visit{id: id, has: has(`"status":"completed"`)})
	w.try("GET"+s+"/events", visit{id: id, has: has(`"data":"spoken\n"`)})
	w.try("POST"+s+"/turns", visit{id: id, body: argv("sleep", "600"), has: has(`"command":["sleep","600"]`)})
	w.owner.Do("POST", "/v1/agent-sessions/"+id+"/turns", argv("true")).Want(409, `"code":"session_busy"`, `"retryable":true`)
	w.try("POST"+s+"/cancel", visit{id: id, has: has(`{"canceled":true}`)})
}

func (w *routeWalk) approvals(citadel string) {
	id, reply := holdCall(w.t, w.owner, "/v1/citadels/"+citadel, "one")
	w.try("GET /v1/conclave", visit{stranger: 403, has: has(id, `"sandbox":"`+citadel, `"tool":"shell"`, `"reason":"someone must look"`)})
	w.try("GET /v1/conclave/stream", visit{stranger: 403, has: has(id)})
	w.try("POST /v1/conclave/{id}/approve", visit{id: id, query: "?actor=impostor", stranger: 403, has: has(`{"ok":true}`)})
	(<-reply).Want(200, `"stdout":"gated one\n"`)
	w.owner.Do("POST", "/v1/conclave/"+id+"/approve", nil).Want(404)

	id, reply = holdCall(w.t, w.owner, "/v1/citadels/"+citadel, "two")
	w.try("POST /v1/conclave/{id}/deny", visit{id: id, stranger: 403, has: has(`{"ok":true}`)})
	(<-reply).Want(403, `"verdict":"deny"`, `"reason":"denied by approver"`, `"approval_id":"`+id)
}

func (w *routeWalk) records(id string) {
	const c = " /v1/citadels/{id}"
	w.try("GET"+c+"/perimeter", visit{id: id, has: has(`{"decisions":[]}`)})
	w.try("GET"+c+"/chronicle", visit{id: id, has: has(`{"events":[{`, `"approver":"owner"`, `"sig"`)})
	w.try("GET"+c+"/evidence", visit{id: id, has: has("runeward-evidence/v1")})
	w.try("GET /v1/chronicle/verify", visit{stranger: 200, public: true, has: has(`{"ok":true,"signed":true}`)})
	w.try("GET /v1/chronicle/pubkey", visit{stranger: 200, public: true, has: has(`"public_key"`, `"key_id"`)})
	w.try("GET /v1/runs", visit{stranger: 200, has: has(id)})
	w.try("GET /v1/runs/{id}", visit{id: "run-one", has: has(id, `"actor":"owner"`)})
}

func (w *routeWalk) life(id string) {
	const c = " /v1/citadels/{id}"
	w.try("GET /v1/citadels", visit{stranger: 200, has: has(id)})
	w.try("GET"+c, visit{id: id, has: has(`"usage":{"tokens":5`, `"limits"`)})
	w.try("GET"+c+"/workspace", visit{id: id, has: has("a/b.txt", "kept\n")})
	w.try("POST"+c+"/fork", visit{id: id, has: has(`"forked_from":"` + id)})
	snapshot := w.try("POST"+c+"/snapshot", visit{id: id, body: fields{"name": "saved"}, has: has(`"name":"saved"`)}).Field("id")
	w.try("GET /v1/snapshots", visit{stranger: 200, has: has(snapshot)})
	w.try("POST /v1/snapshots/{id}/restore", visit{id: snapshot, has: has(`"profile":"owned"`)})
	w.try("DELETE /v1/snapshots/{id}", visit{id: snapshot, has: has(`{"ok":true}`)})
	w.try("POST"+c+"/sleep", visit{id: id, has: has(`{"ok":true,"slept":true}`)})
	w.try("GET"+c+"/workspace/status", visit{id: id, has: has(`"state":"sleeping"`)})
	w.try("POST"+c+"/wake", visit{id: id, has: has(`{"ok":true}`)})
	w.try("DELETE"+c, visit{id: id, has: has(`{"ok":true}`)})
}

func (w *routeWalk) tasks(id string) {
	const k = " /v1/tasks/{id}"
	restScript(w.owner, "/v1/citadels/"+id, "echo second >> notes.txt")
	w.try("GET /v1/tasks", visit{stranger: 200, has: has(id)})
	w.try("GET"+k, visit{id: id, has: has("notes.txt")})
	w.try("GET"+k+"/diff", visit{id: id, has: has("+second")})
	w.try("GET"+k+"/steps", visit{id: id, has: has(`"steps":[`)})
	w.try("GET"+k+"/log", visit{id: id, has: has("echo second")})
	w.try("GET"+k+"/log/stream", visit{id: id, has: has("echo second")})
	w.try("GET"+k+"/spending", visit{id: id, has: has(`"series"`)})
	w.try("POST"+k+"/run", visit{id: id, body: fields{"prompt": "work"}, stranger: 403, owner: 403, has: has("a token may not")})
	w.try("POST"+k+"/rewind", visit{id: id, body: fields{"step": 9}, owner: 400, has: has("step")})
	w.try("POST"+k+"/fork", visit{id: id, owner: 403, has: has("no Charter")})
	asPrincipal(w.owner, "chief").Do("POST", "/v1/tasks/"+id+"/fork", nil).Want(201)
	w.try("POST"+k+"/rollback", visit{id: id, has: has(`"changes":1`)})
	w.try("POST"+k+"/restore", visit{id: id, has: has(`"restored"`)})
	w.try("POST"+k+"/sync", visit{id: id, has: has(id)})
	w.try("POST"+k+"/commit", visit{id: id, has: has(`"verdict":"allow"`)})
	w.try("GET"+k+"/history", visit{id: id, has: has(`"commit"`)})
	w.try("POST"+k+"/undo", visit{id: id, has: has(id)})
	w.try("POST"+k+"/stop", visit{id: id, has: has(`"awake":false`)})
	w.try("DELETE"+k, visit{id: id, has: has(`"removed":true`)})
}
