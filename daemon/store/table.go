package store

import (
	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/wire"
)

// Table is one kind of an owner's records, by key.
type Table[T any] string

func (t Table[T]) bucket(tx *bbolt.Tx, uid uint32) *bbolt.Bucket {
	owner := tx.Bucket(ownersBucket).Bucket(ownerKey(uid))
	if owner == nil {
		return nil
	}
	return owner.Bucket([]byte(t))
}

// Put stores a record of an owner that [Store.AddOwner] has added.
func (t Table[T]) Put(tx *bbolt.Tx, uid uint32, key string, record T) error {
	encoded, err := wire.Marshal(record)
	if err != nil {
		return err
	}
	bucket, err := tx.Bucket(ownersBucket).Bucket(ownerKey(uid)).CreateBucketIfNotExists([]byte(t))
	if err != nil {
		return err
	}
	return bucket.Put([]byte(key), encoded)
}

// Delete removes a record, if there is one.
func (t Table[T]) Delete(tx *bbolt.Tx, uid uint32, key string) error {
	if bucket := t.bucket(tx, uid); bucket != nil {
		return bucket.Delete([]byte(key))
	}
	return nil
}

// Get returns a record, if there is a readable one.
func (t Table[T]) Get(s *Store, uid uint32, key string) (record T, found bool) {
	_ = s.View(func(tx *bbolt.Tx) error {
		if bucket := t.bucket(tx, uid); bucket != nil {
			found = wire.Unmarshal(bucket.Get([]byte(key)), &record) == nil
		}
		return nil
	})
	return record, found
}

// All returns an owner's readable records, and the keys of the others.
func (t Table[T]) All(s *Store, uid uint32) (records map[string]T, damaged []string, err error) {
	records = map[string]T{}
	err = s.View(func(tx *bbolt.Tx) error {
		bucket := t.bucket(tx, uid)
		if bucket == nil {
			return nil
		}
		return bucket.ForEach(func(key, encoded []byte) error {
			var record T
			if wire.Unmarshal(encoded, &record) != nil {
				damaged = append(damaged, string(key))
			} else {
				records[string(key)] = record
			}
			return nil
		})
	})
	return records, damaged, err
}
