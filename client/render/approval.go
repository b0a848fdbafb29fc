package render

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/runeward/runeward/client/api"
)

// A sandbox chooses a request's path and a program's name. At any length they
// could push the host that a question is about off the screen.
const (
	requestLimit = 300
	programLimit = 64
)

// clip leaves out the middle of a text that is longer than limit bytes.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:limit-limit/4] + "…" + text[len(text)-limit/4:]
}

// action says what a question is about. A command is never cut.
func action(question api.Approval) string {
	switch question.Subject {
	case api.SubjectConnection:
		return "connect to " + question.Action
	case api.SubjectRequest:
		return "send " + clip(question.Action, requestLimit)
	case api.SubjectCommand:
		if question.Detail != "" {
			question.Action += " (" + question.Detail + ")"
		}
		return strings.TrimSpace("run "+question.Tool) + " " + question.Action
	}
	return string(question.Subject) + " " + question.Action
}

func approveCommand(id string) string { return "runeward approve " + id }

// Approvals adds a table of open questions.
func (p *Printer) Approvals(questions []api.Approval, withOwners bool) {
	if len(questions) == 0 {
		p.Line("nothing waits for approval")
		return
	}
	rows := [][]string{{"ID", "TASK", "WAITING", "EXPIRES", "ACTION"}}
	if withOwners {
		rows[0] = append([]string{"OWNER"}, rows[0]...)
	}
	for _, question := range questions {
		row := []string{question.ID, question.Task, strconv.Itoa(question.Waiting), moment(question.Expires), summary(question)}
		if withOwners {
			row = append([]string{fmt.Sprint(question.Owner)}, row...)
		}
		rows = append(rows, row)
	}
	p.table(rows)
}

func summary(question api.Approval) string {
	text := action(question)
	if question.Rule != "" {
		text += " (" + question.Rule + ")"
	}
	if question.Program != "" {
		text += " · by " + clip(question.Program, programLimit)
	}
	if question.ByOther {
		text += " · needs an administrator other than the owner"
	}
	return text
}

// Asked adds a new question as one line.
func (p *Printer) Asked(question api.Approval) {
	p.Line("asked %s in task %s: %s", question.ID, question.Task, summary(question))
}

// Waiting is the notice of a question that is not put to this terminal.
func Waiting(question api.Approval) string {
	return "waiting for approval to " + summary(question) + " · " + approveCommand(question.ID)
}

// Question adds what a person needs in order to answer.
func (p *Printer) Question(question api.Approval) {
	p.styled(yellow, "runeward: approval needed to %s", action(question))
	p.program(question.Program)
	switch {
	case question.Rule != "" && question.Reason != "":
		p.Line("  rule: %s · %s", question.Rule, question.Reason)
	case question.Rule+question.Reason != "":
		p.Line("  rule: %s", question.Rule+question.Reason)
	}
	task := question.Task
	if question.Folder != "" {
		task += " " + scope(question.Folder)
	}
	p.Line("  task: %s · question %s", task, question.ID)
	if question.Subject == api.SubjectCommit {
		p.Line("  to review it: runeward diff %s", question.Task)
	}
}

func (p *Printer) program(program string) {
	if program != "" {
		p.Line("  program: %s", clip(program, programLimit))
	}
}

// Answered adds how a question ended, as one line.
func (p *Printer) Answered(decision api.Decision) {
	look := plain
	if decision.Answer == api.Approved {
		look = green
	}
	p.styled(look, "%s %s: %s", decision.Answer, decision.Approval.ID, action(decision.Approval))
}

// Decision adds the user's own answer, and what is left to do.
func (p *Printer) Decision(decision api.Decision) {
	p.Answered(decision)
	if decision.Remembered != nil {
		p.remembered(*decision.Remembered)
	}
	switch question := decision.Approval; {
	case decision.Answer != api.Approved || question.Waiting > 0:
	case question.Subject == api.SubjectCommit:
		p.Line("next: run `runeward commit %s` again, with the same paths and options", question.Task)
	default:
		p.Line("next: run the command again in task %s", question.Task)
	}
}

func (p *Printer) remembered(rule api.Rule) { p.Line("remembered rule %s: %s", rule.ID, Rule(rule)) }
