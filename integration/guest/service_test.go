//go:build guest

package guest

import (
	"regexp"
	"testing"
)

const (
	// killed is the exit code of a command that Runeward or the kernel ended.
	killed   = 128 + 9
	stopping = "runeward: stopped: the daemon is stopping"
)

// property is a command that prints one of the service's properties.
func property(name string) string { return "systemctl show --value -p " + name + " runeward" }

// is is a condition on one of the service's properties.
func is(name, value string) string { return `[ "$(` + property(name) + `)" = "` + value + `" ]` }

func writeSettings(root login, settings string) {
	root.t.Helper()
	root.run("cat >/etc/runeward/host.toml <<'END'\n" + settings + "\nEND")
}

// configure returns once the daemon has applied the settings.
func configure(root login, settings string) {
	root.t.Helper()
	const reloads = "journalctl -q -u runeward -g ^reloaded | wc -l || true"
	writeSettings(root, settings)
	before := root.run(reloads)
	root.run("systemctl reload runeward")
	root.await(`[ "$(` + reloads + `)" -gt ` + before + " ]")
}

func reload(t *testing.T, m *machine) {
	const hole = "runeward exec --pass-env USER -- true"
	root, user := m.as(t, "root"), m.as(t, member).in("reload")
	pid := root.run(property("MainPID"))
	user.run(hole)
	configure(root, "[holes]\npass_env = false")
	user.fails(hole, 3, "--pass-env")

	writeSettings(root, "[holes]\npass_evn = true")
	root.fails("systemctl reload runeward", 1)
	root.await("journalctl -u runeward -g pass_evn")
	user.fails(hole, 3, "--pass-env")

	configure(root, "")
	user.run(hole)
	root.prints(property("MainPID"), pid)
}

func journal(t *testing.T, m *machine) {
	root, user := m.as(t, "root"), m.as(t, member)
	refusal := user.fails("runeward tasks --all", 3)
	id := regexp.MustCompile(`request_id=(\w+)`).FindStringSubmatch(refusal)
	if id == nil {
		t.Fatalf("the refusal has no request id: %s", refusal)
	}
	entry := "journalctl --output export REQUEST_ID=" + id[1]
	root.await(entry + " | grep MESSAGE")
	root.run(entry, "\nVERB=tasks\n", "\nUID="+user.run("id -u")+"\n", "\nPRIORITY=6\n",
		"\nERROR=only an administrator", "\n_SYSTEMD_UNIT=runeward.service\n")
	root.prints("journalctl -q -t runewardd -p warning", "")
}

func watchdog(t *testing.T, m *machine) {
	const dropIn = "/run/systemd/system/runeward.service.d"
	root, user := m.as(t, "root"), m.as(t, member).in("watched")
	root.prints(property("WatchdogUSec"), "1min")
	root.run("mkdir " + dropIn + `; printf '[Service]\nWatchdogSec=10\n' >` + dropIn + `/watchdog.conf
		systemctl daemon-reload; systemctl restart runeward
		rm -r ` + dropIn)
	pid := root.run(property("MainPID"))
	user.run("runeward exec -- sh -c 'echo work >file'")
	root.await("! " + is("WatchdogTimestampMonotonic", root.run(property("WatchdogTimestampMonotonic"))))
	root.prints(property("MainPID"), pid)

	root.run("kill -STOP " + pid)
	root.await(`journalctl -u runeward -g "Failed with result 'watchdog'"`)
	root.run("systemctl daemon-reload")
	root.await(is("ActiveState", "active"))
	user.prints("runeward exec -- cat file 2>/dev/null", "work")
}
