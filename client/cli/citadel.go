package cli

import (
	"context"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
)

func citadelVerb() *cli.Command {
	return verb{
		name: "citadel", summary: "inspect, fork, snapshot, sleep or wake a task's sandbox",
		arguments: "status|fork|sleep|wake|perimeter|snapshot [TASK] | snapshots | restore|rm-snapshot SNAPSHOT",
		subverbs: []*cli.Command{
			withRemote(citadelStatusVerb()), withRemote(citadelForkVerb()), withRemote(sleepVerb()), withRemote(wakeVerb()), withRemote(perimeterVerb()),
			snapshotVerb(), snapshotsVerb(), restoreSnapshotVerb(), removeSnapshotVerb(),
		},
		run: func(v *invocation) error { return v.usageError("a verb is missing") },
	}.command()
}

func citadelStatusVerb() *cli.Command {
	return verb{
		parent: "citadel", name: "status", summary: "show its isolation, usage, capabilities and sleep",
		arguments: "[TASK]", most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			status, err := onTask(v, v.argument(0), func(ctx context.Context, task api.TaskRef) (api.CitadelStatus, error) {
				return v.daemon.Citadel(ctx, api.SandboxRequest{Task: task, Env: os.Environ()})
			})
			return show(v, status, err, v.stdout.CitadelStatus)
		},
	}.command()
}

func citadelForkVerb() *cli.Command {
	return verb{
		parent: "citadel", name: "fork", summary: "copy the workspace into a new sandbox",
		arguments: "[TASK]", most: 1,
		flags: withJSON(
			&cli.StringFlag{Name: "charter", Usage: "put the fork under `CHARTER`, which must grant no more", DefaultText: "the source's"},
			&cli.StringFlag{Name: "agent", Usage: "label the fork's run with `AGENT`"},
			&cli.StringFlag{Name: "model", Usage: "label the fork's run with `MODEL`"}),
		run: func(v *invocation) error {
			charter, err := v.findCharter(v.flags.String("charter"))
			if err != nil {
				return err
			}
			labels := api.Labels{Agent: v.flags.String("agent"), Model: v.flags.String("model")}
			fork, err := onTask(v, v.argument(0), func(ctx context.Context, task api.TaskRef) (api.Citadel, error) {
				return v.daemon.ForkCitadel(ctx, api.ForkCitadelRequest{Task: task, Charter: charter, Labels: labels, Env: os.Environ()})
			})
			return show(v, fork, err, v.stdout.NewCitadel)
		},
	}.command()
}

func sleepVerb() *cli.Command {
	return verb{
		parent: "citadel", name: "sleep", summary: "end a persistent sandbox's processes, and keep its disk",
		arguments: "[TASK]", most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			slept, err := onTask(v, v.argument(0), v.daemon.Sleep)
			return show(v, map[string]bool{"ok": true, "slept": slept}, err, func(map[string]bool) { v.stdout.Slept(slept) })
		},
	}.command()
}

func wakeVerb() *cli.Command {
	return verb{
		parent: "citadel", name: "wake", summary: "start a sandbox that sleeps",
		arguments: "[TASK]", most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			done, err := onTask(v, v.argument(0), func(ctx context.Context, task api.TaskRef) (map[string]bool, error) {
				return map[string]bool{"ok": true}, v.daemon.Wake(ctx, api.SandboxRequest{Task: task, Env: os.Environ()})
			})
			return show(v, done, err, func(map[string]bool) { v.stdout.Line("running") })
		},
	}.command()
}

func snapshotVerb() *cli.Command {
	return verb{
		parent: "citadel", name: "snapshot", summary: "store a copy of the workspace",
		arguments: "[TASK]", most: 1, flags: withJSON(&cli.StringFlag{Name: "name", Usage: "call the snapshot `NAME`"}),
		run: func(v *invocation) error {
			snapshot, err := onTask(v, v.argument(0), func(ctx context.Context, task api.TaskRef) (api.Snapshot, error) {
				return v.daemon.Snapshot(ctx, api.SnapshotRequest{Task: task, Name: v.flags.String("name"), Env: os.Environ()})
			})
			return show(v, snapshot, err, func(snapshot api.Snapshot) { v.stdout.Line("%s", snapshot.ID) })
		},
	}.command()
}

func snapshotsVerb() *cli.Command {
	return verb{
		parent: "citadel", name: "snapshots", summary: "list your snapshots", flags: withJSON(),
		run: func(v *invocation) error {
			snapshots, err := v.daemon.Snapshots(v.ctx)
			return show(v, snapshots, err, v.stdout.Snapshots)
		},
	}.command()
}

func restoreSnapshotVerb() *cli.Command {
	return verb{
		parent: "citadel", name: "restore", summary: "make a sandbox from a snapshot, under its Charter as that reads now",
		arguments: "SNAPSHOT", least: 1, most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			snapshot, err := v.chosenSnapshot()
			if err != nil {
				return err
			}
			charter, err := v.findCharter(snapshot.Profile)
			if api.IsKind(err, api.KindNotFound) {
				v.stderr.Notice("no Charter %s is found from here, so it applies as it was stored", snapshot.Profile)
				charter = nil
			} else if err != nil {
				return err
			}
			restored, err := v.daemon.RestoreSnapshot(v.ctx, api.RestoreSnapshotRequest{ID: snapshot.ID, Charter: charter, Env: os.Environ()})
			return show(v, restored, err, v.stdout.NewCitadel)
		},
	}.command()
}

func removeSnapshotVerb() *cli.Command {
	return verb{
		parent: "citadel", name: "rm-snapshot", summary: "delete a snapshot, for good",
		arguments: "SNAPSHOT", least: 1, most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			snapshot, err := v.chosenSnapshot()
			if err == nil {
				snapshot, err = v.daemon.RemoveSnapshot(v.ctx, snapshot.ID)
			}
			return show(v, snapshot, err, func(snapshot api.Snapshot) { v.stdout.Line("removed snapshot %s", snapshot.ID) })
		},
	}.command()
}

// chosenSnapshot finds the one that the argument is the id or the name of.
func (v *invocation) chosenSnapshot() (api.Snapshot, error) {
	const fix = "`runeward citadel snapshots` lists their ids"
	all, err := v.daemon.Snapshots(v.ctx)
	if err != nil {
		return api.Snapshot{}, err
	}
	wanted := v.argument(0)
	if i := slices.IndexFunc(all, func(snapshot api.Snapshot) bool { return snapshot.ID == wanted }); i >= 0 {
		return all[i], nil
	}
	named := slices.DeleteFunc(all, func(snapshot api.Snapshot) bool { return snapshot.Name != wanted })
	switch len(named) {
	case 0:
		return api.Snapshot{}, api.Errorf(api.KindNotFound, "no snapshot %.80q", wanted).WithFix(fix)
	case 1:
		return named[0], nil
	}
	return api.Snapshot{}, api.Errorf(api.KindRequest, "%d snapshots are named %.80q", len(named), wanted).WithFix(fix)
}
