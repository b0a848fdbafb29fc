package cli

import (
	"context"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
)

func logVerb() *cli.Command {
	return verb{
		name: "log", summary: "print a task's timeline: commands, programs, connections, refusals and commits",
		arguments: "[TASK]", most: 1, run: runLog,
		flags: []cli.Flag{
			boolFlag("follow", "go on with new events until the task is removed", "f"),
			&cli.StringFlag{Name: "tail", Aliases: []string{"n"}, Usage: "start with the last `N` events", DefaultText: "all"},
			repeatedFlag("kind", "show only events of this `KIND`: command, program, connection, request, refusal, approval, secret, port, commit or task"),
			boolFlag(jsonFlag, "print each event as a line of JSON"),
		},
	}.command()
}

func runLog(v *invocation) error {
	request := api.TimelineRequest{Follow: v.flags.Bool("follow")}
	for _, kind := range v.flags.StringSlice("kind") {
		request.Kinds = append(request.Kinds, api.LogKind(kind))
	}
	if v.flags.IsSet("tail") {
		tail, err := strconv.Atoi(v.flags.String("tail"))
		if err != nil || tail < 0 {
			return v.usageError("--tail takes a number of events, not %q", v.flags.String("tail"))
		}
		request.Tail = &tail
	}
	_, err := onTask(v, v.argument(0), func(ctx context.Context, ref api.TaskRef) (struct{}, error) {
		request.Task = ref
		return struct{}{}, v.daemon.Log(ctx, request, v.printEvents)
	})
	if v.stdout.Err() != nil {
		return nil // finish reports lost output
	}
	return err
}

func (v *invocation) printEvents(events []api.LogEvent) error {
	asJSON := v.flags.Bool(jsonFlag)
	for _, event := range events {
		if !asJSON {
			v.stdout.LogEvent(event)
		} else if err := v.stdout.LogEventJSON(event); err != nil {
			return err
		}
	}
	v.flush()
	return v.stdout.Err()
}

func perimeterVerb() *cli.Command {
	return verb{
		parent: "citadel", name: "perimeter", summary: "list the task's latest network decisions",
		arguments: "[TASK]", most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			perimeter, err := onTask(v, v.argument(0), v.daemon.Perimeter)
			return show(v, perimeter, err, v.stdout.Perimeter)
		},
	}.command()
}
