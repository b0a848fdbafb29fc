// Package session keeps agents' sessions and their numbered transcripts.
//
// Readers see only what is stored, so a replay after a dropped connection or a
// restart gives the same events with the same numbers. A turn's last status is
// stored together with its result.
package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/workspace"
)

const (
	records     store.Table[Record]           = "sessions"    // by task and id
	transcripts store.Table[api.SessionEvent] = "transcripts" // by task, id and sequence number

	// pageBytes bounds what one read takes from a transcript.
	pageBytes = 256 << 10
	// transcriptBytes bounds one answer; the rest comes after its last event.
	transcriptBytes = 8 << 20
	// eventOverhead is about what an event takes besides its data.
	eventOverhead = 64
)

// Record is a session as it is stored.
type Record struct {
	api.RunResult
	Owner uint32
	// Conversation is the agent's own name for it.
	Conversation string
	// Untold is what the sandbox has refused in earlier turns, until the agent has had a prompt.
	Untold []string
	// Cost is what the agent has reported for the whole conversation, in dollars.
	Cost  float64
	Bytes int64 // of its transcript
}

func (r *Record) key() string { return r.Session.Task + " " + r.Session.ID + " " }

// Book is safe for concurrent use.
type Book struct {
	store *store.Store

	mu    sync.Mutex
	turns map[string]*Turn // under way, by session
}

// Open ends the turns of these owners that the last daemon left running.
func Open(db *store.Store, owners []uint32) (*Book, error) {
	b := &Book{store: db, turns: map[string]*Turn{}}
	for _, uid := range owners {
		for _, record := range b.List(uid, "") {
			if !record.Session.Status.Active() {
				continue
			}
			if err := b.newTurn(record).Finish(api.SessionInterrupted, nil, ErrInterrupted(), func() {}); err != nil {
				return nil, fmt.Errorf("end the sessions of uid %d: %w", uid, err)
			}
		}
	}
	return b, nil
}

// ErrInterrupted is the failure of a turn that ended with the daemon.
func ErrInterrupted() *api.Error {
	return api.Errorf(api.KindEnvironment, "the daemon stopped while the agent was at work; the task's work is kept").
		WithFix("`runeward run` goes on from there")
}

// New returns the record of a session that has had no turn. It is not stored yet.
func New(owner uint32, task string) Record {
	return Record{Owner: owner, RunResult: api.RunResult{Session: api.Session{ID: workspace.NewName(16), Task: task, Created: time.Now()}}}
}

// List returns the readable sessions of a task, or with none of all the owner's, in the order of their latest turns.
func (b *Book) List(owner uint32, task string) (found []Record) {
	_ = records.Each(b.store, owner, task, "", func(record Record) bool { // fails only once the store is closed
		found = append(found, record)
		return true
	})
	slices.SortFunc(found, func(x, y Record) int { return x.Session.Started.Compare(y.Session.Started) })
	return found
}

// Find returns the one session whose id starts with prefix.
func (b *Book) Find(owner uint32, prefix string) (Record, error) {
	const fix = "`runeward session list` shows a task's"
	found := slices.DeleteFunc(b.List(owner, ""), func(record Record) bool { return !strings.HasPrefix(record.Session.ID, prefix) })
	switch len(found) {
	case 0:
		return Record{}, api.Errorf(api.KindNotFound, "no session %.40q", prefix).WithFix(fix)
	case 1:
		return found[0], nil
	}
	return Record{}, api.Errorf(api.KindRequest, "%d sessions start with %.40q", len(found), prefix).WithFix("give more of its id; " + fix)
}

// Forget deletes a task's sessions.
func Forget(tx *bbolt.Tx, owner uint32, task string) error {
	return errors.Join(records.DeleteAll(tx, owner, task+" "), transcripts.DeleteAll(tx, owner, task+" "))
}

// Follow delivers the events after a sequence number, and returns the session
// once its turn has ended and all are delivered. A slow reader delays nobody.
func (b *Book) Follow(ctx context.Context, of Record, after int64, deliver func([]api.SessionEvent)) (api.RunResult, error) {
	b.mu.Lock()
	turn := b.turns[of.Session.ID]
	b.mu.Unlock()
	for ctx.Err() == nil {
		// Taken before the read, so that nothing is stored unseen in between.
		var progress progress
		if turn != nil {
			progress = turn.progress()
		} else if record, found := records.Get(b.store, of.Owner, of.key()); found {
			progress.stored, progress.ended = record.RunResult, true
		} else {
			return api.RunResult{}, api.Errorf(api.KindNotFound, "session %s is gone", of.Session.ID)
		}
		page, err := b.read(of, after, progress.stored.Session.LastSeq)
		switch {
		case err != nil:
			return api.RunResult{}, err
		case len(page) > 0:
			deliver(page)
			after = page[len(page)-1].Seq
		case progress.ended:
			return progress.stored, nil
		default:
			select {
			case <-progress.advanced:
			case <-ctx.Done():
			}
		}
	}
	return api.RunResult{}, context.Cause(ctx)
}

// Transcript returns a session with the events after a sequence number, as far as the record has come.
func (b *Book) Transcript(of Record, after int64) (api.Transcript, error) {
	all := api.Transcript{Session: of.Session, Events: []api.SessionEvent{}}
	for size := 0; size < transcriptBytes; size += pageBytes {
		page, err := b.read(of, after, of.Session.LastSeq)
		if err != nil || len(page) == 0 {
			return all, err
		}
		all.Events, after = append(all.Events, page...), page[len(page)-1].Seq
	}
	return all, nil
}

func (b *Book) read(of Record, after, last int64) (page []api.SessionEvent, err error) {
	if after >= last {
		return nil, nil
	}
	size := 0
	err = transcripts.Each(b.store, of.Owner, of.key(), store.Position(after+1), func(event api.SessionEvent) bool {
		page, size = append(page, event), size+len(event.Data)+eventOverhead
		return size < pageBytes && event.Seq < last
	})
	return page, err
}
