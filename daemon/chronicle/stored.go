package chronicle

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/evidence"
)

// Stored is an event as the database has it.
type Stored struct {
	Seq  uint64
	Hash string
	JSON []byte // one line, with its newline
}

func (c *Chronicle) load(count uint64, seqAt func(uint64) uint64) (events []Stored, err error) {
	err = c.db.View(func(tx *bbolt.Tx) error {
		chain := tx.Bucket(eventsBucket)
		for i := range count {
			stored := chain.Get(binary.BigEndian.AppendUint64(nil, seqAt(i)))
			if len(stored) < hashLength {
				return fmt.Errorf("%w: it lacks the event with seq %d", errDamaged, seqAt(i))
			}
			events = append(events, Stored{seqAt(i), string(stored[:hashLength]), bytes.Clone(stored[hashLength:])})
		}
		return nil
	})
	return events, err
}

// Head returns the sequence number of the newest stored event.
func (c *Chronicle) Head() (seq uint64, err error) {
	err = c.db.View(func(tx *bbolt.Tx) error {
		seq = headIn(tx)
		return nil
	})
	return seq, err
}

func headIn(tx *bbolt.Tx) uint64 {
	if key, _ := tx.Bucket(eventsBucket).Cursor().Last(); len(key) == seqLength {
		return binary.BigEndian.Uint64(key)
	}
	return 0
}

// Since returns the next few events of the whole chain past a sequence number.
func (c *Chronicle) Since(seq uint64) ([]Stored, error) {
	head, err := c.Head()
	if err != nil || seq >= head {
		return nil, err
	}
	return c.load(min(head-seq, eventsPerRead), func(i uint64) uint64 { return seq + 1 + i })
}

// Verify checks the stored chain as far as it reaches now, a few events at a time, and returns their number.
func (c *Chronicle) Verify(ctx context.Context) (checked uint64, _ error) {
	head, err := c.Head()
	chain, scopeErr := evidence.NewChain(c.PublicKey(), evidence.ScopeAll)
	for err = cmp.Or(err, scopeErr); checked < head && err == nil; err = cmp.Or(err, ctx.Err()) {
		events, loadErr := c.Since(checked)
		encoded := make([][]byte, len(events))
		for i, event := range events {
			encoded[i] = event.JSON
		}
		_, err = chain.Extend(encoded)
		err, checked = cmp.Or(err, loadErr), checked+uint64(len(events))
	}
	return checked, err
}
