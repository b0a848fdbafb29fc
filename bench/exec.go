package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// A launcher gives the command line that runs argv in a sandbox.
type launcher func(argv ...string) []string

func prefixed(prefix ...string) launcher {
	return func(argv ...string) []string { return slices.Concat(prefix, argv) }
}

func inTask(id string) launcher { return prefixed("runeward", "exec", id, "--") }

func execRows(home place, role string) []row {
	l := home.lab
	// A folder of its own for the task that is left out, which must be the only one there.
	project, other := home.moduleCopy("exec"), home.moduleCopy("exec-unnamed")
	other.newTask()
	sleeper := project.newTask()

	awake := sandboxed("awake", project, inTask(project.newTask()))
	unnamed := sandboxed("unnamed", other, prefixed("runeward", "exec", "--"))
	asleep := sandboxed("asleep", project, inTask(sleeper))
	asleep.before = func() { project.output("runeward", "stop", sleeper) }

	codex := sandboxed("`codex sandbox`", project, prefixed(nativeCodex(l), "sandbox", "--"))
	runc := sandboxed("`runc run`", l.root, runcLauncher(l, ""))
	bwrap := sandboxed("bubblewrap", project,
		prefixed("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--"))
	srt := sandboxed("srt", project, prefixed(l.tools.node+"/bin/node", l.tools.npmPeers+"/node_modules/.bin/srt", "--"))
	srt.sparse = true
	l.race(200, awake, unnamed, asleep, codex, runc, bwrap, srt)

	work := func(state string) string { return "`exec -- true`, " + state + ", " + role }
	return []row{
		timeRow(work("awake"), awake, codex).atMost(1.0/5, "1/5"),
		timeRow(work("awake"), awake, runc).atMost(1.0/3, "1/3"),
		timeRow(work("awake"), awake, srt).atMost(1.0/50, "1/50"),
		timeRow(work("awake"), awake, bwrap),
		timeRow(work("asleep"), asleep, codex).atMost(1, "1"),
		soloRow(work("awake, task left out"), unnamed),
	}
}

var mountNamespace = regexp.MustCompile(`^mnt:\[\d+\]$`)

// sandboxed times `true`, once a probe has shown that launch does run a command in a sandbox.
func sandboxed(name string, at place, launch launcher) *contender {
	probe := []string{"readlink", "/proc/self/ns/mnt"}
	if inside := at.output(launch(probe...)...); !mountNamespace.MatchString(inside) || inside == at.output(probe...) {
		at.Fatalf("%s did not run the probe in a mount namespace of its own: it printed %q", name, inside)
	}
	return at.contender(name, launch("true")...)
}

// nativeCodex is the program behind npm's launcher, whose Node start-up would flatter us.
func nativeCodex(l *lab) string {
	pattern := l.tools.npmPeers + "/node_modules/@openai/codex-linux-*/vendor/*/bin/codex"
	found, _ := filepath.Glob(pattern)
	if len(found) != 1 {
		l.Fatalf("found %d programs at %s; delete .cache/peers and run again", len(found), pattern)
	}
	return found[0]
}

// runcLauncher runs `runc spec`'s container on a root, or else on the host's /usr. Each call rewrites the bundle.
func runcLauncher(l *lab, root string) launcher {
	bundle := l.mountPoint()
	l.mount(bundle, "-t", "tmpfs", "tmpfs") // as /run, where runc keeps its state, usually is
	l.root.in(bundle).output("sh", "-ec", `runc spec; mkdir rootfs; for d in bin lib lib64; do ln -s usr/$d rootfs/; done`)
	config := filepath.Join(bundle, "config.json")
	text, err := os.ReadFile(config)
	l.check(err)
	var spec map[string]any
	l.check(json.Unmarshal(text, &spec))
	if mounts, _ := spec["mounts"].([]any); root == "" {
		spec["mounts"] = append(mounts, map[string]any{"destination": "/usr", "source": "/usr", "options": []string{"bind", "ro"}})
	} else {
		spec["root"] = map[string]any{"path": root, "readonly": true}
	}
	process, _ := spec["process"].(map[string]any)
	process["terminal"] = false
	delete(process, "rlimits") // setting them can need CAP_SYS_RESOURCE

	return func(argv ...string) []string {
		process["args"] = argv
		text, err := json.Marshal(spec)
		l.check(err)
		l.check(os.WriteFile(config, text, 0o600))
		// The container's name is also that of its cgroup, so it must be unique on the host.
		return []string{"runc", "--root", bundle + "/state", "run", "--bundle", bundle, fmt.Sprint("runeward-bench-", os.Getpid())}
	}
}

func stdoutRows(l *lab) []row {
	const size = 1000 << 20
	project := l.user.moduleCopy("stdout")
	write := []string{"dd", "if=/dev/zero", "bs=1M", "count=1000", "status=none"}
	piped := func(name string, argv []string) *contender {
		return &contender{name: name, run: func() time.Duration {
			var got sink
			took := project.run(nil, &got, argv...)
			if got != size {
				l.Fatalf("%s gave %d bytes, not %d", name, got, size)
			}
			return took
		}}
	}
	ours, pipe := piped("exec", inTask(project.newTask())(write...)), piped("a plain pipe", write)
	l.race(5, ours, pipe)
	return []row{speedRow("1 GB through `exec`'s stdout", size, ours, pipe)}
}
