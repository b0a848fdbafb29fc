// Package chronicle keeps the daemon's signed record: one hash chain in its database.
//
// The head of the chain is read inside each writing transaction and is never
// cached, so a transaction that rolls back leaves no gap. Text is scrubbed and
// bounded before it is hashed, and a stored event never changes.
//
// Take the turn, then the database's write lock, then Chronicle.mu. So within
// a transaction only RecordIn and Witness may be called.
package chronicle

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
)

// Entry is something that was judged or seen. Its slices and maps stay the caller's.
type Entry struct {
	Owner                       uint32
	Task, Charter, Tool, Action string
	Args                        []string
	Verdict                     string
	ExitCode                    int // -1 if nothing ran
	Duration                    time.Duration
	Meta                        map[string]string
	// Secrets are values to scrub from the action, arguments and meta. They are never stored.
	Secrets []string
	// Regime is the task's. Left nil, it is the one that was stored last.
	Regime *Regime
}

// Chronicle is safe for concurrent use.
type Chronicle struct {
	db  *bbolt.DB
	key ed25519.PrivateKey

	turn    chan struct{} // holds a token while someone commits
	wake    chan struct{} // tells the writer of new witnesses; closed by Close
	lull    chan struct{}
	stopped chan struct{} // closed when the writer has ended

	mu        sync.Mutex
	closed    bool
	next      *batch
	witnesses backlog
	followed  map[string]chan struct{} // by task; closed at its next event
	grown     chan struct{}            // closed at the next event of all; nil if nobody waits
}

const (
	// witnessDelay lets witnesses share a commit, or ride with a record, and not compete with the work that they tell of.
	witnessDelay = 50 * time.Millisecond
	// answerDelay keeps a commit from competing with the answer to a caller.
	answerDelay = 2 * time.Millisecond
)

// A batch is the records that share one commit.
type batch struct {
	events  []evidence.Event
	regimes []Entry // whose regime is not stored yet
	done    chan struct{}
	err     error // set before done is closed
}

func newBatch() *batch { return &batch{done: make(chan struct{})} }

func newChronicle(db *bbolt.DB) *Chronicle {
	return &Chronicle{
		db:        db,
		turn:      make(chan struct{}, 1),
		wake:      make(chan struct{}, 1),
		lull:      make(chan struct{}, 1),
		stopped:   make(chan struct{}),
		next:      newBatch(),
		witnesses: newBacklog(),
		followed:  map[string]chan struct{}{},
	}
}

// Open loads the signing key from stateDir, or makes one for an empty Chronicle.
func Open(db *bbolt.DB, stateDir string) (*Chronicle, error) {
	c := newChronicle(db)
	err := db.Update(func(tx *bbolt.Tx) error {
		signer, err := prepareBuckets(tx)
		if err != nil {
			return err
		}
		if c.key, err = loadKey(stateDir, signer); err != nil {
			return err
		}
		state := tx.Bucket(stateBucket)
		if state.Get(runningKey) != nil {
			// What was queued at the crash cannot be counted, but the gap can be marked.
			if err := c.RecordIn(tx, lossEntry(source{}, "unknown")); err != nil {
				return err
			}
		}
		return state.Put(runningKey, []byte{1})
	})
	if err != nil {
		return nil, fmt.Errorf("open the Chronicle: %w", err)
	}
	go c.writeWitnesses()
	return c, nil
}

// Record stores an event durably. If it fails, the action must not run.
// Callers that arrive during a commit share the next one.
func (c *Chronicle) Record(e Entry) error {
	event := c.withRegime(e).event()
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return api.Errorf(api.KindEnvironment, "the daemon is stopping").WithFix("try again once it has restarted")
	}
	mine := c.next
	mine.events = append(mine.events, event)
	if e.Regime != nil && !e.Regime.stored.Load() {
		mine.regimes = append(mine.regimes, e)
	}
	c.mu.Unlock()

	select {
	case <-mine.done:
	case c.turn <- struct{}{}:
		select {
		case <-mine.done:
		default:
			c.commit()
		}
		<-c.turn
	}
	return mine.err
}

// RecordIn adds events to the caller's transaction, which must roll back if this fails.
func (c *Chronicle) RecordIn(tx *bbolt.Tx, entries ...Entry) error {
	events := make([]evidence.Event, len(entries))
	for i, e := range entries {
		if e.Regime == nil {
			e.Regime = regimeIn(tx, e.Task)
		}
		events[i] = e.event()
	}
	return errors.Join(storeRegimes(tx, entries), c.extend(tx, events))
}

func (c *Chronicle) withRegime(e Entry) Entry {
	if e.Regime == nil && e.Task != "" {
		e.Regime = c.RegimeOf(e.Task)
	}
	return e
}

// PublicKey returns the key that verifies every event.
func (c *Chronicle) PublicKey() ed25519.PublicKey { return c.key.Public().(ed25519.PublicKey) }

// Witness queues an event that no action waits for. Past the queue's bounds
// it is counted instead, and the count is recorded under the same task.
// After Close it does nothing.
func (c *Chronicle) Witness(e Entry) {
	event := c.withRegime(e).event()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	c.witnesses.add(event, source{e.Owner, e.Task, e.Charter})
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// FlushSoon is for the end of a piece of work, so that the next one's record does not carry its witnesses.
func (c *Chronicle) FlushSoon() {
	select {
	case c.lull <- struct{}{}:
	default:
	}
}

// Close stores what is queued. It leaves the database open.
func (c *Chronicle) Close() error {
	c.mu.Lock()
	wasClosed := c.closed
	c.closed = true
	c.mu.Unlock()
	if wasClosed {
		return nil
	}
	close(c.wake)
	<-c.stopped
	if err := c.Flush(); err != nil {
		return err
	}
	return c.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(stateBucket).Delete(runningKey) })
}

func (c *Chronicle) writeWitnesses() {
	defer close(c.stopped)
	for range c.wake {
		select {
		case <-time.After(witnessDelay):
		case <-c.lull:
			time.Sleep(answerDelay)
		}
		// After a failure the witnesses stay queued, and the next commit carries them.
		_ = c.Flush()
	}
}

// Flush stores all that was queued when it was called, giving way to records in between.
func (c *Chronicle) Flush() error {
	c.mu.Lock()
	queued := len(c.witnesses.events)
	c.mu.Unlock()
	for range queued/witnessesPerCommit + 1 {
		c.turn <- struct{}{}
		committed := c.commit()
		<-c.turn
		if committed.err != nil {
			return committed.err
		}
	}
	return nil
}

// commit stores the oldest witnesses and the waiting records. The caller holds the turn.
func (c *Chronicle) commit() *batch {
	c.mu.Lock()
	current := c.next
	c.next = newBatch()
	share := c.witnesses.peek()
	c.mu.Unlock()
	defer close(current.done)

	events := append(share.toEvents(), current.events...)
	if len(events) == 0 {
		return current
	}
	err := c.db.Update(func(tx *bbolt.Tx) error { return errors.Join(storeRegimes(tx, current.regimes), c.extend(tx, events)) })
	if err != nil {
		current.err = fmt.Errorf("write the Chronicle: %w", err)
		return current
	}
	c.mu.Lock()
	c.witnesses.remove(share)
	c.mu.Unlock()
	return current
}
