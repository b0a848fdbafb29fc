package chronicle

import (
	"bytes"
	"fmt"
	"iter"
	"math"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/evidence"
)

// eventsPerRead keeps transactions short: a writer that must grow the database waits for them.
const eventsPerRead = 256

// Each visits a task's events, queued witnesses included, oldest first, until
// visit returns false. No transaction is open while visit runs.
func (c *Chronicle) Each(task string, visit func(evidence.Event) bool) error {
	if err := c.Flush(); err != nil {
		return err
	}
	for after := uint64(0); ; {
		events, err := c.After(task, after)
		if len(events) == 0 {
			return err
		}
		for _, event := range events {
			if !visit(event) {
				return nil
			}
			after = event.Seq
		}
	}
}

// After returns the next few of a task's stored events past a sequence number. None means that there are no more.
func (c *Chronicle) After(task string, seq uint64) ([]evidence.Event, error) {
	return c.read(task, (*bbolt.Cursor).Next, func(cursor *bbolt.Cursor) ([]byte, []byte) {
		return cursor.Seek(indexKey(label(task), seq+1))
	})
}

// Backward yields a task's stored events, newest first. No transaction is open meanwhile.
func (c *Chronicle) Backward(task string) iter.Seq2[evidence.Event, error] {
	return func(yield func(evidence.Event, error) bool) {
		for before := uint64(math.MaxUint64); ; {
			events, err := c.read(task, (*bbolt.Cursor).Prev, func(cursor *bbolt.Cursor) ([]byte, []byte) {
				return seekBefore(cursor, indexKey(label(task), before))
			})
			if err != nil {
				yield(evidence.Event{}, err)
			}
			if len(events) == 0 {
				return
			}
			for _, event := range events {
				if !yield(event, nil) {
					return
				}
				before = event.Seq
			}
		}
	}
}

type cursorMove func(*bbolt.Cursor) (key, value []byte)

func (c *Chronicle) read(task string, step, start cursorMove) (events []evidence.Event, _ error) {
	err := c.db.View(func(tx *bbolt.Tx) error {
		chain, cursor, prefix := tx.Bucket(eventsBucket), tx.Bucket(tasksBucket).Cursor(), taskPrefix(label(task))
		for key, _ := start(cursor); bytes.HasPrefix(key, prefix) && len(events) < eventsPerRead; key, _ = step(cursor) {
			event, err := decode(chain.Get(seqOf(key)))
			if err != nil {
				return err
			}
			events = append(events, event)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the Chronicle: %w", err)
	}
	return events, nil
}

// Changed returns a channel that is closed once the task's next event is
// stored. To miss nothing, take it before reading. No writer waits for a follower.
func (c *Chronicle) Changed(task string) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	task = label(task)
	if c.followed[task] == nil {
		c.followed[task] = make(chan struct{})
	}
	return c.followed[task]
}

// Rouse makes a task's followers look again, as an event does.
func (c *Chronicle) Rouse(task string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	task = label(task)
	if changed := c.followed[task]; changed != nil {
		close(changed)
		delete(c.followed, task)
	}
}

// Grown is Changed for the whole chain.
func (c *Chronicle) Grown() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.grown == nil {
		c.grown = make(chan struct{})
	}
	return c.grown
}

func (c *Chronicle) announce(stored []evidence.Event) {
	for _, event := range stored {
		c.Rouse(event.SessionID)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.grown != nil {
		close(c.grown)
		c.grown = nil
	}
}

// Knows reports whether a task has a stored event.
func (c *Chronicle) Knows(task string) (known bool) {
	_ = c.db.View(func(tx *bbolt.Tx) error { // fails only once the database is closed
		known = task != "" && latestOf(tx.Bucket(tasksBucket), label(task)) != nil
		return nil
	})
	return known
}
