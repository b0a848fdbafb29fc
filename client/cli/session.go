package cli

import (
	"context"
	"math"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
)

func sessionVerb() *cli.Command {
	return verb{
		name: "session", summary: "list, continue, follow or cancel an agent's conversations",
		arguments: "list [TASK] | turn ID PROMPT | attach [ID] | cancel [ID]",
		subverbs:  []*cli.Command{sessionListVerb(), withRemote(sessionTurnVerb()), withRemote(sessionAttachVerb()), withRemote(sessionCancelVerb())},
		run:       func(v *invocation) error { return v.usageError("a verb is missing") },
	}.command()
}

func sessionListVerb() *cli.Command {
	return verb{
		parent: "session", name: "list", summary: "list a task's sessions",
		arguments: "[TASK]", most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			sessions, err := onTask(v, v.argument(0), v.daemon.Sessions)
			return show(v, sessions, err, v.stdout.Sessions)
		},
	}.command()
}

func sessionTurnVerb() *cli.Command {
	return verb{
		parent: "session", name: "turn", summary: "give a session its next prompt, and follow the turn",
		arguments: "ID PROMPT", least: 2, most: math.MaxInt,
		flags: withJSON(agentFlag(), modelFlag(), noAskFlag()),
		run: func(v *invocation) error {
			if len(v.arguments) > 2 {
				return errUnquoted(v.arguments[:1], v.arguments[1:], "session", "turn")
			}
			request, err := v.runRequest(v.argument(1))
			if err != nil {
				return err
			}
			request.Session = v.argument(0)
			request.Task.Cwd, _ = workingDir() // the session names its task from anywhere
			f := &following{v: v, owns: true, numbered: true}
			return f.end(f.turn(v.ctx, request))
		},
	}.command()
}

func sessionAttachVerb() *cli.Command {
	return verb{
		parent: "session", name: "attach", summary: "replay a session, then follow it; Ctrl-C leaves the agent at work",
		arguments: "[ID]", most: 1,
		flags: withJSON(&cli.Int64Flag{Name: "after", Base: 10, Usage: "replay only the events after number `N`"}, noAskFlag()),
		run: func(v *invocation) error {
			f := &following{v: v, numbered: true, seen: v.flags.Int64("after")}
			return f.end(onSession(v, f.attach))
		},
	}.command()
}

func sessionCancelVerb() *cli.Command {
	return verb{
		parent: "session", name: "cancel", summary: "cancel a session's turn, and keep its work",
		arguments: "[ID]", most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			result, err := onSession(v, v.daemon.CancelSession)
			return show(v, result, err, v.stdout.Cancellation)
		},
	}.command()
}

// onSession calls the daemon about the named session, or else the latest of the current folder's task.
func onSession[Result any](v *invocation, call func(context.Context, api.SessionRef) (Result, error)) (Result, error) {
	if id := v.argument(0); id != "" {
		return call(v.ctx, api.SessionRef{ID: id})
	}
	return onTask(v, "", func(ctx context.Context, task api.TaskRef) (Result, error) {
		return call(ctx, api.SessionRef{Task: task})
	})
}
