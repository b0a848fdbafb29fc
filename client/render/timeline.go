package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runeward/runeward/client/api"
)

const (
	secondLayout = "2006-01-02 15:04:05"
	// detailLimit keeps a line of the timeline readable; the JSON is whole.
	detailLimit = 400
)

// LogEvent adds one line of a timeline.
func (p *Printer) LogEvent(event api.LogEvent) {
	look := map[string]style{"deny": red, "error": yellow, "require-approval": yellow}[event.Verdict]
	if event.Kind == api.LogProgram {
		look = cmp.Or(look, dim)
	}
	p.styled(look, "%s  %-10s  %s", event.Time.Local().Format(secondLayout+".000"), event.Kind, eventText(event))
}

// LogEventJSON adds an event as one line of JSON.
func (p *Printer) LogEventJSON(event api.LogEvent) error {
	event.Meta = maps.Clone(event.Meta)
	for key, value := range event.Meta {
		event.Meta[key] = markBytes(value) // [prepared] does not look into maps
	}
	return p.JSONLine(event)
}

// details hands out each value of an event's meta once, so that what no phrase uses can follow them.
type details map[string]string

func (d details) take(key string) string {
	defer delete(d, key)
	return clip(d[key], detailLimit)
}

// phrase puts a value in its format, unless there is none.
func (d details) phrase(format, key string) string {
	if value := d.take(key); value != "" {
		return fmt.Sprintf(format, value)
	}
	return ""
}

func (d details) rest() (phrases []string) {
	for _, key := range slices.Sorted(maps.Keys(d)) {
		phrases = append(phrases, key+" "+strings.ReplaceAll(strings.TrimSpace(d.take(key)), "\n", ", "))
	}
	return phrases
}

func eventText(event api.LogEvent) string {
	meta := details(maps.Clone(event.Meta))
	for _, key := range []string{"owner", "actor", "request_id", "digest", "reviewed", "reason_code", "protocol", "effect", "policy_sha256", "policy_layers", "steps", "step_id"} {
		delete(meta, key)
	}
	verdict := map[string]string{"deny": "denied", "require-approval": "waits for approval", "error": "failed"}[event.Verdict]
	subject := clip(event.Action, detailLimit)
	switch event.Kind {
	case api.LogCommand:
		if len(event.Args) > 0 && event.Tool != "terminal" {
			subject = clip(ShellCommand(event.Args), detailLimit)
		}
		if verdict == "" && meta["rule"] == "default" {
			delete(meta, "rule")
		}
		subject = commandText(event, subject, meta)
	case api.LogConnection, api.LogRequest:
		subject = meta.phrase("%s ", "method") + subject + meta.take("path")
		verdict = cmp.Or(meta.take("outcome"), verdict, "allowed")
		if meta.take("pid"); strings.HasSuffix(meta["rule"], meta["approval_id"]) {
			meta.take("approval_id")
		}
	case api.LogSecret:
		meta.take("pid")
		subject = meta.phrase("%s sent to ", "secrets") + subject + meta.phrase(" %s", "name")
	case api.LogApproval:
		subject += meta.phrase(" %s", "approval_id") + meta.phrase(": %s", "subject") + meta.phrase(" %s", "action")
		verdict = ""
	case api.LogPort:
		subject += meta.phrase(" %s", "port") + meta.phrase(" at 127.0.0.1:%s", "host_port")
	case api.LogTask:
		subject = taskText(event.Tool, subject, meta)
		if event.Tool == "session" && len(event.Args) == 1 {
			subject = fmt.Sprintf("turn %s of session %s: %s", meta.take("turn"), ShortSession(meta.take("session")), oneLine(event.Args[0], titleLimit))
		}
	}
	if reason := meta.take("reason"); reason != "" {
		verdict = strings.TrimPrefix(verdict+", "+reason, ", ")
	}
	verdict = strings.TrimSpace(verdict + meta.phrase(" (%s)", "rule"))
	phrases := append([]string{subject, verdict, meta.phrase("by %s", "program")}, meta.rest()...)
	return strings.Join(slices.DeleteFunc(phrases, func(phrase string) bool { return phrase == "" }), " · ")
}

// commandText names an agent rather than its adapter's command line, which the JSON has.
func commandText(event api.LogEvent, command string, meta details) string {
	took, session := time.Duration(event.DurationMS)*time.Millisecond, ShortSession(meta.take("session"))
	ended := meta.take("phase") == "exit"
	switch {
	case meta["agent"] != "":
		return "agent " + meta.take("agent") + meta.phrase(" with %s", "model")
	case !ended:
		return "$ " + command
	case session != "":
		return fmt.Sprintf("turn of session %s ended after %v", session, took)
	case event.ExitCode >= 0:
		return fmt.Sprintf("exit %d after %v: %s", event.ExitCode, took, command)
	}
	return command
}

func taskText(tool, action string, meta details) string {
	switch {
	case tool == "usage":
		return usageText(action, meta)
	case tool == "agent":
		return "agent " + action + meta.phrase(" %s", "agent")
	case tool == "workspace" && meta["title"] != "":
		meta.take("held_us")
		changes, _ := strconv.Atoi(meta.take("changes"))
		if action != "step" {
			action += ", step"
		}
		return fmt.Sprintf("workspace %s %s: %s · %s", action, meta.take("step"), oneLine(meta.take("title"), titleLimit), count(changes, "change"))
	}
	return tool + " " + action
}

func usageText(source string, meta details) string {
	cost := func(key string) string {
		amount, err := strconv.ParseFloat(meta.take(key), 64)
		if err != nil {
			return "no price"
		}
		if amount < 0.01 {
			return dollars(amount)
		}
		return fmt.Sprintf("%.4f USD", amount)
	}
	if meta["reported_usd"] != "" {
		return source + " reports a cost of " + cost("reported_usd")
	}
	maps.DeleteFunc(meta, func(key, value string) bool { return strings.HasPrefix(key, "cache_") && value == "0" })
	text := "usage" + meta.phrase(" of %s", "model") + " at " + source + meta.phrase(": %s tokens in", "input") + meta.phrase(", %s out", "output") +
		meta.phrase(", %s from cache", "cache_read") + meta.phrase(", %s to cache", "cache_write") + " · " + cost("cost_usd")
	if meta.take("estimated") != "" {
		text += " · estimated"
	}
	return text
}

// Perimeter lists network decisions. The tool is an MCP call's, or else the program that connected.
func (p *Printer) Perimeter(perimeter api.Perimeter) {
	if len(perimeter.Decisions) == 0 {
		p.Line("no network decisions")
		return
	}
	rows := [][]string{{"TIME", "VERDICT", "TARGET", "TOOL", "REASON"}}
	for _, decision := range perimeter.Decisions {
		target := address(decision.Host, decision.Port)
		if decision.Method != "" {
			target = decision.Method + " " + target + decision.Path
		}
		reason := cmp.Or(decision.Reason, "-")
		if decision.Rule != "" && decision.Rule != reason {
			reason += " (" + decision.Rule + ")"
		}
		// One long cell would widen every row.
		const targetLimit, toolLimit = 100, 40
		rows = append(rows, []string{
			decision.Timestamp.Local().Format(secondLayout), decision.Verdict, clip(target, targetLimit),
			clip(cmp.Or(decision.Tool, decision.Program, "-"), toolLimit), reason,
		})
	}
	p.table(rows)
}
