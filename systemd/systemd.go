// Package systemd is the daemon's side of its units. Without systemd, all of it does nothing.
package systemd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/coreos/go-systemd/v22/daemon"
)

// Sockets are the listeners that systemd has passed.
type Sockets struct {
	Unix *net.UnixListener
	TCP  []net.Listener
}

// Activated takes over the sockets of the socket units.
func Activated() (Sockets, error) {
	var sockets Sockets
	listeners, err := activation.Listeners()
	if err != nil {
		return sockets, fmt.Errorf("take over systemd's sockets: %w", err)
	}
	for _, listener := range listeners {
		unix, isUnix := listener.(*net.UnixListener)
		switch {
		case listener == nil || isUnix && sockets.Unix != nil:
			return sockets, errors.New("the socket units must give stream sockets, and one Unix socket at most")
		case isUnix:
			sockets.Unix = unix
		default:
			sockets.TCP = append(sockets.TCP, listener)
		}
	}
	return sockets, nil
}

func notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		slog.Warn("notify systemd", "error", err)
	}
}

// Ready says that the daemon serves, with a line for `systemctl status`.
func Ready(status string) { notify(daemon.SdNotifyReady + "\nSTATUS=" + status) }

// Reloading says that the settings are being read again. [Ready] must follow.
func Reloading() { notify(daemon.SdNotifyReloading) }

// Stopping says that the daemon takes no more requests.
func Stopping() { notify(daemon.SdNotifyStopping + "\nSTATUS=letting commits finish") }

// Prolong keeps systemd from timing out a start or stop until done is called.
// A commit that is cut short is taken back. The limit is for one that hangs,
// which must not keep the service from everyone else.
func Prolong() (done func()) {
	const interval, limit = 10 * time.Second, 10 * time.Minute
	began := time.Now()
	return every(interval, func() {
		if time.Since(began) < limit {
			notify(fmt.Sprintf("EXTEND_TIMEOUT_USEC=%d", 3*interval.Microseconds()))
		}
	})
}

// Watch feeds the watchdog for as long as alive keeps returning, until done is called.
func Watch(alive func()) (done func()) {
	timeout, err := daemon.SdWatchdogEnabled(false)
	if err != nil || timeout == 0 {
		return func() {}
	}
	return every(timeout/4, func() {
		alive()
		notify(daemon.SdNotifyWatchdog)
	})
}

func every(interval time.Duration, work func()) (done func()) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		ticks := time.NewTicker(interval)
		defer ticks.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks.C:
				work()
			}
		}
	}()
	return cancel
}
