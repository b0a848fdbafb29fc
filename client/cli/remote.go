package cli

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
)

const (
	baseFlag    = "base"
	defaultBase = "http://127.0.0.1:8080"
)

// withRemote lets a verb go to a running `serve` in place of the daemon.
func withRemote(command *cli.Command) *cli.Command {
	command.Flags = append(command.Flags,
		&cli.StringFlag{Name: baseFlag, EnvVars: []string{"RUNEWARD_BASE"}, Usage: "ask the REST API at `URL`, not this machine's daemon"},
		secretFlag("send `TOKEN` there, not the saved login"),
	)
	local := command.Action
	command.Action = func(c *cli.Context) error {
		remote := api.Remote{Base: c.String(baseFlag), Token: c.String(tokenFlag)}
		if remote.Base == "" && remote.Token != os.Getenv(api.TokenEnv) { // so it was typed
			remote.Base = defaultBase
		}
		if v, ok := c.Context.Value(invocationKey{}).(*invocation); ok && remote.Base != "" {
			v.daemon.Remote = &remote
		}
		return local(c)
	}
	return command
}
