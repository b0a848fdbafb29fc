package identity

import (
	"fmt"
	"syscall"
)

// Each owner has a range of host ids that belong to no account. The ranges
// lie above those that systemd and shadow give to users and containers. The
// ids of each owner's init and proxy follow the last range.
const (
	firstRangeID = 0x7000_0000

	// RangeSize is how many users and groups a user namespace has, from 0 up.
	RangeSize = 1 << 16
	// MaxOwners is how many ranges there are.
	MaxOwners = 4000
	// NamespaceInitUID is the uid of PID 1 inside a user namespace.
	NamespaceInitUID = RangeSize

	firstServiceID = firstRangeID + MaxOwners*RangeSize
)

// Owner is a user with its range of ids, as one of its tasks knows it.
type Owner struct {
	User
	Slot uint32
	// As, if set, puts the task in a user namespace, where commands run as that user.
	As *User
}

func (o Owner) rangeStart() uint32 { return firstRangeID + o.Slot*RangeSize }
func (o Owner) initID() uint32     { return firstServiceID + 2*o.Slot }

// Shifted reports whether the task's sandboxes get a user namespace. Root's
// always do: no sandbox process may have host uid 0.
func (o Owner) Shifted() bool { return o.UID == 0 || o.As != nil || o.IsTenant() }

// Inside is the user that commands run as, in the sandbox's own terms.
func (o Owner) Inside() User {
	switch {
	case o.As != nil:
		return *o.As
	case o.Shifted():
		return User{}
	}
	return o.User
}

// HostIDs are the uid and gid that the host sees on commands and their files.
func (o Owner) HostIDs() (uid, gid int) {
	inside := o.Inside()
	if o.Shifted() {
		return int(o.rangeStart() + inside.UID), int(o.rangeStart() + inside.GID)
	}
	return int(inside.UID), int(inside.GID)
}

// InitUID is the uid of a sandbox's PID 1, in the sandbox's own terms.
func (o Owner) InitUID() uint32 {
	if o.Shifted() {
		return NamespaceInitUID
	}
	return o.initID()
}

// FilesUser is the user that the owner's files worker runs as. A tenant's has its patron's ids, and a key of its own.
func (o Owner) FilesUser() User {
	own := o.User
	if own.UID = o.Unix().UID; own.UID == 0 {
		own.GID = 0 // which the id map covers
	}
	return own
}

// ProxyUser is the user that the owner's proxy worker runs as.
func (o Owner) ProxyUser() User {
	id := o.initID() + 1
	return User{UID: id, GID: id}
}

// NamespaceMap maps the users and groups of a user namespace, and so of an image, to the owner's range.
func (o Owner) NamespaceMap() syscall.SysProcIDMap { return span(0, o.rangeStart(), RangeSize) }

// InitMap adds PID 1 to that namespace.
func (o Owner) InitMap() syscall.SysProcIDMap { return span(NamespaceInitUID, o.initID(), 1) }

func span(from, to, size uint32) syscall.SysProcIDMap {
	return syscall.SysProcIDMap{ContainerID: int(from), HostID: int(to), Size: int(size)}
}

// Maps lead from the ids on a disk to those that the host sees through a mount.
type Maps struct{ UIDs, GIDs []syscall.SysProcIDMap }

// Key is equal for equal maps.
func (m Maps) Key() string { return fmt.Sprint(m.UIDs, m.GIDs) }
