package evidence

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// EventError names the first event that fails.
type EventError struct {
	Place int    // in the file, from 1
	Seq   uint64 // zero if the event is missing or unreadable
	Err   error
}

func (e *EventError) Error() string {
	if e.Seq == 0 {
		return fmt.Sprintf("event %d: %v", e.Place, e.Err)
	}
	return fmt.Sprintf("event %d (seq %d): %v", e.Place, e.Seq, e.Err)
}

// Chain checks a run of events from its start, as many at a time as its caller likes.
type Chain struct {
	key      ed25519.PublicKey
	session  string
	partial  bool
	previous Event
	count    int
}

// NewChain expects the events of a scope, signed by key.
func NewChain(key ed25519.PublicKey, scope string) (*Chain, error) {
	session, partial := strings.CutPrefix(scope, ScopeSessionPrefix)
	if !partial && scope != "" && scope != ScopeAll {
		return nil, fmt.Errorf("unknown scope %.64q", scope)
	}
	return &Chain{key: key, session: session, partial: partial}, nil
}

// Extend decodes and checks the next events. Its error is an [EventError].
func (c *Chain) Extend(encoded [][]byte) ([]Event, error) {
	events := make([]Event, len(encoded))
	bad, failure := OnEveryCore(len(events), func(i int) error { return events[i].Decode(encoded[i], c.key) })
	for i := range events {
		c.count++
		err := failure
		if i != bad {
			err = c.checkLink(&events[i])
		}
		if err != nil {
			return nil, &EventError{Place: c.count, Seq: events[i].Seq, Err: err}
		}
		c.previous = events[i]
	}
	return events, nil
}

// Decode reads an event's JSON, and checks that key signed just that.
func (e *Event) Decode(encoded []byte, key ed25519.PublicKey) error {
	odd, err := decodeStrictly(encoded, e)
	switch {
	case err != nil:
		return err
	case odd.unknown != nil:
		return odd.unknown
	case e.Hash != e.Digest():
		return errors.New("its content does not match its hash")
	case e.KeyID != "" && e.KeyID != KeyID(key):
		return errors.New("it names another key")
	case !signedBy(key, e.Hash, e.Sig):
		return errors.New("its signature is not valid")
	case e.wantsSeal() && (odd.omitted != "" || e.KeyID == ""):
		return fmt.Errorf("its %s was removed", cmp.Or(odd.omitted, "key_id"))
	case e.wantsSeal() && e.Time.Location() != time.UTC:
		return errors.New("its time was rewritten for another zone")
	}
	return nil
}

func (c *Chain) checkLink(e *Event) error {
	consecutive := e.Seq == c.previous.Seq+1
	sessionPrev, linked := e.Meta[MetaSessionPrev]
	switch {
	case c.partial && e.SessionID != c.session:
		return errors.New("it belongs to another session")
	case e.Seq <= c.previous.Seq:
		return errors.New("it is out of order")
	case !c.partial && !consecutive, c.partial && linked && sessionPrev != c.previous.Hash:
		return errors.New("the event before it is missing or out of order")
	case consecutive && e.PrevHash != c.previous.Hash:
		return errors.New("it does not link to the event before it")
	}
	return nil
}

// OnEveryCore does the work for each number below n. It returns the least for
// which that fails, or n; the work has been done for all below that one.
func OnEveryCore(n int, work func(i int) error) (bad int, failure error) {
	var next atomic.Int64
	var mu sync.Mutex
	var workers sync.WaitGroup
	bad = n
	worker := func() {
		for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
			if err := work(i); err != nil {
				next.Store(int64(n))
				mu.Lock()
				if i < bad {
					bad, failure = i, err
				}
				mu.Unlock()
			}
		}
	}
	const worthACore = 8 // fewer signatures are done before another thread has woken
	for range min(n/worthACore, runtime.GOMAXPROCS(0)) - 1 {
		workers.Go(worker)
	}
	worker()
	workers.Wait()
	return bad, failure
}
