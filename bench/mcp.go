package main

import (
	"net/http"
	"time"

	"github.com/runeward/runeward/integration/harness"
)

// mcpRows times one client's governed `true` through each door, all as the same principal and in one Citadel.
func mcpRows(l *lab) []row {
	project := l.user.in("mcp")
	project.session.Write(".runeward/plain.toml", "")
	door := project.session.Serve()
	id := door.Do(http.MethodPost, "/v1/citadels", map[string]any{"profile": "plain"}).Want(http.StatusCreated).Field("id")
	command := []string{"true"}
	ran := []string{`"verdict":"allow"`, `"exit_code":0`}

	timed := func(name string, call func()) *contender {
		return &contender{name: name, run: func() time.Duration {
			start := time.Now()
			call()
			return time.Since(start)
		}}
	}
	viaMCP := func(name string, client *harness.MCP) *contender {
		return timed(name, func() { client.Call("shell", map[string]any{"sandbox": id, "command": command}).Want(ran...) })
	}
	rest := timed("REST `shell/exec`", func() {
		door.Do(http.MethodPost, "/v1/citadels/"+id+"/shell/exec", map[string]any{"command": command}).Want(http.StatusOK, ran...)
	})
	holder := project.session.With("RUNEWARD_API_TOKEN="+harness.SharedToken, "RUNEWARD_MCP_DEFAULT_TOKEN="+harness.SharedToken)
	transports := []*contender{viaMCP("stdio", holder.MCP(holder.Command("runeward", "mcp"))), viaMCP("HTTP", door.MCP())}
	l.race(400, append(transports, rest)...)

	var rows []row
	for _, ours := range transports {
		compared := timeRow("MCP `runeward_shell` of `true`, "+ours.name, ours, rest)
		rows = append(rows, compared.judged("< 1 ms more", ours.median()-rest.median() < 1e-3))
	}
	return rows
}
