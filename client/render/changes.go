package render

import (
	"fmt"
	"strings"

	"github.com/runeward/runeward/client/api"
)

// ListLimit is how many paths of one list a report shows, unless it is asked for all.
const ListLimit = 40

// Status adds the state of a task's copy. With scanned, the whole folder was checked for drift.
func (p *Printer) Status(status api.Status, scanned bool) {
	if status.Changes.Total() == 0 && len(gitLines(status.Changes.Repository)) == 0 {
		p.Line("no changes")
	}
	p.changes(status.Task, &status.Changes)
	p.drift(status.Task, status.Drift, scanned)
}

func (p *Printer) changes(task api.Task, changes *api.Changes) {
	if changes.Total() > 0 {
		p.styled(bold, "%d file changes: +%d ~%d -%d", changes.Total(), changes.Created, changes.Modified, changes.Deleted)
		for _, effect := range changes.Effects {
			p.effect(effect)
		}
		p.more(changes.Total()-len(changes.Effects), task, "--all")
	}
	if changes.IgnoredCount > 0 {
		p.ignoredCount(changes)
		for _, effect := range changes.Ignored {
			p.styled(dim, "· %s", effectPath(effect))
		}
		p.more(changes.IgnoredCount-len(changes.Ignored), task, "--all")
	}
	p.repository(changes.Repository)
}

func (p *Printer) ignoredCount(changes *api.Changes) {
	p.Line("%d ignored by the workspace, staying in the copy unless you commit with --include-ignored", changes.IgnoredCount)
}

func (p *Printer) effect(effect api.Effect) {
	text := effectPath(effect)
	switch {
	case effect.Was != "":
		text += fmt.Sprintf(" (%s → %s)", effect.Was, effect.Kind)
	case effect.OldMode != "":
		text += fmt.Sprintf(" (mode %s → %s)", effect.OldMode, effect.Mode)
	case effect.Kind == api.Symlink:
		text += " (symlink)"
	case effect.Kind == api.Special:
		text += " (special file, stays in the copy)"
	}
	switch effect.Change {
	case api.Created:
		p.styled(green, "+ %s", text)
	case api.Deleted:
		p.styled(red, "- %s", text)
	default:
		p.styled(yellow, "~ %s", text)
	}
}

func effectPath(effect api.Effect) string {
	if effect.Kind == api.Dir {
		return name(effect.Path) + "/"
	}
	return name(effect.Path)
}

func (p *Printer) more(hidden int, task api.Task, flags string) {
	if hidden > 0 {
		p.Line("… and %d more; `runeward status %s %s` lists them", hidden, task.ID, flags)
	}
}

func (p *Printer) drift(task api.Task, drift api.Drift, scanned bool) {
	if drift.FolderGone {
		p.styled(yellow, "drift: the folder %s has moved or is gone", name(task.Folder))
		return
	}
	if len(drift.Both) > 0 {
		p.styled(yellow, "drift: %s changed both in the task and in the folder", count(len(drift.Both), "path"))
		for _, path := range drift.Both {
			p.styled(yellow, "! %s", name(path))
		}
	}
	switch {
	case drift.ChangedCount > 0:
		p.Line("drift: %s changed in the folder since the copy was made", count(drift.ChangedCount, "path"))
		for _, path := range drift.Changed {
			p.Line("< %s", name(path))
		}
		p.more(drift.ChangedCount-len(drift.Changed), task, "--drift --all")
	case scanned && len(drift.Both) == 0:
		p.Line("drift: none")
	}
}

// Commit adds what a commit wrote and what it left behind.
func (p *Printer) Commit(result api.CommitResult, includedIgnored bool) {
	if result.Checkpoint == 0 {
		p.Line("nothing to commit")
	} else {
		p.Line("committed %d changes · checkpoint %d", result.Changes.Total(), result.Checkpoint)
	}
	if result.Changes.IgnoredCount > 0 && !includedIgnored {
		p.ignoredCount(&result.Changes)
	}
	p.repository(result.Changes.Repository)
}

// Report adds what follows a command. It is empty if there is nothing to tell.
func (p *Printer) Report(result api.ExecResult) {
	if result.Stopped != "" {
		p.styled(red, "runeward: stopped: %s", result.Stopped)
	}
	if result.Changes != nil {
		p.changes(result.Task, result.Changes)
	}
	for _, connection := range result.Connections {
		p.connection(connection)
	}
	if len(result.Leftovers) > 0 {
		p.Notice("ended what the command left running: %s", strings.Join(result.Leftovers, ", "))
	}
	if result.ReportError != "" {
		p.styled(red, "runeward: the report is incomplete: %s", result.ReportError)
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
	look := red
	if connection.Outcome == api.Tunneled {
		look = plain
	}
	p.styled(look, "%s", text)
	if connection.Fix != "" {
		p.Line("  to allow it: %s", connection.Fix)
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
