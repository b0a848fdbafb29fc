// Command runewardd is the Runeward daemon. It also starts itself again as a
// worker, and as the first stage of a sandbox.
package main

import (
	"fmt"
	"maps"
	"os"
	"runtime"

	"github.com/runeward/runeward/daemon"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/worker"
	"github.com/runeward/runeward/daemon/worker/acp"
	"github.com/runeward/runeward/daemon/worker/agents"
	"github.com/runeward/runeward/daemon/worker/bridge"
	"github.com/runeward/runeward/daemon/worker/fetch"
	"github.com/runeward/runeward/daemon/worker/files"
	"github.com/runeward/runeward/daemon/worker/home"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/daemon/worker/prices"
	"github.com/runeward/runeward/daemon/worker/proxy"
	"github.com/runeward/runeward/daemon/worker/recorder"
	"github.com/runeward/runeward/daemon/worker/refusal"
	"github.com/runeward/runeward/daemon/worker/source"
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
			store, scratch := worker.Resource(0), worker.Resource(1).Name()
			handlers := files.Handlers(store, scratch)
			maps.Copy(handlers, hostview.Handlers())
			maps.Copy(handlers, home.Handlers())
			maps.Copy(handlers, agents.Handlers(scratch))
			maps.Copy(handlers, refusal.Handlers())
			maps.Copy(handlers, bridge.HostHandlers())
			maps.Copy(handlers, source.Handlers())
			maps.Copy(handlers, prices.Handlers())
			maps.Copy(handlers, fetch.StampHandlers())
			return worker.Serve(handlers)
		case string(worker.Proxy):
			handlers := proxy.Handlers()
			maps.Copy(handlers, bridge.SpliceHandlers())
			maps.Copy(handlers, acp.Handlers())
			maps.Copy(handlers, recorder.Handlers())
			return worker.Serve(handlers)
		}
	}
	return daemon.App().Run(os.Args)
}
