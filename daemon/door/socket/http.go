package socket

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/user"
	"strconv"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/worker"
)

// peerSettings are the daemon's variables that every user's door worker may know.
var peerSettings = []string{"RUNEWARD_CONFIG_DIR", "RUNEWARD_LOG_FORMAT", "RUNEWARD_LOG_LEVEL", "PATH"}

// answerHTTP hands a connection, unread, to a worker that runs as its peer. It returns when the connection
// ends or the daemon stops listening. The worker then outlives the calls that it has made.
func (s *Server) answerHTTP(peer identity.User, conn *wire.Conn) {
	if err := s.handOver(s.listening, worker.SocketDoor, peer, peerSettings, conn.File()); err != nil && s.listening.Err() == nil {
		slog.Error("answer HTTP", "uid", peer.UID, "error", err)
		unavailable(conn.File(), "the daemon could not start its HTTP worker; its log says why")
	}
}

// handOver closes socket once the worker has it.
func (s *Server) handOver(ctx context.Context, role worker.Role, as identity.User, variables []string, socket *os.File) error {
	settings := worker.DoorSettings{Socket: s.service.Socket}
	for _, name := range variables {
		settings.Env = append(settings.Env, name+"="+os.Getenv(name))
	}
	if account, err := user.LookupId(strconv.FormatUint(uint64(as.UID), 10)); err == nil {
		settings.Env = append(settings.Env, "HOME="+account.HomeDir, "USER="+account.Username)
	}
	lease, err := s.service.Workers.Acquire(role, as, nil)
	if err != nil {
		return err
	}
	defer lease.Release()
	exchange, err := lease.Open(worker.CallServe, settings, socket)
	if err != nil {
		return err
	}
	_ = socket.Close()
	defer exchange.Close()
	defer context.AfterFunc(ctx, func() { _ = exchange.Close() })()
	files, err := exchange.Await(nil, nil)
	wire.CloseFiles(files)
	return err
}

// unavailable answers a request without parsing it.
func unavailable(conn io.ReadWriter, reason string) {
	body, _ := json.Marshal(map[string]string{"error": reason, "code": "internal_error"})
	_, _ = conn.Read(make([]byte, 4096)) // closing with a request unread would reset the answer
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n%s\n", body)
}
