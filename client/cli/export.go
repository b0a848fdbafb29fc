package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
)

func exportVerb() *cli.Command {
	return verb{
		name: "export", summary: "copy a task's whole workspace into a new or empty directory",
		arguments: "TASK DIR", least: 2, most: 2, flags: withJSON(),
		run: func(v *invocation) error {
			destination, err := absolute(v.argument(1))
			if err != nil {
				return err
			}
			result, err := onTask(v, v.argument(0), func(ctx context.Context, task api.TaskRef) (api.Export, error) {
				return v.daemon.Export(ctx, api.ExportRequest{Task: task, Destination: destination, Umask: umask()})
			})
			v.stderr.ExportGaps(result)
			return show(v, result, err, v.stdout.Export)
		},
	}.command()
}
