package identity

import (
	"slices"
	"syscall"
)

// Each owner has a range of host ids that belong to no account. The ranges
// lie above those that systemd and shadow give to users and containers.
const (
	firstRangeID = 0x7000_0000
	rangeSize    = 1 << 16

	// MaxOwners is how many ranges there are.
	MaxOwners = 4000

	// Offsets in a range. Those below sandboxIDs are ids inside a user namespace.
	sandboxIDs = 65533
	initID     = 65532
	proxyID    = 65533

	// StrayID is the owner, on disk, of what host root creates through a
	// mount that is id-mapped for a [Owner.Shifted] owner.
	StrayID = 65534
)

// Owner is a user with its range of ids.
type Owner struct {
	User
	Slot uint32
}

func (o Owner) rangeStart() uint32 { return firstRangeID + o.Slot*rangeSize }

// Shifted reports whether the owner's sandboxes get a user namespace, which
// they do for root: no sandbox process may have host uid 0.
func (o Owner) Shifted() bool { return o.UID == 0 }

// Inside is the user that commands run as, in the sandbox's own terms.
func (o Owner) Inside() User {
	if o.Shifted() {
		return User{}
	}
	return o.User
}

// HostIDs are the uid and gid that the host sees on commands and their files.
func (o Owner) HostIDs() (uid, gid int) {
	if o.Shifted() {
		return int(o.rangeStart()), int(o.rangeStart())
	}
	return int(o.UID), int(o.GID)
}

// InitUID is the uid of a sandbox's PID 1, in the sandbox's own terms.
func (o Owner) InitUID() uint32 {
	if o.Shifted() {
		return initID
	}
	return o.rangeStart() + initID
}

// FilesUser is the user that the owner's files worker runs as.
func (o Owner) FilesUser() User {
	if o.Shifted() {
		return User{Groups: o.Groups} // gid 0, which the id map covers
	}
	return o.User
}

// ProxyUser is the user that the owner's proxy worker runs as.
func (o Owner) ProxyUser() User {
	id := o.rangeStart() + proxyID
	return User{UID: id, GID: id}
}

// NamespaceMap is the uid and gid map of a shifted owner's user namespace.
func (o Owner) NamespaceMap() syscall.SysProcIDMap {
	return syscall.SysProcIDMap{ContainerID: 0, HostID: int(o.rangeStart()), Size: sandboxIDs}
}

// MountMaps are the id maps, from disk to host, for mounts of the owner's files.
//
// A shifted owner's files move into its range. Host root needs a mapping too,
// or overlayfs could not write its work directory. An ordinary owner's ids
// stay and nobody else's are mapped, so that overlayfs, which reads a layer
// with the daemon's capabilities, cannot use them on other people's files.
func (o Owner) MountMaps() (uids, gids []syscall.SysProcIDMap) {
	if o.Shifted() {
		both := []syscall.SysProcIDMap{o.NamespaceMap(), {ContainerID: StrayID, HostID: 0, Size: 1}}
		return both, both
	}
	const maxGroups = 128 // a map is written as at most one page of text
	groups := slices.DeleteFunc(slices.Clone(o.Groups), func(gid uint32) bool { return gid == o.GID })
	for _, gid := range append(groups[:min(len(groups), maxGroups)], o.GID) {
		gids = append(gids, unchanged(gid))
	}
	return []syscall.SysProcIDMap{unchanged(o.UID)}, gids
}

func unchanged(id uint32) syscall.SysProcIDMap {
	return syscall.SysProcIDMap{ContainerID: int(id), HostID: int(id), Size: 1}
}
