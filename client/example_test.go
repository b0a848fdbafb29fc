package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"syscall"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
)

// A command works in a private copy of the current folder, and its changes are committed if policy lets them pass.
func Example() {
	ctx := context.Background()
	daemon := client.Client{Socket: os.Getenv("RUNEWARD_SOCKET")}

	folder, err := syscall.Getwd() // unlike os.Getwd, free of symlinks
	if err != nil {
		log.Fatal(err)
	}
	made, err := daemon.New(ctx, api.NewRequest{Folder: folder, Env: os.Environ()})
	if err != nil {
		log.Fatal(err)
	}
	task := api.TaskRef{Name: made.Task.ID}

	ran, err := daemon.Call(ctx, api.CallRequest{Task: task, Tool: api.CallShell, Argv: []string{"touch", "notes.txt"}, Env: os.Environ()})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s, exit code %d: %q\n", ran.Verdict, ran.ExitCode, ran.Stdout)

	committed, err := daemon.Commit(ctx, api.CommitRequest{Task: task})
	switch {
	case api.IsKind(err, api.KindConflict):
		fmt.Printf("changed on both sides: %q\n", api.AsError(err).Paths)
	case err != nil:
		log.Fatal(err)
	case committed.Held != nil:
		fmt.Println(committed.Held.Cause)
	default:
		fmt.Println(committed.Changes.Total(), "changes committed")
	}
}
