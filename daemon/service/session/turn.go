package session

import (
	"log/slog"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/store"
)

const (
	maxEventBytes      = 32 << 10
	maxTranscriptBytes = 64 << 20
	// storePause lets a stream's small pieces share a transaction, and leaves the database to verdicts.
	storePause = 50 * time.Millisecond
)

// Turn writes one turn of a session. Its methods are safe for concurrent use.
type Turn struct {
	book *Book
	// storing is held from taking pending events to publishing them.
	storing sync.Mutex

	mu      sync.Mutex
	record  Record // as it will next be stored, less pending
	pending []api.SessionEvent
	due     bool // a store is scheduled
	sealed  bool // nothing more is to be stored
	rested  time.Time
	public  progress
}

// progress is what readers may see of a turn.
type progress struct {
	stored   api.RunResult
	ended    bool
	advanced chan struct{} // closed when the rest changes
}

func (b *Book) newTurn(record Record) *Turn {
	return &Turn{book: b, record: record, public: progress{stored: record.RunResult, advanced: make(chan struct{})}}
}

// Begin stores the start of a session's next turn. The caller sees to it that none is under way.
func (b *Book) Begin(record Record, prompt string) (*Turn, error) {
	session := &record.Session
	session.Turn++
	session.Status, session.Started, session.Finished = api.SessionRunning, time.Now(), time.Time{}
	record.Report, record.Failure = nil, nil
	t := b.newTurn(record)
	t.queue(api.StreamTurn, prompt)
	t.queue(api.StreamStatus, string(api.SessionRunning))
	b.mu.Lock()
	b.turns[session.ID] = t
	b.mu.Unlock()
	return t, t.storeFirst()
}

// Queue stores the start of a session's next command, which describe fills in, unless one is under way.
func (b *Book) Queue(record Record, describe func(*api.Session)) (*Turn, error) {
	b.mu.Lock()
	if b.turns[record.Session.ID] != nil {
		b.mu.Unlock()
		return nil, api.Errorf(api.KindBusy, "session %s is still at its last turn", record.Session.ID).WithFix("wait for it, or cancel it")
	}
	stored, later := records.Get(b.store, record.Owner, record.key())
	if later {
		record = stored
		record.Session.Turn++
	}
	session := &record.Session
	session.Status, session.Started, session.Finished = api.SessionQueued, time.Now(), time.Time{}
	session.ExitCode, session.Error, record.Report, record.Failure = nil, "", nil, nil
	describe(session)
	t := b.newTurn(record)
	if later {
		t.queue(api.StreamTurn, strings.Join(session.Command, " "))
	}
	b.turns[session.ID] = t
	b.mu.Unlock()
	return t, t.storeFirst()
}

func (t *Turn) storeFirst() error {
	err := t.store()
	if err != nil {
		t.end()
	}
	return err
}

// Start notes that a queued command is running.
func (t *Turn) Start() {
	t.Edit(func(record *Record) {
		record.Session.Status = api.SessionRunning
		t.queue(api.StreamStatus, string(api.SessionRunning))
	})
}

func (t *Turn) progress() progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.public
}

// Record returns the session as far as it has come.
func (t *Turn) Record() Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.record
}

// Append adds to the transcript, and does not wait for the disk.
func (t *Turn) Append(stream, data string) {
	t.Edit(func(record *Record) {
		if record.Session.Truncated = record.Bytes > maxTranscriptBytes; !record.Session.Truncated && data != "" {
			t.queue(stream, data)
		}
	})
}

// Edit changes the record, which is stored soon. After Finish it does nothing.
func (t *Turn) Edit(edit func(*Record)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.record.Session.Status.Active() {
		return
	}
	if edit(&t.record); !t.due {
		t.due = true
		time.AfterFunc(time.Until(t.rested), func() {
			if err := t.store(); err != nil {
				slog.Error("store a transcript", "session", t.Record().Session.ID, "error", err)
			}
		})
	}
}

// queue needs t.mu. Text may be joined and split; any other event stays whole.
func (t *Turn) queue(stream, data string) {
	t.record.Bytes += int64(len(data))
	isText := stream == api.StreamText || stream == api.StreamErrors
	if last := len(t.pending) - 1; isText && last >= 0 && t.pending[last].Stream == stream && len(t.pending[last].Data)+len(data) <= maxEventBytes {
		t.pending[last].Data += data
		return
	}
	for more := true; more; more = data != "" {
		size := len(data)
		if isText {
			size = pieceSize(data)
		}
		t.pending, data = append(t.pending, api.SessionEvent{Time: time.Now(), Stream: stream, Data: data[:size]}), data[size:]
		t.record.Bytes += eventOverhead
	}
}

// pieceSize splits long text at a line's end, or failing that between characters.
func pieceSize(text string) int {
	if len(text) <= maxEventBytes {
		return len(text)
	}
	if size := strings.LastIndexByte(text[:maxEventBytes], '\n') + 1; size > 0 {
		return size
	}
	size := maxEventBytes
	for size > maxEventBytes-utf8.UTFMax && !utf8.RuneStart(text[size]) {
		size--
	}
	return size
}

// store writes what is pending. What it fails to write stays pending.
func (t *Turn) store() error {
	t.storing.Lock()
	defer t.storing.Unlock()
	t.mu.Lock()
	record, events, ended := t.record, t.pending, t.sealed
	t.pending, t.due = nil, false
	t.mu.Unlock()
	if ended {
		return nil
	}
	err := t.book.store.Update(func(tx *bbolt.Tx) error {
		for _, event := range events {
			record.Session.LastSeq++
			event.Seq = record.Session.LastSeq
			if err := transcripts.Put(tx, record.Owner, record.key()+store.Position(event.Seq), event); err != nil {
				return err
			}
		}
		return records.Put(tx, record.Owner, record.key(), record)
	})

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rested = time.Now().Add(storePause); err != nil {
		t.pending = append(events, t.pending...)
		return err
	}
	t.record.Session.LastSeq, t.sealed = record.Session.LastSeq, !record.Session.Status.Active()
	if !t.sealed {
		t.publish(record.RunResult, false)
	}
	return nil
}

// publish needs t.mu.
func (t *Turn) publish(stored api.RunResult, ended bool) {
	close(t.public.advanced)
	t.public = progress{stored: stored, ended: ended, advanced: make(chan struct{})}
}

// Finish stores the turn's end, and calls release before any reader hears of
// it, which they do even if it cannot be stored.
func (t *Turn) Finish(status api.SessionStatus, report *api.ExecResult, failure *api.Error, release func()) error {
	t.mu.Lock()
	t.queue(api.StreamStatus, string(status))
	t.record.Session.Status, t.record.Session.Finished = status, time.Now()
	if t.record.Report, t.record.Failure = report, failure; failure != nil {
		t.record.Session.Error = failure.Cause
	}
	t.mu.Unlock()
	defer t.end()
	defer release()
	return t.store()
}

func (t *Turn) end() {
	t.mu.Lock()
	t.sealed = true
	t.publish(t.record.RunResult, true)
	id := t.record.Session.ID
	t.mu.Unlock()
	t.book.mu.Lock()
	defer t.book.mu.Unlock()
	if t.book.turns[id] == t {
		delete(t.book.turns, id)
	}
}
