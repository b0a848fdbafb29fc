package integration

// What a client of the REST API meets beyond a good request: refusals, binary files, tickets and streams.

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/runeward/runeward/integration/harness"
)

func dialRoute(t *testing.T, door *harness.Door, path string) *websocket.Conn {
	t.Helper()
	header := http.Header{"X-Runeward-Token": {door.Token}, "Origin": {door.Base}}
	socket, _, err := websocket.Dial(t.Context(), door.Base+path, &websocket.DialOptions{HTTPClient: door.Client, HTTPHeader: header}) //nolint:bodyclose // the socket has it
	harness.Check(t, err)
	t.Cleanup(func() { _ = socket.CloseNow() })
	return socket
}

// readFrames reads frames of one kind until they hold the text, or else the socket is closed.
func readFrames(t *testing.T, socket *websocket.Conn, kind websocket.MessageType, text string) (closedWith websocket.StatusCode) {
	t.Helper()
	for seen := ""; text == "" || !strings.Contains(seen, text); {
		got, frame, err := socket.Read(t.Context())
		if err != nil && text != "" {
			t.Fatalf("%v before %q, after %q", err, text, seen)
		} else if err != nil {
			return websocket.CloseStatus(err)
		}
		wantEqual(t, "the frame's kind", got, kind)
		seen += string(frame)
	}
	return 0
}

func TestRESTRefusalsAndContent(t *testing.T) {
	door := restSession(t, harness.Options{HostConfig: "[sandbox]\napproval_timeout = \"2s\"\n"}).Serve()
	for path, empty := range map[string]string{"citadels": "sandboxes", "snapshots": "snapshots", "runs": "runs", "conclave": "approvals", "agent-sessions": "sessions"} {
		door.Do("GET", "/v1/"+path, nil).Want(200, `{"`+empty+`":[]}`)
	}
	_, c := launchOwned(door)

	denied := door.With("X-Request-Id", "try-1").Do("POST", c+"/shell/exec", argv("echo", "forbidden")).
		Want(403, `"verdict":"deny"`, `"exit_code":-1`, `"reason":"policy"`, `"request_id":"try-1"`, "not here")
	wantEqual(t, "a denial looks like a lack of rights", strings.Contains(denied.Body, "authz_denied"), false)
	door.Do("POST", c+"/file/read", fields{"path": "private.txt"}).Want(403, `"verdict":"deny"`)
	door.Do("POST", c+"/shell/exec", argv("printenv", "RUNEWARD_API_TOKEN")).Want(200, `"exit_code":1`)
	door.Do("POST", c+"/shell/exec", nil).Want(400, "invalid_request")

	id, reply := holdCall(t, door, c, "named")
	door.With("X-Runeward-Actor", "on-call").Do("POST", "/v1/conclave/"+id+"/approve", nil).Want(200)
	(<-reply).Want(200, "gated named")
	door.Do("GET", c+"/chronicle", nil).Want(200, `"approver":"on-call"`, `"decision":"`, `"isolation_runtime":"libcontainer"`)
	id, reply = holdCall(t, door, c, "unanswered")
	(<-reply).Want(202, `"verdict":"require-approval"`, `"pending":true`, `"approval_id":"`+id)
	door.Do("POST", "/v1/conclave/"+id+"/approve", nil).Want(200) // a question outlives its request
	door.Do("POST", c+"/shell/exec", argv("echo", "gated", "unanswered")).Want(200, "gated unanswered")

	binary := base64.StdEncoding.EncodeToString([]byte("\x00\xff\xfe"))
	door.Do("POST", c+"/file/write", fields{"path": "blob", "content": binary, "encoding": "base64"}).Want(200, `"bytes":3`)
	door.Do("POST", c+"/file/read", fields{"path": "blob"}).Want(400, "not UTF-8", "base64")
	door.Do("POST", c+"/file/read", fields{"path": "blob", "encoding": "base64"}).Want(200, binary)
	door.Do("POST", c+"/shell/exec", argv("cat", "blob")).Want(200, `"lossy":true`)

	actions := []fields{{"tool": "shell", "args": []string{"rm", "-r", "x"}}, {"tool": "shell", "arg": "ls"}}
	inline := fields{"policy_engine": "cel", "cel": []fields{{"expr": `arg.startsWith("rm")`, "verdict": "deny"}}}
	door.Do("POST", "/v1/policy/simulate", fields{"profile": inline, "actions": actions}).
		Want(200, `"source":"inline"`, `"arg":"rm -r x"`, `"engine":"cel","matched":true`, `"matched_rule":null`)
	inline = fields{"policy_engine": "rego", "rego": fields{"file": "rules.rego"}}
	door.Do("POST", "/v1/policy/simulate", fields{"profile": inline, "actions": actions}).Want(400, "would read a file")
}

func TestRESTTicketsAndStreams(t *testing.T) {
	s := restSession(t, harness.Options{})
	s.Write(s.Home+"/.config/runeward/closed.toml", "[[policy]]\ntool = \"terminal\"\nverdict = \"deny\"\n")
	door := s.Serve()
	id, c := launchOwned(door)
	nobody := door.As("")
	ticket := func(wanted fields) string {
		return "?ticket=" + door.Do("POST", "/v1/tickets", wanted).Want(201).Field("ticket")
	}

	once := ticket(nil)
	nobody.Do("GET", "/v1/chronicle/export"+once, nil).Want(200, id)
	nobody.Do("GET", "/v1/chronicle/export"+once, nil).Want(401)
	nobody.Do("GET", "/v1/citadels"+ticket(nil), nil).Want(401)
	nobody.Do("DELETE", c+ticket(fields{"path": c}), nil).Want(401)
	nobody.Do("GET", c+"/terminal"+ticket(fields{"path": c + "/terminal"}), nil).Want(401)
	nobody.Do("GET", c+"/terminal"+ticket(fields{"kind": "conversation", "sandbox_id": id}), nil).Want(401)
	nobody.Do("GET", "/v1/citadels?token="+door.Token, nil).Want(401)

	terminal := dialRoute(t, nobody, c+"/terminal"+ticket(fields{"sandbox_id": id}))
	harness.Check(t, terminal.Write(t.Context(), websocket.MessageText, []byte(`{"type":"resize","rows":31,"cols":97}`)))
	harness.Check(t, terminal.Write(t.Context(), websocket.MessageBinary, []byte("echo $(stty size) token:$RUNEWARD_API_TOKEN.; exit\n")))
	readFrames(t, terminal, websocket.MessageBinary, "31 97 token:.")
	wantEqual(t, "the terminal's end", readFrames(t, terminal, websocket.MessageBinary, ""), websocket.StatusNormalClosure)

	closed := door.Do("POST", "/v1/citadels", fields{"profile": "closed"}).Want(201).Field("id")
	door.With("Upgrade", "websocket").Do("GET", "/v1/citadels/"+closed+"/terminal", nil).Want(403, `"reason":"policy"`)

	door.Do("POST", c+"/conversation", fields{"role": "user", "content": "earlier"}).Want(201)
	conversation := dialRoute(t, nobody, c+"/conversation/stream"+ticket(fields{"kind": "conversation", "sandbox_id": id}))
	readFrames(t, conversation, websocket.MessageText, "earlier")
	door.Do("POST", c+"/conversation", fields{"role": "assistant", "content": "later"}).Want(201)
	readFrames(t, conversation, websocket.MessageText, "later")
	harness.Check(t, conversation.Write(t.Context(), websocket.MessageText, []byte("hello")))
	wantEqual(t, "the conversation's end", readFrames(t, conversation, websocket.MessageText, ""), websocket.StatusPolicyViolation)
	door.Do("GET", c+"/conversation?limit=501", nil).Want(400)

	stream := "/v1/agent-sessions/" + door.Do("POST", c+"/agent-sessions", argv("echo", "spoken")).Want(202).Field("id") + "/stream"
	door.Do("GET", stream, nil).Want(200, "id: 1\nevent: agent-output\ndata: {\"seq\":1,", `spoken\n`, `"completed"`)
	resumed := door.With("Last-Event-ID", "2").Do("GET", stream+"?after=1", nil).Want(200)
	wantEqual(t, "the first line after a reconnection", strings.SplitN(resumed.Body, "\n", 2)[0], "id: 3")
	door.Do("GET", stream+"?after=-1", nil).Want(400)
}
