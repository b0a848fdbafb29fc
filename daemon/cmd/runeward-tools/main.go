// Command runeward-tools holds the policy engines, the registry client and the HTTP doors. It
// never has privilege: the daemon starts it as a worker, and the client as the user.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/archive"
	"github.com/runeward/runeward/daemon/door/auth"
	"github.com/runeward/runeward/daemon/door/relay"
	"github.com/runeward/runeward/daemon/door/serve"
	"github.com/runeward/runeward/daemon/image/pull"
	"github.com/runeward/runeward/daemon/image/unpack"
	"github.com/runeward/runeward/daemon/offline"
	"github.com/runeward/runeward/daemon/worker"
	"github.com/runeward/runeward/daemon/worker/engine"
	"github.com/runeward/runeward/daemon/worker/engine/evaluator"
	"github.com/runeward/runeward/daemon/worker/export/tarball"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, api.ToolsProgram+":", err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) == 2 {
		switch os.Args[1] {
		case api.ToolsOffline:
			handlers := offline.Handlers()
			handlers[api.OfflineLogin] = wire.Handle(auth.HandleLogin)
			return worker.Answer(handlers)
		case api.ToolsRelay:
			return relay.Serve()
		case string(worker.SocketDoor):
			return serve.SocketWorker()
		case string(worker.TCPDoor):
			return serve.TCPWorker()
		case api.ToolsServe, api.ToolsMCP, api.ToolsDashboard:
			os.Exit(serve.Main(os.Args[1]))
		case string(worker.Engine):
			return evaluator.Serve()
		case string(worker.Unpack):
			return worker.Serve(unpack.Handlers())
		case string(worker.Export):
			return worker.Serve(tarball.Handlers(worker.Resource(0)))
		case string(worker.Fetch):
			handlers := pull.Handlers()
			handlers[engine.CallPull] = wire.Handle(archive.HandlePull)
			return worker.Serve(handlers)
		}
	}
	return errors.New("only runeward and runewardd start this program")
}
