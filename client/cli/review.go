package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/render"
)

func reviewVerbs() []*cli.Command {
	return []*cli.Command{statusVerb(), commitVerb(), rollbackVerb(), restoreVerb()}
}

func statusVerb() *cli.Command {
	return verb{
		name: "status", summary: "show what the copy holds that the folder does not",
		arguments: "[TASK]", most: 1,
		flags: withJSON(
			boolFlag("drift", "also scan the whole folder for what changed there"),
			boolFlag("all", "list every path")),
		run: func(v *invocation) error {
			request := api.StatusRequest{Drift: v.flags.Bool("drift")}
			if !v.flags.Bool("all") && !v.flags.Bool(jsonFlag) {
				request.Limit = render.ListLimit
			}
			status, err := v.status(v.argument(0), request)
			return show(v, status, err, func(status api.Status) { v.stdout.Status(status, request.Drift) })
		},
	}.command()
}

func (v *invocation) status(name string, request api.StatusRequest) (api.Status, error) {
	return onTask(v, name, func(ctx context.Context, task api.TaskRef) (api.Status, error) {
		request.Task = task
		return v.daemon.Status(ctx, request)
	})
}

func commitVerb() *cli.Command {
	return verb{
		name: "commit", summary: "write the task's changes to the real folder",
		arguments: "[TASK]", most: 1,
		flags: withJSON(boolFlag("include-ignored", "also write the paths that the folder's ignore rules match")),
		run: func(v *invocation) error {
			ignoredToo := v.flags.Bool("include-ignored")
			result, err := onTask(v, v.argument(0), func(ctx context.Context, task api.TaskRef) (api.CommitResult, error) {
				return v.daemon.Commit(ctx, api.CommitRequest{Task: task, Selection: api.Selection{IncludeIgnored: ignoredToo}})
			})
			return show(v, result, err, func(result api.CommitResult) { v.stdout.Commit(result, ignoredToo) })
		},
	}.command()
}

func rollbackVerb() *cli.Command {
	return verb{
		name: "rollback", summary: "discard the task's changes",
		arguments: "[TASK]", most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			discard, err := onTask(v, v.argument(0), v.daemon.Rollback)
			return show(v, discard, err, v.stdout.Discard)
		},
	}.command()
}

func restoreVerb() *cli.Command {
	return verb{
		name: "restore", summary: "bring back what rollback or rm discarded",
		arguments: "[TASK]", most: 1,
		flags: withJSON(boolFlag("list", "list what can be restored")),
		run: func(v *invocation) error {
			name := v.argument(0)
			if !v.flags.Bool("list") {
				result, err := onTask(v, name, v.daemon.Restore)
				return show(v, result, err, v.stdout.Restored)
			}
			discards, err := v.daemon.Discards(v.ctx)
			discards = slices.DeleteFunc(discards, func(discard api.Discard) bool {
				return !strings.HasPrefix(discard.Task.ID, name) && discard.Task.Name != name
			})
			return show(v, discards, err, v.stdout.Discards)
		},
	}.command()
}
