package store

import (
	"encoding/binary"
	"fmt"
	"strconv"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/daemon/identity"
)

var (
	tenantKey = []byte("tenant")
	patronKey = []byte("patron")
)

// Tenancy names an owner that is a tenant. It is zero for a Unix user.
type Tenancy struct {
	Patron uint32
	Name   string
}

// AddTenant gives a new tenant the next slot, and the uid that goes with it, for good.
func (s *Store) AddTenant(tenancy Tenancy) (uid, slot uint32, err error) {
	err = s.Update(func(tx *bbolt.Tx) error {
		var owner *bbolt.Bucket
		if owner, slot, err = addOwner(tx, identity.TenantID); err != nil {
			return err
		}
		if err := owner.Put(tenantKey, []byte(tenancy.Name)); err != nil {
			return err
		}
		return owner.Put(patronKey, fmt.Append(nil, tenancy.Patron))
	})
	return identity.TenantID(slot), slot, err
}

// Tenants returns every tenant, by its uid.
func (s *Store) Tenants() (map[uint32]Tenancy, error) {
	tenants := map[uint32]Tenancy{}
	return tenants, s.View(func(tx *bbolt.Tx) error {
		owners := tx.Bucket(ownersBucket)
		return owners.ForEachBucket(func(key []byte) error {
			owner := owners.Bucket(key)
			if owner.Get(tenantKey) == nil {
				return nil
			}
			patron, err := strconv.ParseUint(string(owner.Get(patronKey)), 10, 32)
			tenants[binary.BigEndian.Uint32(key)] = Tenancy{Patron: uint32(patron), Name: string(owner.Get(tenantKey))}
			return err
		})
	})
}
