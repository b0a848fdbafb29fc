package chronicle

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/evidence"
)

var (
	// eventsBucket maps a sequence number to the event's hash followed by its JSON.
	eventsBucket = []byte("chronicle.events")
	// tasksBucket maps a task and a sequence number to the event's hash.
	tasksBucket = []byte("chronicle.tasks")
	// stateBucket holds runningKey from Open to Close.
	stateBucket = []byte("chronicle.state")
	runningKey  = []byte("running")
)

const (
	hashLength = 64
	seqLength  = 8
)

var errDamaged = errors.New("the Chronicle's database is damaged")

// prepareBuckets returns the id of the key that signed the last event, if there is one.
func prepareBuckets(tx *bbolt.Tx) (string, error) {
	for _, name := range [][]byte{eventsBucket, tasksBucket, stateBucket, regimesBucket, policiesBucket} {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return "", err
		}
	}
	return lastSigner(tx)
}

func lastSigner(tx *bbolt.Tx) (string, error) {
	seq, stored := tx.Bucket(eventsBucket).Cursor().Last()
	if seq == nil {
		return "", nil
	}
	last, err := decode(stored)
	return last.KeyID, err
}

// extend numbers, links, signs and stores copies of the events.
func (c *Chronicle) extend(tx *bbolt.Tx, events []evidence.Event) error {
	chain, index := tx.Bucket(eventsBucket), tx.Bucket(tasksBucket)
	chain.FillPercent = 1 // keys only ever rise
	var head evidence.Event
	if seq, stored := chain.Cursor().Last(); seq != nil {
		if len(seq) != seqLength || len(stored) < hashLength {
			return errDamaged
		}
		head.Seq, head.Hash = binary.BigEndian.Uint64(seq), string(stored[:hashLength])
	}
	linked, signed := slices.Clone(events), make([]Stored, len(events))
	for i := range linked {
		event := &linked[i]
		event.Seq, event.PrevHash = head.Seq+1, head.Hash
		event.Meta = maps.Clone(event.Meta)
		event.Meta[evidence.MetaSessionPrev], event.Meta[evidence.MetaSeal] = string(latestOf(index, event.SessionID)), "required"
		event.Hash = event.Digest()
		if err := index.Put(indexKey(event.SessionID, event.Seq), []byte(event.Hash)); err != nil {
			return err
		}
		head = *event
	}
	if err := signAll(c.key, linked, signed); err != nil {
		return err
	}
	for _, event := range signed {
		if err := chain.Put(binary.BigEndian.AppendUint64(nil, event.Seq), append([]byte(event.Hash), event.JSON...)); err != nil {
			return err
		}
	}
	tx.OnCommit(func() { c.announce(linked) })
	return nil
}

// signAll signs and encodes events that have their hashes.
func signAll(key ed25519.PrivateKey, events []evidence.Event, signed []Stored) error {
	sign := func(i int) error {
		events[i].SignHash(key)
		var line bytes.Buffer
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false) // a shell's && and > stay readable
		err := encoder.Encode(&events[i])
		signed[i] = Stored{events[i].Seq, events[i].Hash, line.Bytes()}
		return err
	}
	_, err := evidence.OnEveryCore(len(events), sign)
	return err
}

func decode(stored []byte) (event evidence.Event, err error) {
	if len(stored) < hashLength {
		return event, errDamaged
	}
	if err := json.Unmarshal(stored[hashLength:], &event); err != nil {
		return event, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return event, nil
}

// taskPrefix ends in a byte that UTF-8 never uses, so no task's keys lie among another's.
func taskPrefix(task string) []byte { return append([]byte(task), 0xff) }

func indexKey(task string, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(taskPrefix(task), seq)
}

func seqOf(indexKey []byte) []byte { return indexKey[len(indexKey)-seqLength:] }

// latestOf returns a task's last value in a bucket whose keys are those of [indexKey].
func latestOf(bucket *bbolt.Bucket, task string) []byte {
	if key, value := seekBefore(bucket.Cursor(), indexKey(task, math.MaxUint64)); bytes.HasPrefix(key, taskPrefix(task)) {
		return value
	}
	return nil
}

// seekBefore moves to the greatest key below limit.
func seekBefore(cursor *bbolt.Cursor, limit []byte) (key, value []byte) {
	if beyond, _ := cursor.Seek(limit); beyond == nil {
		return cursor.Last()
	}
	return cursor.Prev()
}
