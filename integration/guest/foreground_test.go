//go:build guest

package guest

import "testing"

// withOwnDaemon starts a daemon that shares its cgroup with the shell, for as long as script runs.
func withOwnDaemon(script string) string {
	return `export RUNEWARD_SOCKET=/run/own.sock RUNEWARD_STATE_DIR=/var/tmp/own
		runewardd & daemon=$!
		trap 'kill $daemon; wait $daemon' EXIT
		until runeward tasks >/dev/null 2>&1; do sleep 0.2; done
		` + script
}

func fromAShell(t *testing.T, m *machine) {
	const trees = "find /sys/fs/cgroup/system.slice -maxdepth 1 -name 'runeward-*' | wc -l"
	root := m.as(t, "root").in("shell")
	root.run(withOwnDaemon(`runeward doctor; runeward exec -- true; echo "trees: $(`+trees+`)"`), "trees: 1")
	root.prints(trees, "0")
}

func inAContainer(t *testing.T, m *machine) {
	contained := func(script string) string {
		return `systemd-run --quiet --scope -p Delegate=yes unshare --cgroup --mount bash -e <<'END'
			umount /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup
			` + script + "\nEND"
	}
	const (
		command = "runeward exec -- echo ran </dev/null"
		vacate  = "mkdir /sys/fs/cgroup/init; echo $$ >/sys/fs/cgroup/init/cgroup.procs\n"
	)
	root := m.as(t, "root").in("container")
	root.fails(contained(withOwnDaemon(command)), 3, "holds other processes", "/sys/fs/cgroup/init")
	root.run(contained(vacate+withOwnDaemon("runeward doctor; "+command)), "ran\n")
}
