// Package identity says who a caller is, and which host ids stand in for it.
package identity

import (
	"fmt"
	"os/user"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The groups that may use and administer the daemon.
const (
	UserGroup  = "runeward"
	AdminGroup = "runeward-admin"
)

// User is a Unix user with the groups that its process had.
type User struct {
	UID    uint32
	GID    uint32
	Groups []uint32 // supplementary, sorted

	// Tenant, if set, names an account beneath the Unix user Patron, whose groups these are. UID is then a [TenantID].
	Tenant string `json:",omitempty"`
	Patron uint32 `json:",omitempty"`
}

// Key is equal for users with equal rights. No two tenants have.
func (u User) Key() string { return fmt.Sprint(u.UID, u.GID, u.Groups) + u.Tenant }

// In reports whether the user is in the named group.
func (u User) In(group string) bool {
	gid, err := GroupID(group)
	return err == nil && u.HasGroup(gid)
}

// HasGroup reports whether gid is one of the user's groups.
func (u User) HasGroup(gid uint32) bool { return u.GID == gid || slices.Contains(u.Groups, gid) }

// IsAdmin reports whether the user may see everyone's tasks and change the host's settings. No tenant may.
func (u User) IsAdmin() bool { return !u.IsTenant() && (u.UID == 0 || u.In(AdminGroup)) }

// UserID looks up a user.
func UserID(name string) (uint32, error) {
	account, err := user.Lookup(name)
	if err != nil {
		return 0, err
	}
	uid, err := strconv.ParseUint(account.Uid, 10, 32)
	return uint32(uid), err
}

// GroupID looks up a group.
func GroupID(name string) (uint32, error) {
	group, err := user.LookupGroup(name)
	if err != nil {
		return 0, err
	}
	gid, err := strconv.ParseUint(group.Gid, 10, 32)
	return uint32(gid), err
}

// Peer returns what the kernel noted about a Unix socket's peer when it connected.
func Peer(socket int) (who User, pid int, err error) {
	credentials, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return User{}, 0, fmt.Errorf("read peer credentials: %w", err)
	}
	groups, err := peerGroups(socket)
	if err != nil {
		return User{}, 0, fmt.Errorf("read peer groups: %w", err)
	}
	slices.Sort(groups)
	return User{UID: credentials.Uid, GID: credentials.Gid, Groups: slices.Compact(groups)}, int(credentials.Pid), nil
}

func peerGroups(socket int) ([]uint32, error) {
	size := uint32(32 * 4)
	for {
		groups := make([]uint32, size/4)
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(socket), unix.SOL_SOCKET, unix.SO_PEERGROUPS,
			uintptr(unsafe.Pointer(&groups[0])), uintptr(unsafe.Pointer(&size)), 0)
		switch errno {
		case 0:
			return groups[:size/4], nil
		case unix.ERANGE: // size now holds what is needed
		default:
			return nil, errno
		}
	}
}
