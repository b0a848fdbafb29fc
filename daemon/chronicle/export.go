package chronicle

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
)

const eventsPerRead = 256

// Export returns a task's events as the JSON of an [evidence.Bundle].
func (c *Chronicle) Export(task string) ([]byte, error) {
	if task == "" {
		return nil, api.Errorf(api.KindRequest, "no task to export").WithFix("name one; `runeward tasks` lists them")
	}
	public := c.key.Public().(ed25519.PublicKey)
	bundle := evidence.Bundle{
		KeyID:     evidence.KeyID(public),
		PublicKey: base64.StdEncoding.EncodeToString(public),
		Scope:     evidence.ScopeSessionPrefix + label(task),
	}
	err := c.Each(task, func(event evidence.Event) bool {
		bundle.Events = append(bundle.Events, event)
		return true
	})
	if err != nil {
		return nil, err
	}
	if len(bundle.Events) == 0 {
		return nil, api.Errorf(api.KindNotFound, "the Chronicle has no events of task %q", task).
			WithFix("`runeward tasks` lists your tasks")
	}
	var out bytes.Buffer
	encoder := newEncoder(&out)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(bundle); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// Each visits a task's events, queued witnesses included, oldest first, until
// visit returns false. No transaction is open while visit runs.
func (c *Chronicle) Each(task string, visit func(evidence.Event) bool) error {
	if err := c.flush(); err != nil {
		return err
	}
	for from := uint64(0); ; {
		events, err := c.read(label(task), from)
		if err != nil {
			return fmt.Errorf("read the Chronicle: %w", err)
		}
		for _, event := range events {
			if !visit(event) {
				return nil
			}
			from = event.Seq + 1
		}
		if len(events) < eventsPerRead {
			return nil
		}
	}
}

// read returns the next few of a task's events, starting at a sequence number.
func (c *Chronicle) read(task string, from uint64) (events []evidence.Event, err error) {
	err = c.db.View(func(tx *bbolt.Tx) error {
		chain, cursor, prefix := tx.Bucket(eventsBucket), tx.Bucket(tasksBucket).Cursor(), taskPrefix(task)
		key, _ := cursor.Seek(indexKey(task, from))
		for ; bytes.HasPrefix(key, prefix) && len(events) < eventsPerRead; key, _ = cursor.Next() {
			event, err := decode(chain.Get(seqOf(key)))
			if err != nil {
				return err
			}
			events = append(events, event)
		}
		return nil
	})
	return events, err
}
