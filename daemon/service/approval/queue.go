// Package approval is the one queue of questions about connections, commands and commits.
//
// A question is bound to one exact action. It is stored before anyone hears of
// it, and outlives both that action and the daemon. An approval that finds
// nothing waiting is kept for the next attempt.
package approval

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/workspace"
)

// MaxOpen is how many questions a task can have open.
const MaxOpen = 16

// Question is what an action asks.
type Question struct {
	api.Approval
	// Binding is equal for equal actions, among a task's of one subject.
	Binding string
	// Lasting makes an answer cover every equal action until [Queue.Reset].
	// Otherwise an approval passes just one.
	Lasting bool
	// Askers are the principals who had acted in a tenant's task by then.
	Askers []string
	// Offer is the rule that remembering would store, for a connection.
	Offer api.Rule
	// Granted marks an approval that no action has used yet, and Remember what came with it.
	Granted, Remember bool
}

type key struct {
	subject api.Subject
	binding string
}

func (q *Question) key() key { return key{q.Subject, q.Binding} }

// entry is a question in memory. Its fields belong to Queue.mu.
type entry struct {
	Question
	answer   api.Answer    // empty while it is open
	answered chan struct{} // closed when answer is set
	expiry   *time.Timer
}

// Queue is safe for concurrent use.
type Queue struct {
	store     *store.Store
	chronicle *chronicle.Chronicle

	mu        sync.Mutex
	tasks     map[string]map[key]*entry
	listeners map[*listener]struct{}
	closed    bool
}

// Open loads the questions of these owners.
func Open(db *store.Store, record *chronicle.Chronicle, owners []uint32) (*Queue, error) {
	q := &Queue{store: db, chronicle: record, tasks: map[string]map[key]*entry{}, listeners: map[*listener]struct{}{}}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, uid := range owners {
		questions, _, err := table.All(db, uid) // a damaged one is asked again
		if err != nil {
			return nil, fmt.Errorf("read the approvals of uid %d: %w", uid, err)
		}
		for _, question := range questions {
			if e := q.add(question); question.Granted {
				e.end(api.Approved)
			}
		}
	}
	return q, nil
}

// Close stops expiry. The questions stay stored.
func (q *Queue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
}

func (q *Queue) add(question Question) *entry {
	question.Waiting = 0
	e := &entry{Question: question, answered: make(chan struct{})}
	if q.tasks[e.Task] == nil {
		q.tasks[e.Task] = map[key]*entry{}
	}
	q.tasks[e.Task][e.key()] = e
	e.expiry = time.AfterFunc(time.Until(e.Expires), func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if !q.closed && q.tasks[e.Task][e.key()] == e && e.stored() {
			q.abandon(e, api.Expired)
		}
	})
	return e
}

func (q *Queue) drop(e *entry) {
	e.expiry.Stop()
	if delete(q.tasks[e.Task], e.key()); len(q.tasks[e.Task]) == 0 {
		delete(q.tasks, e.Task)
	}
}

func (e *entry) open() bool   { return e.answer == "" }
func (e *entry) stored() bool { return e.open() || e.Granted }

func (e *entry) end(answer api.Answer) {
	e.answer = answer
	close(e.answered)
}

// Patience says what an action does if nobody is there to answer.
type Patience uint8

// Kinds of patience.
const (
	// GiveUp leaves no question behind.
	GiveUp Patience = iota
	// Leave leaves the question in the queue.
	Leave
	// NeverWait leaves it there and returns, whoever is there.
	NeverWait
	// AlwaysWait waits, even if nobody is there yet.
	AlwaysWait
)

// Ask returns the answer to a question, and waits for it if somebody is there
// to give one. The answer is empty if there is none yet; the approval then has
// an id if the question is in the queue.
func (q *Queue) Ask(ctx context.Context, question Question, patience Patience) (api.Decision, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for {
		e := q.tasks[question.Task][question.key()]
		if e != nil && e.ByOther != question.ByOther { // the policy has changed its mind on who answers
			q.abandon(e, api.Withdrawn)
			e = nil
		}
		if e != nil && !e.open() {
			return api.Decision{Approval: e.Approval, Answer: e.answer}, q.use(e)
		}
		waits := patience == AlwaysWait || patience != NeverWait && q.attended(question.Approval)
		if !waits && patience == GiveUp {
			return api.Decision{}, nil
		}
		if e == nil {
			var err error
			if e, err = q.pose(question); err != nil {
				return api.Decision{}, err
			}
		}
		if waits {
			q.await(ctx, e)
		} else {
			q.announce(e)
		}
		// Of several equal actions that an approval wakes, the first uses it and the others ask anew.
		if e.answer != api.Approved || ctx.Err() != nil {
			return api.Decision{Approval: e.Approval, Answer: e.answer}, ctx.Err()
		}
	}
}

func (q *Queue) pose(question Question) (*entry, error) {
	if len(q.matching(func(e *entry) bool { return e.Task == question.Task && e.open() })) >= MaxOpen {
		return nil, api.Errorf(api.KindApproval, "task %s has %d questions open, which is the limit", question.Task, MaxOpen).
			WithFix("answer them; `runeward approvals` lists them")
	}
	question.ID = workspace.NewName(4)
	if err := q.save(question, true, event(question, "asked", Ruling{})); err != nil {
		return nil, err
	}
	return q.add(question), nil
}

// await gives up q.mu until e is answered or ctx ends.
func (q *Queue) await(ctx context.Context, e *entry) {
	e.Waiting++
	q.announce(e)
	q.mu.Unlock()
	select {
	case <-e.answered:
	case <-ctx.Done():
	}
	q.mu.Lock()
	e.Waiting--
}

// use spends a stored approval, for good, before its action runs.
func (q *Queue) use(e *entry) error {
	if !e.Granted {
		return nil
	}
	if err := q.save(e.Question, false); err != nil {
		return err
	}
	if e.Granted = false; !e.Lasting {
		q.drop(e)
	}
	return nil
}

func (q *Queue) matching(match func(*entry) bool) (found []*entry) {
	for _, entries := range q.tasks {
		for _, e := range entries {
			if match(e) {
				found = append(found, e)
			}
		}
	}
	slices.SortFunc(found, func(x, y *entry) int { return cmp.Or(x.Created.Compare(y.Created), cmp.Compare(x.ID, y.ID)) })
	return found
}

// List returns the open questions that match, oldest first.
func (q *Queue) List(match func(api.Approval) bool) (questions []Question) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.matching(func(e *entry) bool { return e.open() && match(e.Approval) }) {
		questions = append(questions, e.Question)
	}
	return questions
}

// Grant returns an unused approval of a task's, and leaves it unused.
func (q *Queue) Grant(task string, subject api.Subject) (Question, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.tasks[task] {
		if e.Granted && e.Subject == subject {
			return e.Question, true
		}
	}
	return Question{}, false
}
