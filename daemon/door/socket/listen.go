package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/identity"
)

const maxSocketPath = 107

// Listen makes the socket, for root and the members of [identity.UserGroup].
// The process's umask must keep others out until then.
func Listen(path string) (*net.UnixListener, error) {
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("the socket path %s is over %d bytes; set RUNEWARD_SOCKET to a shorter one", path, maxSocketPath)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	if live, err := wire.Dial(path); err == nil {
		_ = live.Close()
		return nil, fmt.Errorf("another daemon is listening on %s; stop it, or set RUNEWARD_SOCKET", path)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Remove(path) // left by a crash
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	gid, err := identity.GroupID(identity.UserGroup)
	if err != nil {
		slog.Warn("only root can connect; for other users run `groupadd --system runeward` and restart", "error", err)
		err = os.Chmod(path, 0o600)
	} else {
		err = errors.Join(os.Lchown(path, 0, int(gid)), os.Chmod(path, 0o660))
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}
