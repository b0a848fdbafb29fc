package mcp

import (
	"context"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

type (
	forkArguments struct {
		inSandbox
		Profile  string `json:"profile,omitempty" jsonschema:"A Charter for the copy, no wider than the source's. The default is the source's."`
		Agent    string `json:"agent,omitempty"`
		Provider string `json:"provider,omitempty"`
		Model    string `json:"model,omitempty"`
	}
	snapshotArguments struct {
		inSandbox
		Name string `json:"name,omitempty" jsonschema:"A label for the snapshot."`
	}
)

func citadelTools() []tool {
	return []tool{
		listing("list_citadels", "citadels", "List the sandboxes that you can act on, tasks among them.",
			func(ctx context.Context, c *control.Caller) ([]api.Citadel, error) { return c.Daemon.Citadels(ctx) }),
		define("create_citadel", adds, `Make a sandbox from a Charter. Pass its id as "sandbox" to other tools. To change a folder of the user's, call runeward_create_task instead.`,
			func(ctx context.Context, c *control.Caller, a control.Launch) (any, error) {
				made, err := c.Launch(ctx, a)
				return summary(made), err
			}),
		define("fork_citadel", adds, "Make a new sandbox with a copy of another's files, to try something without changing the first. Processes are not copied.",
			func(ctx context.Context, c *control.Caller, a forkArguments) (any, error) {
				made, err := c.Fork(ctx, a.Sandbox, control.Fork{Profile: a.Profile, Labels: api.Labels{Agent: a.Agent, Provider: a.Provider, Model: a.Model}})
				return summary(made), err
			}),
		define("kill_citadel", destroys, "End a sandbox's commands and remove it, with all that it has not committed.",
			func(ctx context.Context, c *control.Caller, a inSandbox) (any, error) {
				return object{"ok": true, "citadel": a.Sandbox}, c.Daemon.Kill(ctx, a.ref())
			}),
		define("snapshot_citadel", adds, "Store a copy of a sandbox's workspace, which outlives the sandbox.",
			func(ctx context.Context, c *control.Caller, a snapshotArguments) (any, error) {
				return c.Daemon.Snapshot(ctx, api.SnapshotRequest{Task: a.ref(), Name: a.Name, Env: c.Plane.Env})
			}),
		listing("list_snapshots", "snapshots", "List the stored copies of workspaces.",
			func(ctx context.Context, c *control.Caller) ([]api.Snapshot, error) { return c.Daemon.Snapshots(ctx) }),
	}
}

func summary(made api.Citadel) object {
	fields := object{"id": made.ID, "profile": made.Profile, "backend": made.Backend, "image": made.Image, "status": made.Status, "isolation": made.Isolation}
	if made.ForkedFrom != "" {
		fields["forked_from"] = made.ForkedFrom
	}
	return fields
}
