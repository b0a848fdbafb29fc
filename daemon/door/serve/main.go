// Package serve starts the doors: it reads their settings, decides whom each
// admits, and runs its listener. It is part of runeward-tools, so never privileged
// beyond the user who started it.
package serve

import (
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"syscall"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/render"
	"github.com/runeward/runeward/client/terminal"
)

// Main runs the door for which the client has made way, and returns the client's exit status.
func Main(door string) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal does not wait
	err := run(ctx, door)
	if err == nil {
		return 0
	}
	failure, stderr := api.AsError(err), render.NewPrinter(terminal.Stderr, terminal.Stderr.IsTerminal(), false)
	stderr.Error(failure)
	stderr.Flush()
	return failure.ExitCode()
}

func run(ctx context.Context, door string) error {
	var options api.DoorOptions
	if json.Unmarshal([]byte(os.Getenv(api.DoorOptionsEnv)), &options) != nil {
		return api.Errorf(api.KindRequest, "only the client starts a door").WithFix("runeward %s", door)
	}
	if err := startLogging(); err != nil {
		return err
	}
	switch {
	case door == api.ToolsDashboard:
		return dashboard(ctx, options)
	case door == api.ToolsMCP && !options.HTTP:
		return stdio(ctx, options)
	}
	return listenTCP(ctx, options, door == api.ToolsMCP)
}
