// Command runewardd is the Runeward daemon. It also starts itself again as a
// worker, and as the first stage of a sandbox.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/worker"
	"github.com/runeward/runeward/daemon/worker/files"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/daemon/worker/proxy"
)

// /proc/self describes the main thread, so that one must never change its namespaces.
func init() { runtime.LockOSThread() }

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "runewardd:", err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) == 2 {
		switch os.Args[1] {
		case "init":
			sandbox.Bootstrap()
		case string(worker.Files):
			handlers := files.Handlers(worker.Resource())
			maps.Copy(handlers, hostview.Handlers())
			return worker.Serve(handlers)
		case string(worker.Proxy):
			return worker.Serve(proxy.Handlers())
		}
	}
	var options daemon.Options
	var logLevel string
	app := &cli.App{
		Name: "runewardd", Usage: "run the Runeward daemon in the foreground", Version: api.Version, HideHelpCommand: true,
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name: "socket", Usage: "listen on `PATH`", EnvVars: []string{"RUNEWARD_SOCKET"},
				Value: api.DefaultSocket, Destination: &options.Socket,
			},
			&cli.StringFlag{
				Name: "state-dir", Usage: "keep tasks and records in `DIR`", EnvVars: []string{"RUNEWARD_STATE_DIR"},
				Value: daemon.DefaultStateDir, Destination: &options.StateDir,
			},
			&cli.StringFlag{
				Name: "log-level", Usage: "log from `LEVEL` up: debug, info, warn or error", EnvVars: []string{"RUNEWARD_LOG_LEVEL"},
				Value: "info", Destination: &logLevel,
			},
		},
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return fmt.Errorf("unexpected argument %q; the client is called runeward", c.Args().First())
			}
			var level slog.Level
			if err := level.UnmarshalText([]byte(logLevel)); err != nil {
				return fmt.Errorf("the log level %q is not debug, info, warn or error", logLevel)
			}
			slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
			ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
			defer stop()
			// On another goroutine: each wake-up of a locked one costs a switch of threads.
			done := make(chan error)
			go func() { done <- daemon.Run(ctx, options) }()
			return <-done
		},
	}
	return app.Run(os.Args)
}
