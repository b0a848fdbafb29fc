// Package store keeps the daemon's records in bbolt.
//
// Records are grouped by owner, and each is decoded alone, so a damaged one
// costs only itself. The field names of the record types are the stored
// format: changing one needs a new [Format] and a migration.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/identity"
)

// Format is the version of the state directory's layout and records.
const Format = 1

// FileName is the database's, in the state directory.
const FileName = api.DatabaseFile

var (
	metaBucket      = []byte("meta")
	ownersBucket    = []byte("owners")
	formatKey       = []byte("format")
	slotKey         = []byte("slot")
	acceptWeakerKey = []byte("accept-weaker")
)

// Store is the open database. Its lock also keeps a second daemon out of the state directory.
type Store struct{ *bbolt.DB }

// Open opens or makes the database in dir.
func Open(dir string) (*Store, error) {
	path := filepath.Join(dir, FileName)
	// The wait covers a daemon that has been killed but has not yet gone.
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: 2 * time.Second, FreelistType: bbolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another daemon is using %s; stop it, or set RUNEWARD_STATE_DIR to another directory", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	db.AllocSize = 1 << 20
	if err := db.Update(checkFormat); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return &Store{db}, nil
}

func checkFormat(tx *bbolt.Tx) error {
	want := strconv.Itoa(Format)
	if meta := tx.Bucket(metaBucket); meta != nil {
		if found := string(meta.Get(formatKey)); found != want {
			return fmt.Errorf("its state format is %q and this runewardd reads %s; install the newer release that wrote it", found, want)
		}
		return nil
	}
	meta, err := tx.CreateBucket(metaBucket)
	if err != nil {
		return err
	}
	_, err = tx.CreateBucket(ownersBucket)
	return errors.Join(err, meta.Put(formatKey, []byte(want)))
}

func ownerKey(uid uint32) []byte { return binary.BigEndian.AppendUint32(nil, uid) }

// Slots returns each known owner's [identity.Owner.Slot], by uid.
func (s *Store) Slots() (map[uint32]uint32, error) {
	slots := map[uint32]uint32{}
	return slots, s.View(func(tx *bbolt.Tx) error {
		owners := tx.Bucket(ownersBucket)
		return owners.ForEachBucket(func(key []byte) error {
			slot, err := strconv.ParseUint(string(owners.Bucket(key).Get(slotKey)), 10, 32)
			slots[binary.BigEndian.Uint32(key)] = uint32(slot)
			return err
		})
	})
}

// AddOwner gives a new owner the next slot, for good.
func (s *Store) AddOwner(uid uint32) (slot uint32, err error) {
	err = s.Update(func(tx *bbolt.Tx) error {
		_, slot, err = addOwner(tx, func(uint32) uint32 { return uid })
		return err
	})
	return slot, err
}

func addOwner(tx *bbolt.Tx, uidOf func(slot uint32) uint32) (*bbolt.Bucket, uint32, error) {
	owners := tx.Bucket(ownersBucket)
	next, err := owners.NextSequence()
	if err != nil {
		return nil, 0, err
	}
	if next > identity.MaxOwners {
		return nil, 0, fmt.Errorf("this host already has %d Runeward users and tenants", identity.MaxOwners)
	}
	slot := uint32(next - 1)
	owner, err := owners.CreateBucket(ownerKey(uidOf(slot)))
	if err != nil {
		return nil, 0, err
	}
	return owner, slot, owner.Put(slotKey, fmt.Append(nil, slot))
}

// AcceptsWeaker reports whether an administrator has accepted the host's gaps.
func (s *Store) AcceptsWeaker() (accepted bool) {
	_ = s.View(func(tx *bbolt.Tx) error {
		accepted = string(tx.Bucket(metaBucket).Get(acceptWeakerKey)) == "true"
		return nil
	})
	return accepted
}

// SetAcceptsWeaker stores an administrator's choice.
func SetAcceptsWeaker(tx *bbolt.Tx, accepted bool) error {
	return tx.Bucket(metaBucket).Put(acceptWeakerKey, strconv.AppendBool(nil, accepted))
}
