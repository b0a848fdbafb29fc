package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/runeward/runeward/client/api"
)

// Report adds what follows a command. It is empty if there is nothing to tell.
func (p *Printer) Report(result api.ExecResult) {
	p.stopped(result.Stopped, result.Halted)
	if result.Agent != nil {
		p.agentReport(result)
		return
	}
	if result.Changes != nil {
		p.changes(result.Task, result.Changes, result.Outline, symbolLimit)
	}
	p.homeWrites(result.Task, result.Home)
	p.connections(result.Connections)
	p.aftermath(result)
}

func (p *Printer) stopped(why string, halted *api.Error) {
	fix := ""
	if halted != nil {
		why, fix = cmp.Or(halted.Cause, why), halted.Fix
	}
	if why != "" {
		p.styled(red, "runeward: stopped: %s", why)
	}
	if fix != "" {
		p.Line("hint: %s", fix)
	}
}

// aftermath adds what the sandbox refused or had to end.
func (p *Printer) aftermath(result api.ExecResult) {
	shortList(p, result.Refusals, "refusals", p.sandboxRefusal)
	if len(result.Leftovers) > 0 {
		p.Notice("ended what the command left running: %s", strings.Join(result.Leftovers, ", "))
	}
	if result.ReportError != "" {
		p.styled(red, "runeward: the report is incomplete: %s", result.ReportError)
	}
}

func (p *Printer) connections(connections []api.Connection) {
	for _, connection := range connections {
		p.connection(connection)
	}
}

func (p *Printer) connection(connection api.Connection) {
	text := fmt.Sprintf("net: %s · %s", address(connection.Host, connection.Port), connection.Outcome)
	if connection.Detail != "" {
		text += ", " + connection.Detail
	}
	if connection.Rule != "" {
		text += " (" + connection.Rule + ")"
	}
	if connection.Secrets != "" {
		text += " with " + connection.Secrets
	}
	if connection.Request != "" {
		text += " · " + clip(connection.Request, requestLimit)
	}
	look := red
	switch connection.Outcome {
	case api.Tunneled:
		look = plain
	case api.Audited:
		look = yellow
	}
	p.styled(look, "%s", text)
	p.wayToAllow(connection.Fix)
	if connection.Expose != "" {
		p.Line("  to let the task see its password: %s", connection.Expose)
	}
	if connection.Outcome != api.Tunneled {
		p.program(connection.Program)
	}
}

func (p *Printer) sandboxRefusal(refusal api.Refusal) {
	text := "sandbox: refused " + refusal.Operation
	if refusal.Path != "" {
		text += " " + name(refusal.Path)
	}
	if refusal.Program != "" {
		text += " (" + clip(refusal.Program, programLimit) + ")"
	}
	if refusal.Reason != "" {
		text += " · " + refusal.Reason
	}
	p.styled(red, "%s", text)
	p.wayToAllow(refusal.Fix)
}

func (p *Printer) wayToAllow(fix string) {
	if fix != "" {
		p.Line("  to allow it: %s", fix)
	}
}

func address(host string, port uint16) string {
	if strings.Contains(host, ":") && !strings.HasPrefix(host, "[") {
		host = "[" + host + "]"
	}
	if port == 0 {
		return host
	}
	return fmt.Sprintf("%s:%d", host, port)
}

// Holes announces each way in which a command's sandbox is wider than usual.
func (p *Printer) Holes(holes api.Holes) {
	announce := func(format string, args ...any) { p.styled(yellow, "runeward: "+format, args...) }
	if holes.NoSandbox {
		announce("running without the sandbox")
		return
	}
	if holes.OpenNetwork {
		announce("network open, bypassing the proxy and the policy")
	}
	for _, path := range holes.AllowWrite {
		announce("writes allowed under %s, which no rollback takes back", name(path))
	}
	for _, path := range holes.Reveal {
		announce("revealing %s, read-only", name(path))
	}
	for _, variable := range holes.PassEnv {
		announce("passing %s from your environment", variable)
	}
}
