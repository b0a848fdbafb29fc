package socket

import (
	"errors"
	"log/slog"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/worker"
)

const (
	// TCPUser answers systemd's TCP socket. It is not root, whose files and rights a fault in that worker would give away.
	TCPUser      = "runeward-api"
	restartPause = time.Second
)

var (
	credentialSettings = []string{api.TokenEnv, "RUNEWARD_AUTHZ_FILE", "RUNEWARD_OIDC_ISSUER"}
	tcpSettings        = slices.Concat(peerSettings, credentialSettings, []string{
		"RUNEWARD_OIDC_AUDIENCE", "RUNEWARD_OIDC_JWKS_URL", "RUNEWARD_RATE_LIMIT", "RUNEWARD_PRINCIPAL_RATE_LIMIT", "RUNEWARD_COPY_FROM_ROOTS",
		"RUNEWARD_HARDENED", "RUNEWARD_REQUIRE_SIGNED_PROFILES", "RUNEWARD_PROFILE_VERIFY_KEY", "SSL_CERT_FILE", "HTTPS_PROXY", "NO_PROXY",
	})
)

// ServeTCP has a worker answer a socket that systemd has passed, until the daemon stops listening.
// If the daemon's environment does not make a sound door, callers are turned away.
func (s *Server) ServeTCP(listener net.Listener) {
	reason := "this socket admits nobody: the daemon has none of RUNEWARD_API_TOKEN, RUNEWARD_AUTHZ_FILE and RUNEWARD_OIDC_ISSUER"
	if slices.ContainsFunc(credentialSettings, func(name string) bool { return os.Getenv(name) != "" }) {
		err := s.keepTCPWorker(listener)
		if err == nil {
			return
		}
		slog.Error("open the TCP door", "error", err, "fix", api.AsError(err).Fix)
		reason = "this socket admits nobody: its settings are faulty, and the daemon's log says how"
	}
	turnAway(listener, reason)
}

// keepTCPWorker replaces a worker that dies, but not one that has given a reason.
func (s *Server) keepTCPWorker(listener net.Listener) error {
	uid, err := identity.UserID(TCPUser)
	gid, noGroup := identity.GroupID(identity.UserGroup)
	if err = errors.Join(err, noGroup); err != nil {
		return api.Errorf(api.KindEnvironment, "%v", err).WithFix("useradd --system --groups %s %s", identity.UserGroup, TCPUser)
	}
	for {
		socket, err := duplicate(listener)
		if err == nil {
			err = s.handOver(s.listening, worker.TCPDoor, identity.User{UID: uid, GID: gid}, tcpSettings, socket)
			_ = socket.Close()
		}
		if s.listening.Err() != nil || errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil && !api.IsKind(err, api.KindInternal) {
			return err
		}
		slog.Error("the TCP door's worker has ended", "error", err)
		time.Sleep(restartPause)
	}
}

// duplicate leaves the socket non-blocking, which sending the result of its File method would not.
func duplicate(listener net.Listener) (*os.File, error) {
	raw, err := listener.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	if closed := raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) }); closed != nil || err != nil {
		return nil, errors.Join(closed, err)
	}
	return os.NewFile(uintptr(fd), "listener"), nil
}

func turnAway(listener net.Listener, reason string) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		unavailable(conn, reason)
		_ = conn.Close()
	}
}
