//go:build guest

package guest

import (
	"strings"
	"testing"
)

const (
	// halfInstalled stops the worker after 10 of the commit's 30 renames.
	halfInstalled = "commit-installing:10:stop"
	// installed stops it as soon as the commit counts as made.
	installed = "commit-installed:1:stop"

	stoppedWorker = "-r T -f '^runewardd files-worker'"
	// contents describes a folder, less a commit's staging directory.
	contents = "grep -r . --exclude-dir '.runeward-*' | sort"
)

// heldCommit is a commit that is stopped at a failpoint, while another user's
// task has work of its own and a running command.
type heldCommit struct {
	root, owner, bystander login
	commit, attached       job
	before, after          string // the folder's contents
}

func holdCommit(t *testing.T, m *machine, failpoint string) heldCommit {
	t.Helper()
	dir := t.Name()[strings.LastIndex(t.Name(), "/")+1:]
	h := heldCommit{root: m.as(t, "root"), owner: m.as(t, member).in(dir), bystander: m.as(t, other).in(dir)}
	h.root.run("systemctl set-environment RUNEWARD_FAILPOINT=" + failpoint + `
		systemctl restart runeward
		systemctl unset-environment RUNEWARD_FAILPOINT`)
	h.before = h.owner.run("for name in edited{0..9} deleted{0..9}; do echo before >$name; done; " + contents)
	h.bystander.run("runeward exec -- sh -c 'echo work >file'")
	// The last sync by the test: making the commit's own work durable is up to the daemon.
	h.root.run("sync")
	h.after = h.owner.run(`runeward exec -- bash -c "rm deleted*; echo after | tee edited* created{0..9} >/dev/null; ` + contents + `" 2>/dev/null`)
	h.attached = h.bystander.attach()

	h.commit = h.owner.start("runeward commit")
	h.root.await("pgrep " + stoppedWorker)
	if now := h.owner.run(contents); now == h.before || (now == h.after) != (failpoint == installed) {
		t.Fatalf("at %s the folder holds:\n%s", failpoint, now)
	}
	return h
}

// finishWhileStopping lets the commit go on only after the daemon has begun to stop.
func (h heldCommit) finishWhileStopping() {
	h.root.t.Helper()
	h.attached.ends(killed, stopping)
	h.root.await(is("StatusText", "letting commits finish"))
	h.root.run("pkill -CONT " + stoppedWorker)
	h.commit.ends(0, "committed 30 changes")
}

// expect checks the folder, and that both tasks have all their work and still function.
func (h heldCommit) expect(folder string) {
	h.root.t.Helper()
	status := "no changes"
	if folder == h.before {
		status = "30 file changes"
	}
	h.owner.run("runeward status", status)
	h.owner.prints(contents, folder)
	h.owner.prints("find . -name '.runeward-*'", "")
	h.bystander.prints("runeward exec -- cat file 2>/dev/null", "work")
	h.owner.run("runeward commit; runeward chronicle export | runeward chronicle verify -")
	h.owner.prints(contents, h.after)
}

func killInACommit(t *testing.T, m *machine) {
	h := holdCommit(t, m, halfInstalled)
	h.root.run("kill -KILL $(" + property("MainPID") + ")")
	h.commit.ends(1, "went away")
	h.attached.ends(1, "went away")
	h.root.await(is("NRestarts", "1") + " && " + is("ActiveState", "active"))
	h.root.fails("pgrep -xf 'sleep infinity'", 1)
	h.expect(h.before)
}

func stopInACommit(t *testing.T, m *machine) {
	h := holdCommit(t, m, halfInstalled)
	stop := h.root.start("systemctl stop runeward")
	h.finishWhileStopping()
	stop.ends(0)
	h.root.prints(property("Result"), "success")
	h.root.prints(leftovers, "")
	h.expect(h.after)
}

func restartInACommit(t *testing.T, m *machine) {
	h := holdCommit(t, m, halfInstalled)
	restart := h.root.start("systemctl restart runeward")
	h.finishWhileStopping()
	restart.ends(0)
	h.expect(h.after)
}

func upgradeInACommit(t *testing.T, m *machine) {
	const settings = "[allowance]\ntasks = 99"
	h := holdCommit(t, m, halfInstalled)
	writeSettings(h.root, settings)
	upgrade := h.root.start(installRelease)
	h.finishWhileStopping()
	upgrade.ends(0, "over (0~0-1)")
	h.root.run("cmp /usr/libexec/runeward/runewardd /proc/$(" + property("MainPID") + ")/exe")
	h.root.prints("cat /etc/runeward/host.toml", settings)
	h.expect(h.after)
}

func powerCutEarlyInACommit(t *testing.T, m *machine) {
	h := holdCommit(t, m, halfInstalled)
	// Or the cut would itself take the renames back.
	torn := h.owner.run("sync .; " + contents)
	m.cutPower()
	m.boot(t)
	h.owner.prints(contents, torn)
	h.expect(h.before)
}

func powerCutLateInACommit(t *testing.T, m *machine) {
	h := holdCommit(t, m, installed)
	m.cutPower()
	m.boot(t)
	h.expect(h.after)
}
