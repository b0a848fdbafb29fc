package citadel

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/identity"
)

func checkOf(name, good string, err error) api.Check {
	if err != nil {
		return api.Check{Name: name, Status: api.CheckFail, Message: err.Error(), Fix: api.AsError(err).Fix}
	}
	return api.Check{Name: name, Status: api.CheckOK, Message: good}
}

func warning(name, message, fix string) api.Check {
	return api.Check{Name: name, Status: api.CheckWarn, Message: message, Fix: fix}
}

func kernelRelease() string {
	var system unix.Utsname
	_ = unix.Uname(&system)
	return unix.ByteSliceToString(system.Release[:])
}

func checkKernel() api.Check {
	release := kernelRelease()
	var major, minor int
	_, _ = fmt.Sscanf(release, "%d.%d", &major, &minor)
	if major < 6 || major == 6 && minor < 1 {
		return warning("kernel", "Linux "+release+" is older than any that Runeward is tested on", "boot Linux 6.1 or later")
	}
	return checkOf("kernel", "Linux "+release, nil)
}

func checkGroup(user identity.User) api.Check {
	const name = "group"
	switch _, err := identity.GroupID(identity.UserGroup); {
	case err != nil:
		return warning(name, "there is no group runeward, so only root can connect",
			"sudo groupadd --system runeward, add its users, and restart the daemon")
	case user.In(identity.UserGroup):
		return checkOf(name, "you are in runeward", nil)
	case user.UID == 0:
		return checkOf(name, "you are root; other users need `usermod -aG runeward NAME`", nil)
	}
	return warning(name, "you can connect although you are not in runeward", "check the socket's owner and mode")
}

// checkSecurityModule cannot tell what a policy will deny, only that one applies.
func checkSecurityModule() api.Check {
	const name = "security module"
	read := func(path string) string {
		text, _ := os.ReadFile(path)
		return strings.Trim(string(text), "\n\x00")
	}
	if enforcing := read("/sys/fs/selinux/enforce"); enforcing != "" {
		domain := read("/proc/self/attr/current")
		if enforcing == "1" && !strings.Contains(domain, ":unconfined_") {
			return warning(name, "SELinux confines the daemon as "+domain+", which may deny its mounts",
				"look for denials with `ausearch -m avc -c runewardd`; `chcon -t bin_t` on runewardd lets it run unconfined")
		}
		return checkOf(name, "SELinux does not confine the daemon", nil)
	}
	switch profile := read("/proc/self/attr/apparmor/current"); {
	case strings.HasSuffix(profile, "(enforce)"):
		return warning(name, "AppArmor confines the daemon as "+profile+", which may deny its mounts",
			"look for denials with `journalctl -k -g apparmor`; the profile must allow mount, pivot_root and userns")
	case profile != "":
		return checkOf(name, "AppArmor does not confine the daemon", nil)
	}
	return checkOf(name, "neither SELinux nor AppArmor is active", nil)
}

// checkOwner tries what the caller's own tasks need of the kernel and the state directory.
func (s *Service) checkOwner(caller Caller, a *account) []api.Check {
	owner := a.owner(caller.User)
	_, err := s.Sandboxes.IDMap(owner.HostMaps())
	namespaces := checkOf("user namespaces", "the daemon can make them; unprivileged ones are not needed", err)
	if err != nil {
		namespaces.Fix = "set the sysctl user.max_user_namespaces above 0; kernel.unprivileged_userns_clone may stay 0"
		if !owner.Shifted() {
			namespaces.Status, namespaces.Message = api.CheckWarn, "caches are read-only inside: "+namespaces.Message
		}
	}

	a.layers.RLock()
	err = s.Layout.Probe(s.mountHost(), owner)
	a.layers.RUnlock()
	state := checkOf("state", s.StateDir+" can hold copies", err)
	if space, _ := s.Layout.Space(); err == nil && space.Type == unix.TMPFS_MAGIC {
		state = warning(state.Name, s.StateDir+" is in memory, and will not outlast a reboot", "")
	}
	if state.Status != api.CheckOK {
		state.Fix = "put it on ext4, XFS or Btrfs with ACLs, on a kernel that has the overlay module"
	}

	headroom, err := s.headroom(a)
	return []api.Check{namespaces, state, checkOf("disk space", fmt.Sprintf("your tasks can take %d MiB more", headroom>>20), err)}
}
