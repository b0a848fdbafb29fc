//go:build guest

package guest

import "testing"

const (
	installRelease = "dpkg --install /payload/release.deb"
	// leftovers prints the daemon's mounts in any namespace, its processes and its cgroups.
	leftovers = `grep -hs /var/lib/runeward /proc/[0-9]*/mountinfo || true
		pgrep -a 'runeward|^exe$' || true
		pgrep -axf 'sleep infinity' || true
		find /sys/fs/cgroup -type d -name 'runeward*' ! -name runeward.socket`
)

func install(t *testing.T, m *machine) {
	root := m.as(t, "root")
	root.run(installRelease)
	root.run("useradd -m " + outsider)
	for _, user := range []string{member, other} {
		root.run("useradd -m " + user + "; usermod -aG runeward " + user)
	}
	root.prints("stat -c '%U:%G %a' /run/runeward/runeward.sock", "root:runeward 660")
	root.prints("systemctl is-enabled runeward.socket runeward-tcp.socket", "enabled\ndisabled")
}

func activate(t *testing.T, m *machine) {
	root := m.as(t, "root")
	root.prints(property("ActiveState"), "inactive")
	m.as(t, member).in("first").prints("runeward exec -- id -un 2>/dev/null", member)
	root.prints(property("ActiveState"), "active")
	root.prints(property("StatusText"), "serving")
}

func doctor(t *testing.T, m *machine) {
	const statuses = `runeward doctor --json | grep -oE '"status": ?"[a-z]+"' | cut -d '"' -f 4 | sort -u`
	for _, user := range []string{member, "root"} {
		login := m.as(t, user)
		report := login.run("runeward doctor")
		if got := login.run(statuses); got != "ok" {
			t.Errorf("doctor is not clean for %s:\n%s", user, report)
		}
	}
}

func installFailpoints(t *testing.T, m *machine) {
	m.as(t, "root").run("dpkg --install /payload/failpoints.deb")
}

func remove(t *testing.T, m *machine) {
	root, user := m.as(t, "root"), m.as(t, member).in("kept")
	user.run("runeward exec -- sh -c 'echo work >file'; runeward path")
	attached := user.attach()
	root.run("echo '# edited' >>/etc/runeward/host.toml")
	root.run(leftovers, "/var/lib/runeward/copies/", "runewardd", "sleep infinity", "/sys/fs/cgroup/")

	root.run("dpkg --remove runeward")
	attached.ends(killed, stopping)
	root.prints(leftovers, "")
	root.run("test ! -e /run/runeward; test ! -e /usr/bin/runeward")

	root.run(installRelease)
	root.prints("tail -n 1 /etc/runeward/host.toml", "# edited")
	user.prints("runeward exec -- cat file 2>/dev/null", "work")
}

func purge(t *testing.T, m *machine) {
	root, user := m.as(t, "root"), m.as(t, member).in("kept")
	user.run("echo real >own; runeward path")
	root.run("dpkg --purge runeward")
	root.prints(leftovers, "")
	root.prints("find /etc /run /usr /var/lib -xdev -name '*runeward*'", "")
	user.prints("cat own", "real")
}
