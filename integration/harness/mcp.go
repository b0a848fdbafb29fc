package harness

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"
)

const mcpRevision = "2025-11-25"

// MCP is a client that makes one request at a time, and adds next to nothing to its cost.
type MCP struct {
	exchange func(message any) []byte
	t        T
}

// MCPMessage is a JSON-RPC request.
func MCPMessage(method string, params any) map[string]any {
	return map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
}

// ForMCP returns the client with the headers of streamable HTTP.
func (d Door) ForMCP() *Door {
	return d.With("Content-Type", "application/json").With("Accept", "application/json, text/event-stream").With("Mcp-Protocol-Version", mcpRevision)
}

// MCP returns a client of the door's /mcp, which has no sessions to open.
func (d Door) MCP() *MCP {
	door := d.ForMCP()
	return &MCP{t: d.t, exchange: func(message any) []byte {
		d.t.Helper()
		return []byte(door.Do(http.MethodPost, "/mcp", message).Want(http.StatusOK).Body)
	}}
}

// MCP starts a server from [Session.Command] and greets it. When the test ends, the server must exit cleanly at the end of its input.
func (s Session) MCP(server *exec.Cmd) *MCP {
	s.t.Helper()
	input, err := server.StdinPipe()
	Check(s.t, err)
	output, theirs, err := os.Pipe()
	Check(s.t, err)
	server.Stdout = theirs
	job := s.Spawn(server)
	theirs.Close()
	s.t.Cleanup(func() {
		input.Close()
		job.Wait().WantCode(0)
		output.Close()
	})
	requests, lines := json.NewEncoder(input), bufio.NewReader(output)
	client := &MCP{t: s.t, exchange: func(message any) []byte {
		s.t.Helper()
		Check(s.t, requests.Encode(message))
		Check(s.t, output.SetReadDeadline(time.Now().Add(patience)))
		line, err := lines.ReadBytes('\n')
		if err != nil {
			s.t.Fatalf("no answer from %q: %v\n%s", server.Args, err, &job.stderr)
		}
		return line
	}}
	client.Request("initialize", map[string]any{
		"protocolVersion": mcpRevision, "capabilities": struct{}{}, "clientInfo": map[string]string{"name": "harness", "version": "1"},
	}, new(any))
	Check(s.t, requests.Encode(map[string]string{"jsonrpc": "2.0", "method": "notifications/initialized"}))
	return client
}

// Request decodes a method's result, and ends the test if there is none.
func (m *MCP) Request(method string, params, into any) {
	m.t.Helper()
	answer := m.exchange(MCPMessage(method, params))
	var response struct{ Result json.RawMessage }
	if json.Unmarshal(answer, &response) != nil || json.Unmarshal(response.Result, into) != nil {
		m.t.Fatalf("no result of %s in %.2000s", method, answer)
	}
}

// Call calls the tool runeward_NAME.
func (m *MCP) Call(name string, arguments map[string]any) Outcome {
	m.t.Helper()
	var result json.RawMessage
	m.Request("tools/call", map[string]any{"name": "runeward_" + name, "arguments": arguments}, &result)
	return OutcomeOf(m.t, name, result)
}

// Outcome is a tool's result.
type Outcome struct {
	IsError bool
	Text    string
	Fields  map[string]any

	tool string
	t    T
}

// OutcomeOf reads the result of a tools/call, which must hold the same object as text and as structure.
func OutcomeOf(t T, tool string, result []byte) Outcome {
	t.Helper()
	var parsed struct {
		IsError           bool
		Content           []struct{ Text string }
		StructuredContent map[string]any
	}
	var fields map[string]any
	if json.Unmarshal(result, &parsed) != nil || len(parsed.Content) != 1 || json.Unmarshal([]byte(parsed.Content[0].Text), &fields) != nil ||
		fmt.Sprint(fields) != fmt.Sprint(parsed.StructuredContent) {
		t.Fatalf("%s gave no object twice: %.2000s", tool, result)
	}
	return Outcome{IsError: parsed.IsError, Text: parsed.Content[0].Text, Fields: fields, tool: tool, t: t}
}

// Want ends the test unless the outcome is no error, and has each text.
func (o Outcome) Want(texts ...string) Outcome {
	o.t.Helper()
	return o.want(false, texts)
}

// WantError ends the test unless the outcome is an error with that code, and has each text.
func (o Outcome) WantError(code string, texts ...string) Outcome {
	o.t.Helper()
	return o.want(true, append(texts, fmt.Sprintf(`"code":%q`, code)))
}

func (o Outcome) want(isError bool, texts []string) Outcome {
	o.t.Helper()
	fits := o.IsError == isError
	for _, text := range texts {
		fits = fits && strings.Contains(o.Text, text)
	}
	if !fits {
		o.t.Fatalf("want isError %t and %q from %s; got %t and %.2000s", isError, texts, o.tool, o.IsError, o.Text)
	}
	return o
}

// Field returns as text the field at the end of a path of keys.
func (o Outcome) Field(keys ...string) string {
	o.t.Helper()
	var value any = o.Fields
	for _, key := range keys {
		fields, _ := value.(map[string]any)
		if value = fields[key]; value == nil {
			o.t.Fatalf("no field %q from %s in %.2000s", keys, o.tool, o.Text)
		}
	}
	return fmt.Sprint(value)
}
