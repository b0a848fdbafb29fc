package integration

// Other people's MCP clients, and the configs that are shipped for them.

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/toolbox"
)

func TestMCPInspectorDrivesACitadel(t *testing.T) {
	d, project := memberProject(t, harness.Options{})
	box, err := toolbox.Open()
	harness.Check(t, err)
	packages, err := box.Inspector()
	harness.Check(t, err)
	script, agents := filepath.Join(d.Reachable(packages), "node_modules/.bin/mcp-inspector"), d.Agents()
	project.Write(".runeward/box.toml", "")
	door := project.With("RUNEWARD_API_TOKEN="+harness.SharedToken).OpenDoor("mcp", "--http")

	for transport, target := range map[string][]string{
		"stdio": {"runeward", "mcp", "-e", "RUNEWARD_SOCKET=" + d.Socket},
		"http":  {door.Base + "/mcp", "--header", "Authorization: Bearer " + harness.SharedToken},
	} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			s := project.For(t)
			inspect := func(args ...string) harness.Result {
				t.Helper()
				return s.Spawn(s.Command(agents.Node+"/bin/node", slices.Concat([]string{script, "--cli"}, target, args)...)).Wait().WantCode(0)
			}
			call := func(tool string, pairs ...string) harness.Outcome {
				t.Helper()
				result := inspect(append([]string{"--method", "tools/call", "--tool-name", "runeward_" + tool, "--tool-arg"}, pairs...)...)
				return harness.OutcomeOf(t, tool, []byte(result.Stdout))
			}
			// With --strict, a schema that some clients cannot use is an error.
			inspect("--method", "tools/list", "--strict", "--protocol-era", "modern").WantStdout("runeward_shell")
			sandbox := "sandbox=" + call("create_citadel", "profile=box").Want().Field("id")
			call("shell", sandbox, `command=["printf","hello"]`).Want(`"stdout":"hello"`)
			call("kill_citadel", sandbox).Want(`"ok":true`)
		})
	}
}

func TestShippedMCPConfigsStartTheServer(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	tables := map[string]string{
		"claude-code.json": "mcpServers", "claude-desktop.json": "mcpServers", "cursor.json": "mcpServers",
		"gemini-cli.json": "mcpServers", "vscode.json": "servers", "codex.toml": "mcp_servers",
	}
	files, err := filepath.Glob("../contrib/mcp/*")
	harness.Check(t, err)
	wantEqual(t, "the number of configs", len(files), len(tables))
	for _, file := range files {
		text, err := os.ReadFile(file)
		harness.Check(t, err)
		var config map[string]map[string]struct {
			Command string
			Args    []string
		}
		decode := json.Unmarshal
		if filepath.Ext(file) == ".toml" {
			decode = toml.Unmarshal
		}
		harness.Check(t, decode(text, &config))
		server, found := config[tables[filepath.Base(file)]]["runeward"]
		if !found {
			t.Fatalf("%s names no server", file)
		}
		s.MCP(s.Command(server.Command, server.Args...)).Call("list_citadels", nil).Want(`{"citadels":[]}`)
	}
}
