package integration

// Every MCP tool, called with no credential, with a stranger's and with the owner's.

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/runeward/runeward/integration/harness"
)

// toolCase is a good call of the owner's, and what a stranger gets for the same.
type toolCase struct {
	tool      string
	arguments toolArguments
	owner     string // a text in the owner's result
	// refusal is the stranger's error code. With none, the stranger gets a result that lacks the owner's text.
	refusal string
	public  bool // the two get the same
}

func toolCases(id, folder string) []toolCase {
	in := func(tool, owner string, arguments toolArguments) toolCase {
		all := toolArguments{"sandbox": id}
		maps.Copy(all, arguments)
		return toolCase{tool: tool, arguments: all, owner: owner, refusal: "not_found"}
	}
	return []toolCase{
		{tool: "whoami", owner: `"name":"owner"`},
		{tool: "server_info", owner: `"name":"owner"`},
		{tool: "list_charters", owner: `"name":"owned"`},
		{tool: "readiness", arguments: toolArguments{"profile": "owned"}, owner: `"checks"`, refusal: "not_found"},
		{tool: "create_citadel", arguments: toolArguments{"profile": "owned"}, owner: `"profile":"owned"`, refusal: "authz_denied"},
		{tool: "list_citadels", owner: id},
		{tool: "list_runs", owner: id},
		{tool: "list_conclave", owner: `"approvals":[]`, refusal: "authz_denied"},
		{tool: "verify_chronicle", owner: `{"ok":true}`, public: true},
		in("write_file", `"bytes":7`, toolArguments{"path": "notes.txt", "content": "secret\n"}),
		in("read_file", `"output":"secret\n"`, toolArguments{"path": "notes.txt"}),
		in("list_files", "notes.txt", nil),
		in("search_files", "notes.txt:1:secret", toolArguments{"query": "secr"}),
		in("shell", `"stdout":"secret\n"`, toolArguments{"command": []string{"cat", "notes.txt"}}),
		in("python", `"stdout":"42\n"`, toolArguments{"code": "print(6 * 7)"}),
		in("node", `"stdout":"42\n"`, toolArguments{"code": "console.log(6 * 7)"}),
		in("report_usage", `"tokens":5`, toolArguments{"tokens": 5, "cost_usd": 0.5}),
		in("publish_conversation", `"author":"owner"`, toolArguments{"role": "user", "content": "hello"}),
		in("list_conversation", `"content":"hello"`, nil),
		in("snapshot_citadel", `"name":"kept"`, toolArguments{"name": "kept"}),
		{tool: "list_snapshots", owner: `"name":"kept"`},
		in("fork_citadel", `"forked_from":"`+id, nil),
		in("export_evidence", id, nil),
		in("task_status", "notes.txt", nil),
		in("task_diff", "+secret", nil),
		in("task_save_step", `"number":1`, toolArguments{"title": "noted"}),
		in("task_steps", `"title":"noted"`, nil),
		in("task_rewind", `"rewound_to":1`, toolArguments{"step": 1}),
		in("task_commit", `"checkpoint":1`, nil),
		{tool: "create_task", arguments: toolArguments{"folder": folder}, owner: folder, refusal: "authz_denied"},
		in("kill_citadel", `"ok":true`, nil),
	}
}

func TestEveryMCPToolChecksItsCaller(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	ownerToken, strangerToken := strings.Repeat("o", 32), strings.Repeat("s", 32)
	folder := s.In("../folder").Dir
	s.Write(".runeward/owned.toml", "")
	door := s.With("RUNEWARD_COPY_FROM_ROOTS=" + folder).WithPrincipals(fmt.Sprintf(`{"principals":[
		{"name":"owner","token":%q,"admin":true}, {"name":"stranger","token":%q,"allowed_profiles":["other"]}]}`, ownerToken, strangerToken)).Serve()
	id := door.As(ownerToken).MCP().Call("create_task", toolArguments{"folder": folder, "profile": "owned"}).Want().Field("task", "id")
	cases := toolCases(id, folder)

	var list struct{ Tools []struct{ Name string } }
	door.As(strangerToken).MCP().Request("tools/list", toolArguments{}, &list)
	var listed, expected []string
	for _, tool := range list.Tools {
		listed = append(listed, tool.Name)
	}
	for _, c := range cases {
		expected = append(expected, "runeward_"+c.tool)
	}
	slices.Sort(expected)
	wantEqual(t, "the tools, each of which needs a case", listed, expected)

	for _, c := range cases {
		t.Run(c.tool, func(t *testing.T) {
			door := door.For(t)
			for _, token := range []string{"", "unknown"} {
				call := harness.MCPMessage("tools/call", toolArguments{"name": "runeward_" + c.tool, "arguments": c.arguments})
				door.As(token).ForMCP().Do(http.MethodPost, "/mcp", call).Want(http.StatusUnauthorized, "authentication_required")
			}
			switch got := door.As(strangerToken).MCP().Call(c.tool, c.arguments); {
			case c.refusal != "":
				got.WantError(c.refusal)
			case strings.Contains(got.Want().Text, c.owner) != c.public:
				t.Errorf("the stranger got %s", got.Text)
			}
			owner, surplus := door.As(ownerToken).MCP(), toolArguments{"surplus": 1}
			maps.Copy(surplus, c.arguments)
			owner.Call(c.tool, surplus).WantError("tool_error", "surplus")
			owner.Call(c.tool, c.arguments).Want(c.owner)
		})
	}
}

func TestMCPRefusesOtherOriginsAndNames(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	door := s.With("RUNEWARD_API_TOKEN="+harness.SharedToken).OpenDoor("mcp", "--http").As(harness.SharedToken).ForMCP()
	list := harness.MCPMessage("tools/list", toolArguments{})
	door.Do(http.MethodPost, "/mcp", list).Want(http.StatusOK, "runeward_shell")
	door.With("Origin", "http://elsewhere.test").Do(http.MethodPost, "/mcp", list).Want(http.StatusForbidden)
	door.With("Host", "elsewhere.test").Do(http.MethodPost, "/mcp", list).Want(http.StatusForbidden)
}
