package store

import (
	"bytes"
	"fmt"
	"strconv"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/wire"
)

// Each visits, in the order of their keys, the readable records whose keys
// start with prefix and are not before prefix+from, until visit returns false.
func (t Table[T]) Each(s *Store, uid uint32, prefix, from string, visit func(T) bool) error {
	return s.View(func(tx *bbolt.Tx) error {
		bucket := t.bucket(tx, uid)
		if bucket == nil {
			return nil
		}
		cursor := bucket.Cursor()
		for key, encoded := cursor.Seek([]byte(prefix + from)); key != nil && bytes.HasPrefix(key, []byte(prefix)); key, encoded = cursor.Next() {
			var record T
			if wire.Unmarshal(encoded, &record) == nil && !visit(record) {
				break
			}
		}
		return nil
	})
}

// Position is the key, after its prefix, of a numbered record.
func Position(number int64) string { return fmt.Sprintf("%016x", number) }

// Append stores the next numbered record under a prefix, and lets go of the one that is no longer among the latest.
func (t Table[T]) Append(tx *bbolt.Tx, uid uint32, prefix string, latest int64, record func(number int64) T) error {
	var last int64
	if bucket := t.bucket(tx, uid); bucket != nil {
		cursor := bucket.Cursor()
		for key, _ := cursor.Seek([]byte(prefix)); key != nil && bytes.HasPrefix(key, []byte(prefix)); key, _ = cursor.Next() {
			last, _ = strconv.ParseInt(string(key[len(prefix):]), 16, 64)
		}
	}
	if err := t.Delete(tx, uid, prefix+Position(last+1-latest)); err != nil {
		return err
	}
	return t.Put(tx, uid, prefix+Position(last+1), record(last+1))
}

// DeleteAll removes the records whose keys start with prefix.
func (t Table[T]) DeleteAll(tx *bbolt.Tx, uid uint32, prefix string) error {
	bucket := t.bucket(tx, uid)
	if bucket == nil {
		return nil
	}
	cursor := bucket.Cursor()
	// A cursor that moves on from a deletion can skip a key, so it seeks again.
	for key, _ := cursor.Seek([]byte(prefix)); key != nil && bytes.HasPrefix(key, []byte(prefix)); {
		next := bytes.Clone(key)
		if err := cursor.Delete(); err != nil {
			return err
		}
		key, _ = cursor.Seek(next)
	}
	return nil
}
