//go:build guest

package guest

import "testing"

func mainJob(t *testing.T, m *machine) { editAndCommit(m.as(t, member).in("app")) }

func mainJobWithoutUserNamespaces(t *testing.T, m *machine) {
	root, user := m.as(t, "root"), m.as(t, member)
	user.run("unshare --user true")
	root.run("sysctl kernel.unprivileged_userns_clone=0; systemctl restart runeward")
	user.fails("unshare --user true", 1, "Operation not permitted")
	editAndCommit(user.in("restricted"))
	editAndCommit(root.in("restricted"))
	doctor(t, m)
}

func editAndCommit(user login) {
	user.t.Helper()
	const files = "grep -r . --exclude-dir .git | sort"
	user.run(`echo private >~/private; echo old >edited; echo old >deleted; git init -q; git add .
		git config user.name test; git config user.email test@example.test; git commit -qm first`)

	user.run(`runeward exec -- sh -ec 'echo new >edited; echo new >created; rm deleted; git add .; git commit -qm second'`,
		"~ edited", "+ created", "- deleted")
	user.prints(files, "deleted:old\nedited:old")
	user.fails("runeward exec -- cat ~/private", 1, "No such file")
	user.fails("runeward exec -- touch /usr/file", 1, "Read-only file system")

	user.run("runeward commit", "committed")
	user.prints(files, "created:new\nedited:new")
	user.prints("git log --format=%s; git status --short", "second\nfirst")

	user.run("runeward exec -- rm created; runeward rollback", "rolled back 1 change")
	user.run("runeward status", "no changes")

	user.run("runeward undo", "undid checkpoint 1")
	user.prints(files, "deleted:old\nedited:old")
	user.prints("git log --format=%s; git status --short", "first")
	user.run("runeward chronicle export | runeward chronicle verify -")
}

// network shows that the unit's hardening leaves the proxy, nftables and eBPF working.
func network(t *testing.T, m *machine) {
	const fetch = "runeward exec -- bash -c 'cat </dev/tcp/mock.test/7000'"
	root, user := m.as(t, "root"), m.as(t, member).in("network")
	root.run("systemd-run --unit mock systemd-socket-activate --inetd --accept --listen 127.0.0.1:7000 echo greetings")
	root.run("echo 127.0.0.1 mock.test >>/etc/hosts")
	root.await("grep greetings </dev/tcp/127.0.0.1/7000")

	user.run("runeward exec -- curl -s http://api.example/", "net: api.example:80 · refused")
	user.fails(fetch, 1, "net: mock.test:7000 · refused")
	user.run("runeward rules allow mock.test:7000 --yes")
	user.run(fetch, "greetings", "tunneled")
	root.run("systemctl stop mock")
}
