package cli

import (
	"errors"
	"os"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/terminal"
)

func replayVerb() *cli.Command {
	return verb{
		name: "replay", summary: "play a recorded terminal session",
		arguments: "CAST", least: 1, most: 1,
		flags: []cli.Flag{boolFlag("no-timing", "print it all at once")},
		run: func(v *invocation) error {
			recording, err := os.Open(expandHome(v.argument(0)))
			if err == nil {
				defer recording.Close()
				v.signals.catch() // so that the terminal gets its modes back
				err = terminal.Replay(v.ctx, recording, terminal.Stdout, !v.flags.Bool("no-timing"))
			}
			switch {
			case err == nil, v.ctx.Err() != nil:
				return err
			case errors.Is(err, syscall.EPIPE):
				return signalStatus(syscall.SIGPIPE)
			}
			return api.Errorf(api.KindRequest, "cannot replay %s: %v", v.argument(0), reason(err)).
				WithFix("name a recording in asciinema's format, version 2; `runeward log TASK` names a task's")
		},
	}.command()
}
