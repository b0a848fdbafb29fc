package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// User is an account in the namespace. Its own group has the same number as it.
type User struct {
	Name   string
	UID    uint32
	Groups []uint32 // supplementary
}

// The ids of the groups runeward and runeward-admin.
const (
	UserGroup  = 47000
	AdminGroup = 47001
)

// The accounts. Only Outsider may not use the daemon.
var (
	Root     = User{Name: "root"}
	Member   = User{Name: "member", UID: 47011, Groups: []uint32{UserGroup}}
	Other    = User{Name: "other", UID: 47012, Groups: []uint32{UserGroup}}
	Admin    = User{Name: "administrator", UID: 47013, Groups: []uint32{UserGroup, AdminGroup}}
	Outsider = User{Name: "outsider", UID: 47014}
	tcpDoor  = User{Name: "runeward-api", UID: 47015}
)

func mountAccounts() error {
	var users, groups []string
	members := map[uint32][]string{}
	for _, user := range []User{Member, Other, Admin, Outsider, tcpDoor} {
		// Homes belong to a daemon's directory, and are found through HOME.
		users = append(users, fmt.Sprintf("%s:x:%d:%[2]d::/nonexistent:/bin/sh", user.Name, user.UID))
		groups = append(groups, fmt.Sprintf("%s:x:%d:", user.Name, user.UID))
		for _, gid := range user.Groups {
			members[gid] = append(members[gid], user.Name)
		}
	}
	for gid, name := range map[uint32]string{UserGroup: "runeward", AdminGroup: "runeward-admin"} {
		groups = append(groups, fmt.Sprintf("%s:x:%d:%s", name, gid, strings.Join(members[gid], ",")))
	}
	return errors.Join(overlayEntries("/etc/passwd", users), overlayEntries("/etc/group", groups))
}

// overlayEntries mounts over a file a copy in which entries replace those of the same name.
func overlayEntries(path string, entries []string) error {
	original, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	kept := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(original)), "\n"), func(line string) bool {
		name, _, _ := strings.Cut(line, ":")
		return slices.ContainsFunc(entries, func(entry string) bool { return strings.HasPrefix(entry, name+":") })
	})
	private := filepath.Join(scratch, filepath.Base(path))
	if err := os.WriteFile(private, []byte(strings.Join(append(kept, entries...), "\n")+"\n"), 0o644); err != nil {
		return err
	}
	return os.NewSyscallError("mount "+path, unix.Mount(private, path, "", unix.MS_BIND, ""))
}

func unmountAccounts() error {
	return errors.Join(unix.Unmount("/etc/passwd", unix.MNT_DETACH), unix.Unmount("/etc/group", unix.MNT_DETACH))
}
