// Package daemon wires the service to its mechanisms and doors.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/signer"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/chronicle/sink"
	"github.com/runeward/runeward/daemon/door/socket"
	"github.com/runeward/runeward/daemon/hostconfig"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/secret"
	"github.com/runeward/runeward/daemon/service/citadel"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker"
	"github.com/runeward/runeward/daemon/workspace"
	"github.com/runeward/runeward/systemd"
)

// Options say where the daemon lives.
type Options struct {
	Socket   string
	StateDir string
	Config   string // the path of host.toml
	// CleanUp ends the daemon as soon as it has recovered, whatever the settings say.
	CleanUp bool
}

// Run serves until ctx ends. It first clears what a crash left, and leaves
// only the state directory's files behind.
func Run(ctx context.Context, options Options) (err error) {
	if os.Geteuid() != 0 {
		return errors.New("the daemon must run as root; start it with sudo")
	}
	syscall.Umask(0o022)
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)
	closing := func(part interface{ Close() error }) { err = errors.Join(err, part.Close()) }

	started := systemd.Prolong()
	defer started()
	config := hostconfig.Default()
	var destinations []sink.Destination
	if !options.CleanUp {
		if destinations, err = sink.Configured(os.Getenv); err != nil {
			return err
		}
		if config, err = hostconfig.Load(options.Config); err != nil {
			return err
		}
	}
	sockets, err := systemd.Activated()
	if err != nil {
		return err
	}
	if sockets.Unix != nil {
		options.Socket = sockets.Unix.Addr().String()
	}

	var parts citadel.Parts
	if parts.Signer, err = signer.Required(); err != nil && !options.CleanUp {
		return fmt.Errorf("%w; %s", err, api.AsError(err).Fix)
	}
	if parts.StateDir, err = prepareStateDir(options.StateDir); err != nil {
		return fmt.Errorf("state directory: %w", err)
	}
	if parts.Socket, err = filepath.Abs(options.Socket); err != nil {
		return err
	}
	// First, since its lock shows that no other daemon owns what is cleared below.
	if parts.Store, err = store.Open(parts.StateDir); err != nil {
		return err
	}
	defer closing(parts.Store)
	if parts.Chronicle, err = chronicle.Open(parts.Store.DB, parts.StateDir); err != nil {
		return err
	}
	defer closing(parts.Chronicle)
	if parts.Sinks, err = sink.Start(parts.Chronicle, parts.StateDir, destinations); err != nil {
		return err
	}
	defer parts.Sinks.Close()
	if parts.SecretKey, err = secret.LoadKey(parts.StateDir); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	initProgram := filepath.Join(filepath.Dir(self), "runeward-init")
	if parts.Sandboxes, err = sandbox.NewManager(filepath.Join(parts.StateDir, "run"), initProgram); err != nil {
		return err
	}
	defer closing(parts.Sandboxes)
	if parts.Layout, err = workspace.Open(parts.StateDir); err != nil {
		return err
	}
	if parts.Workers, err = worker.NewPool(filepath.Join(filepath.Dir(self), api.ToolsProgram)); err != nil {
		return err
	}
	defer parts.Workers.Close()
	service, err := citadel.New(parts, config)
	if err != nil {
		return err
	}
	defer service.Close()
	if options.CleanUp {
		return nil
	}

	if sockets.Unix == nil {
		if sockets.Unix, err = socket.Listen(parts.Socket); err != nil {
			return err
		}
	}
	started()
	slog.Info("ready", "version", api.Version, "socket", parts.Socket, "state", parts.StateDir)
	serve(ctx, service, sockets, reloads, options.Config)
	return nil
}

// serve returns once ctx has ended and every request has been answered.
func serve(ctx context.Context, service *citadel.Service, sockets systemd.Sockets, reloads <-chan os.Signal, configPath string) {
	var doors sync.WaitGroup
	server := socket.NewServer(service)
	doors.Go(func() { server.Serve(sockets.Unix) })
	for _, listener := range sockets.TCP {
		doors.Go(func() { server.ServeTCP(listener) })
	}
	defer systemd.Watch(service.Ping)()
	systemd.Ready("serving")
	for ctx.Err() == nil {
		select {
		case <-reloads:
			reload(service, configPath)
		case <-ctx.Done():
		}
	}

	slog.Info("stopping")
	systemd.Stopping()
	defer systemd.Prolong()()
	service.Interrupt()
	for _, listener := range append(sockets.TCP, sockets.Unix) {
		_ = listener.Close()
	}
	doors.Wait()
}

func reload(service *citadel.Service, path string) {
	systemd.Reloading()
	config, err := hostconfig.Load(path)
	if err == nil {
		err = service.Configure(config)
	}
	if err != nil {
		slog.Error("reload failed; the earlier settings stay", "error", err)
		systemd.Ready("serving with earlier settings: the last reload failed")
		return
	}
	slog.Info("reloaded", "path", path)
	systemd.Ready("serving")
}

// prepareStateDir returns the directory's real path. Users may pass through
// it, to their own copies, but neither list nor change it.
func prepareStateDir(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o711); err != nil {
		return "", err
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	isOurs := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == store.FileName }) ||
		!slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != "lost+found" })
	if !isOurs {
		return "", fmt.Errorf("%s holds other files and no %s; restore that, or set RUNEWARD_STATE_DIR to a new directory", dir, store.FileName)
	}
	if info.Sys().(*syscall.Stat_t).Uid != 0 || info.Mode()&os.ModeSticky != 0 {
		return "", fmt.Errorf("%s must be root's alone; set RUNEWARD_STATE_DIR to a new directory", dir)
	}
	return dir, os.Chmod(dir, 0o711)
}
