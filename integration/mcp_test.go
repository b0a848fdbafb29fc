package integration

// What MCP's tools do, as a client on the standard streams sees it.

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

type toolArguments = map[string]any

func stdioMCP(s *harness.Session) *harness.MCP { return s.MCP(s.Command("runeward", "mcp")) }

// mcpTask makes a task on the session's folder, and returns a way to call tools on it. Names alternate with values.
func mcpTask(s *harness.Session, client *harness.MCP) func(tool string, pairs ...any) harness.Outcome {
	id := client.Call("create_task", toolArguments{"folder": s.Dir}).Want().Field("task", "id")
	return func(tool string, pairs ...any) harness.Outcome {
		arguments := toolArguments{"sandbox": id}
		for i := 0; i < len(pairs); i += 2 {
			arguments[fmt.Sprint(pairs[i])] = pairs[i+1]
		}
		return client.Call(tool, arguments)
	}
}

func TestMCPCallWaitsForApprovalAndIsRetried(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	writeCharter(s, shellRule("mkdir", "require-approval")+shellRule("unlink", "deny"))
	client := stdioMCP(s)
	call := mcpTask(s, client)
	gated := []string{"mkdir", "made"}

	denied := call("shell", "command", []string{"unlink", "x"}).WantError("policy_denied", `"verdict":"deny"`, "not unlink", `"reason":"policy"`)
	pending := call("shell", "command", gated).Want(`"verdict":"require-approval"`, `"code":"approval_required"`, `"reason":"approval"`)
	if id := denied.Field("refusal", "request_id"); id == "" || id == pending.Field("refusal", "request_id") {
		t.Errorf("two calls have the request id %q", id)
	}
	question := pending.Field("approval_id")
	client.Call("list_conclave", nil).Want(question, "mkdir made")
	wantEqual(t, "the question of a second try", call("shell", "command", gated).Field("approval_id"), question)
	call("shell", "command", []string{"test", "-e", "made"}).Want(`"exit_code":1`)

	s.Must("approve", question)
	call("shell", "command", []string{"mkdir", "other"}).Want(`"verdict":"require-approval"`)
	call("shell", "command", gated).Want(`"verdict":"allow"`, `"exit_code":0`)
	call("shell", "command", gated).Want(`"verdict":"require-approval"`)
}

func TestMCPCannotCommitWhatWaitsForApproval(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	call := mcpTask(s, stdioMCP(s))
	call("write_file", "path", "go.mod", "content", "module x\n").Want(`"bytes":9`)

	question := call("task_commit").Want(`"verdict":"require-approval"`, "manifests-and-lockfiles").Field("approval_id")
	digest := call("task_status").Field("digest")
	for name, value := range (toolArguments{"approved": digest, "approve": true, "force": true, "remember": true}) {
		call("task_commit", name, value).WantError("tool_error", name)
	}
	wantEqual(t, "the question of a second try", call("task_commit").Field("approval_id"), question)

	// The approval is for the changes that were shown.
	s.Must("approve", question)
	call("write_file", "path", "go.mod", "content", "module y\n").Want()
	question = call("task_commit").Want(`"verdict":"require-approval"`).Field("approval_id")
	wantEqual(t, "go.mod is in the folder", s.Exists("go.mod"), false)

	s.Must("approve", question)
	call("task_commit").Want(`"verdict":"allow"`, `"checkpoint":1`)
	wantEqual(t, "go.mod", s.Read("go.mod"), "module y\n")
}

func TestMCPRewindsAndBoundsADiff(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	call := mcpTask(s, stdioMCP(s))
	call("task_steps").Want(`{"steps":[]}`)
	call("write_file", "path", "notes.txt", "content", "<b>\x1b[2J\n").Want()
	call("task_save_step", "title", "notes").Want(`"number":1`)
	call("shell", "command", shellScript("seq 100000 >numbers.txt; rm notes.txt")).Want(`"exit_code":0`)

	patch := call("task_diff").Want(`"truncated":true`).Field("patch")
	if len(patch) > 64<<10 || !strings.Contains(patch, "\n+1000\n") || !strings.HasSuffix(patch, "\n") {
		t.Errorf("a patch of %d bytes ends in %q", len(patch), patch[max(0, len(patch)-40):])
	}
	call("task_diff", "step", 1).Want(`"truncated":false`, `+<b>\u001b[2J`)

	call("task_rewind", "step", 1).Want(`"saved"`)
	wantEqual(t, "the notes", call("read_file", "path", "notes.txt").Field("output"), "<b>\x1b[2J\n")
	call("task_commit").Want(`"verdict":"allow"`)
	wantEqual(t, "notes and numbers are in the folder", []bool{s.Exists("notes.txt"), s.Exists("numbers.txt")}, []bool{true, false})
}

func TestMCPNamesWhatIsWrongWithACall(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	client := stdioMCP(s)
	call := mcpTask(s, client)
	call("shell").WantError("tool_error", "command (array)")
	call("shell", "command", "ls -l").WantError("tool_error", "command (array)")
	call("shell", "command", []string{}).WantError("tool_error")
	call("shell", "Command", []string{"true"}).WantError("tool_error", "Command")
	call("shell", "command", []string{"true"}, "workdir", nil).Want(`"exit_code":0`)
	call("task_rewind", "step", 1.5).WantError("tool_error", "step (integer)")
	call("task_save_step", "title", strings.Repeat("x", 201)).WantError("tool_error", "shorten")
	call("list_conversation", "limit", 501).WantError("tool_error", "500")
	call("read_file", "path", "absent").WantError("tool_error", "absent")
	client.Call("create_task", toolArguments{"folder": "project"}).WantError("tool_error", "absolute")
	for _, id := range []string{"", "absent"} {
		if outcome := client.Call("kill_citadel", toolArguments{"sandbox": id}); !outcome.IsError {
			t.Errorf("killing %q gave %s", id, outcome.Text)
		}
	}
	call("task_status").Want()
}

func TestMCPDigestIsThatOfTheListedTools(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	client := stdioMCP(s)
	var listed struct{ Tools []map[string]any }
	client.Request("tools/list", toolArguments{}, &listed)
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	harness.Check(t, encoder.Encode(listed.Tools))

	info := client.Call("server_info", nil).Want(`"name":"runeward"`)
	wantEqual(t, "the digest", info.Field("tool_list_digest"), fmt.Sprintf("sha256:%x", sha256.Sum256(bytes.TrimSpace(text.Bytes()))))
	wantEqual(t, "the count", info.Field("tool_count"), strconv.Itoa(len(listed.Tools)))
	wantEqual(t, "the caller", info.Field("caller", "name"), "mcp-stdio")
}

func TestMCPEndsTheCommandOfAClientThatHasGone(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	s.Write(".runeward/box.toml", "")
	door := s.Serve().ForMCP()
	id := door.MCP().Call("create_citadel", toolArguments{"profile": "box"}).Want().Field("id")
	call, err := json.Marshal(harness.MCPMessage("tools/call", toolArguments{
		"name": "runeward_shell", "arguments": toolArguments{"sandbox": id, "command": []string{"sleep", "7001"}},
	}))
	harness.Check(t, err)
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, door.Base+"/mcp", bytes.NewReader(call))
	harness.Check(t, err)
	request.Header = door.With("Authorization", "Bearer "+door.Token).Header
	go func() {
		if response, err := door.Client.Do(request); err == nil {
			response.Body.Close()
		}
	}()
	harness.Await(t, "the command", func() bool { return len(d.Find("sleep 7001")) > 0 })
	hangUp()
	harness.Await(t, "the command's end", func() bool { return len(d.Find("sleep 7001")) == 0 })
}
