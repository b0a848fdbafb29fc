package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/hostconfig"
	"github.com/runeward/runeward/systemd"
)

// App is the command line of runewardd.
func App() *cli.App {
	var options Options
	var logLevel string
	var checkOnly bool
	setting := func(name, usage, variable, fallback string, to *string) cli.Flag {
		return &cli.StringFlag{Name: name, Usage: usage, EnvVars: []string{variable}, Value: fallback, Destination: to}
	}
	return &cli.App{
		Name: "runewardd", Usage: "run the Runeward daemon in the foreground", Version: api.Version, HideHelpCommand: true,
		Flags: []cli.Flag{
			setting("socket", "listen on `PATH`, unless systemd passes a socket", "RUNEWARD_SOCKET", api.DefaultSocket, &options.Socket),
			setting("state-dir", "keep tasks and records in `DIR`", api.StateDirEnv, api.DefaultStateDir, &options.StateDir),
			setting("config", "read the administrator's settings from `FILE`", "RUNEWARD_HOST_CONFIG", hostconfig.DefaultPath, &options.Config),
			setting("log-level", "log from `LEVEL` up: debug, info, warn or error", "RUNEWARD_LOG_LEVEL", "info", &logLevel),
			&cli.BoolFlag{Name: "check-config", Usage: "check the settings and exit", Destination: &checkOnly},
			&cli.BoolFlag{Name: "clean-up", Usage: "clear what a crash left, settle its commits and exit", Destination: &options.CleanUp},
		},
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return fmt.Errorf("unexpected argument %q; the client is called runeward", c.Args().First())
			}
			if checkOnly {
				_, err := hostconfig.Load(options.Config)
				return err
			}
			if err := startLogging(logLevel); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
			defer stop()
			return Run(ctx, options)
		},
	}
}

func startLogging(levelName string) error {
	var level slog.Level
	if err := level.UnmarshalText([]byte(levelName)); err != nil {
		return fmt.Errorf("the log level %q is not debug, info, warn or error", levelName)
	}
	handler := systemd.JournalHandler(level)
	if handler == nil {
		handler = slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})
	}
	slog.SetDefault(slog.New(handler))
	return nil
}
