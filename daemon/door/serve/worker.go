package serve

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/door/control"
	"github.com/runeward/runeward/daemon/door/mcp"
	"github.com/runeward/runeward/daemon/door/rest"
	"github.com/runeward/runeward/daemon/door/web"
	"github.com/runeward/runeward/daemon/worker"
)

// SocketWorker answers the HTTP connections that its own user has made to the daemon's socket.
func SocketWorker() error {
	var once sync.Once
	var handler http.Handler
	var broken error
	return work(func(options api.DoorOptions, socket *os.File) error {
		conn, err := net.FileConn(socket)
		if err = errors.Join(err, socket.Close()); err != nil {
			return err
		}
		defer conn.Close()
		once.Do(func() {
			var plane *control.Plane
			if plane, broken = newPlane(options); broken == nil {
				handler = rest.New(rest.Options{Plane: plane, Peer: new(control.Unix()), MCP: mcp.Handler()})
			}
		})
		if broken == nil {
			serveConnection(conn, handler)
		}
		return broken
	})
}

// TCPWorker answers the listeners that systemd has passed to the daemon, under the rules of `serve`.
func TCPWorker() error {
	return work(func(options api.DoorOptions, socket *os.File) error {
		listener, err := net.FileListener(socket)
		if err = errors.Join(err, socket.Close()); err != nil {
			return err
		}
		defer listener.Close()
		options.Bind, _, _ = net.SplitHostPort(listener.Addr().String())
		options.Token = os.Getenv(api.TokenEnv)
		if text := os.Getenv(hardenedEnv); text != "" {
			if options.Hardened, err = strconv.ParseBool(text); err != nil {
				return badSetting(hardenedEnv, "1 or 0")
			}
		}
		d, err := newTCPDoor(options)
		if err != nil {
			return err
		}
		d.gate.Authenticator, d.gate.Web = d.credentials, web.Handler(nil)
		return serveHTTP(context.Background(), listener, rest.New(d.gate))
	})
}

// work takes on the environment that comes with the first call, and answers each socket that the daemon hands over.
func work(answer func(api.DoorOptions, *os.File) error) error {
	var once sync.Once
	var broken error
	return worker.Serve(map[string]wire.Handler{worker.CallServe: func(_ *wire.Conn, request *wire.Message) (any, []*os.File, error) {
		defer request.Close()
		var settings worker.DoorSettings
		if err := request.Decode(&settings); err != nil || len(request.Files) != 1 {
			return nil, nil, errors.Join(err, errors.New("a door worker takes its settings and one socket"))
		}
		once.Do(func() {
			for _, entry := range settings.Env {
				if name, value, _ := strings.Cut(entry, "="); value != "" {
					_ = os.Setenv(name, value) // it was a variable before
				}
			}
			broken = startLogging()
		})
		if broken != nil {
			return nil, nil, broken
		}
		// It has no current directory, so no project's Charters.
		options := api.DoorOptions{Socket: settings.Socket, ConfigDir: os.Getenv("RUNEWARD_CONFIG_DIR")}
		if options.ConfigDir == "" {
			options.ConfigDir = filepath.Join("/", os.Getenv("HOME"), ".config", "runeward")
		}
		return nil, nil, answer(options, request.Files[0])
	}})
}

// serveConnection returns once the server, or a handler that took the connection over, has closed it.
func serveConnection(conn net.Conn, handler http.Handler) {
	_ = newServer(handler).Serve(&soleConnection{Conn: conn, closed: make(chan struct{})})
}

// soleConnection is a connection, and the listener that accepts nothing else.
type soleConnection struct {
	net.Conn
	accepted bool
	closing  sync.Once
	closed   chan struct{}
}

func (c *soleConnection) Addr() net.Addr { return c.LocalAddr() }

func (c *soleConnection) Accept() (net.Conn, error) {
	if !c.accepted {
		c.accepted = true
		return c, nil
	}
	<-c.closed
	return nil, net.ErrClosed
}

func (c *soleConnection) Close() error {
	defer c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
