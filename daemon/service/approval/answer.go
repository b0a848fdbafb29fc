package approval

import (
	"log/slog"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/store"
)

const table store.Table[Question] = "approvals" // by id

// Ruling is a person's answer.
type Ruling struct {
	// Approver is a principal's name, or uid:N. Via is the Unix user at whose door a principal answered.
	Approver, Via     string
	Channel           api.Channel
	Approve, Remember bool
	Remembered        *api.Rule
}

// Decide answers an open question.
func (q *Queue) Decide(question Question, ruling Ruling) (api.Decision, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := q.tasks[question.Task][question.key()]
	if e == nil || e.ID != question.ID || !e.open() {
		return api.Decision{}, api.Errorf(api.KindNotFound, "the question %s is no longer open", question.ID).
			WithFix("`runeward approvals` lists those that are")
	}
	answer, answered := api.Denied, e.Question
	if ruling.Approve {
		answer = api.Approved
	}
	// A rule that is stored already needs no approval kept beside it, which would outlast the rule.
	answered.Granted, answered.Remember = ruling.Approve && ruling.Remembered == nil, ruling.Remember
	answered.Expires = time.Now().Add(e.Expires.Sub(e.Created))
	if err := q.save(answered, answered.Granted, event(answered, string(answer), ruling)); err != nil {
		return api.Decision{}, err
	}
	e.Question = answered
	e.expiry.Reset(time.Until(e.Expires))
	if !e.Granted && !e.Lasting {
		q.drop(e)
	}
	return q.conclude(e, answer, ruling.Remembered), nil
}

func (q *Queue) conclude(e *entry, answer api.Answer, remembered *api.Rule) api.Decision {
	decision := api.Decision{Approval: e.Approval, Answer: answer, Remembered: remembered}
	e.end(answer)
	for l := range q.listeners {
		l.answered(decision)
	}
	return decision
}

// abandon ends a question, or an unused approval, that no person has ended.
func (q *Queue) abandon(e *entry, why api.Answer) {
	q.drop(e)
	if !e.stored() {
		return
	}
	var events []chronicle.Entry
	if e.open() {
		events = append(events, event(e.Question, string(why), Ruling{}))
		defer q.conclude(e, why, nil)
	}
	if err := q.save(e.Question, false, events...); err != nil {
		slog.Error("drop a question", "task", e.Task, "error", err)
	}
}

// Withdraw drops those of a task's questions and unused approvals that match.
func (q *Queue) Withdraw(task string, match func(Question) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.tasks[task] {
		if match(e.Question) {
			q.abandon(e, api.Withdrawn)
		}
	}
}

// Reset forgets a task's lasting answers, so that its next action asks again.
func (q *Queue) Reset(task string) { q.Forget(task, func(Question) bool { return true }) }

// Forget is Reset for the answers that match.
func (q *Queue) Forget(task string, match func(Question) bool) {
	q.Withdraw(task, func(question Question) bool {
		return !q.tasks[task][question.key()].stored() && match(question)
	})
}

// save stores or deletes a question, together with its events.
func (q *Queue) save(question Question, keep bool, events ...chronicle.Entry) error {
	err := q.store.Update(func(tx *bbolt.Tx) error {
		for _, event := range events {
			if err := q.chronicle.RecordIn(tx, event); err != nil {
				return err
			}
		}
		if keep {
			return table.Put(tx, question.Owner, question.ID, question)
		}
		return table.Delete(tx, question.Owner, question.ID)
	})
	if err != nil {
		return api.Errorf(api.KindEnvironment, "the approval queue could not be stored: %v", api.AsError(err)).
			WithFix("free space on the state directory's disk; `runeward doctor` shows it")
	}
	return nil
}

func event(question Question, action string, by Ruling) chronicle.Entry {
	entry := chronicle.Entry{
		Owner: question.Owner, Task: question.Task, Tool: "approval", Action: action, Verdict: string(charter.Deny), ExitCode: -1,
		Meta: map[string]string{"approval_id": question.ID, "subject": string(question.Subject), "action": question.Action},
	}
	switch action {
	case "asked":
		entry.Verdict = string(charter.Ask)
	case string(api.Approved):
		entry.Verdict = string(charter.Allow)
	}
	if action == string(api.Approved) || action == string(api.Denied) {
		entry.Meta["decision"] = action
	}
	if question.Subject == api.SubjectCommit {
		entry.Meta["reviewed"] = question.Binding
	}
	for key, value := range map[string]string{"approver": by.Approver, "via": by.Via, "channel": string(by.Channel), "tenant": question.Tenant} {
		if value != "" {
			entry.Meta[key] = value
		}
	}
	return entry
}
