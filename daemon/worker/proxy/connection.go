package proxy

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

const (
	dnsPort  = 53
	httpPort = 80
	tlsPort  = 443
)

// failure is why a connection went no further.
type failure struct {
	outcome api.Outcome
	detail  string
}

func (f *failure) Error() string { return f.detail }

func fail(outcome api.Outcome, format string, args ...any) error {
	return &failure{outcome, fmt.Sprintf(format, args...)}
}

// connection is one TCP connection that a sandbox made.
type connection struct {
	sandbox *sandbox
	client  *net.TCPConn
	host    string
	port    uint16
	stale   bool // host is a stand-in that stands for no name

	settled chan struct{} // closed once a flush need not wait for this connection
	settle  func()
}

// newConnection takes over an accepted socket and names its destination.
func newConnection(s *sandbox, fd int) (*connection, error) {
	destination, destinationErr := originalDestination(fd)
	file := os.NewFile(uintptr(fd), "client")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	client, ok := conn.(*net.TCPConn)
	if !ok {
		return nil, errors.Join(errors.New("not TCP"), conn.Close())
	}
	// Only the redirect leads here, and it leaves loopback addresses alone.
	if destinationErr != nil || destination.Addr().IsLoopback() || s.realDNS && destination.Port() != dnsPort {
		reset(client)
		return nil, errors.New("not redirected")
	}
	c := &connection{sandbox: s, client: client, port: destination.Port(), settled: make(chan struct{})}
	c.settle = sync.OnceFunc(func() { close(c.settled) })
	c.host, c.stale = s.standIns.host(destination.Addr())
	return c, nil
}

// originalDestination asks connection tracking where the client meant to go.
func originalDestination(fd int) (netip.AddrPort, error) {
	// The answer is a sockaddr_in; this getter's buffer happens to fit it.
	answer, err := unix.GetsockoptIPv6Mreq(fd, unix.SOL_IP, unix.SO_ORIGINAL_DST)
	if err != nil {
		return netip.AddrPort{}, err
	}
	raw := answer.Multiaddr
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:8])), binary.BigEndian.Uint16(raw[2:4])), nil
}

func (c *connection) serve() {
	defer c.settle()
	defer c.client.Close()
	defer context.AfterFunc(c.sandbox.ctx, func() { reset(c.client) })()

	if c.port == dnsPort {
		c.settle()
		c.sandbox.serveStream(c.client)
		return
	}
	if c.stale {
		c.turnAway(c.report(fail(api.Refused, "this stand-in address belongs to no name; look the host up again")))
		return
	}
	answer, err := c.sandbox.link.ask(c.sandbox.ctx, kindJudge, note{Host: c.host, Port: c.port})
	if err != nil || !answer.Verdict.Allow {
		c.settle()
		c.turnAway(&failure{api.Refused, "the sandbox's policy does not allow it.\nTo allow it, run outside the sandbox: runeward rules allow " + c.target() + " --yes"})
		return
	}
	defer time.AfterFunc(flushGrace, c.settle).Stop()
	c.tunnel(answer.Verdict)
}

// tunnel carries an allowed connection to its end.
func (c *connection) tunnel(verdict Verdict) {
	screen := &screen{host: c.host, client: c.client, in: bufio.NewReaderSize(c.client, maxHead)}
	// Elsewhere the server may speak first, so the dial cannot wait for the client.
	if c.port == tlsPort {
		if err := screen.checkHello(); err != nil {
			c.explainOrReset(screen.in, c.report(err))
			return
		}
	}
	server, err := dial(c.sandbox.ctx, c.host, c.port, verdict.AllowPrivate)
	if err != nil {
		c.turnAway(c.report(err))
		return
	}
	defer server.Close()
	defer context.AfterFunc(c.sandbox.ctx, func() { reset(server) })()
	c.witness(api.Tunneled, "")
	screen.server = server
	c.relay(screen)
}

// relay runs both directions until both have ended, or one has failed.
func (c *connection) relay(screen *screen) {
	server := screen.server
	var answered int64
	var downstream sync.WaitGroup
	downstream.Go(func() {
		var err error
		if answered, err = pump(c.client, server, untilEOF); err == nil {
			_ = c.client.CloseWrite()
		} else if !errors.Is(err, net.ErrClosed) { // closed by us, with more to tell the client
			reset(c.client)
		}
	})
	err := screen.forward()
	if _, cut := errors.AsType[*failure](err); cut {
		reason := c.report(err)
		reset(server)
		_ = c.client.SetWriteDeadline(time.Now().Add(lingerTimeout))
		if downstream.Wait(); answered == 0 && screen.spokeHTTP {
			c.explain(reason)
		} else {
			reset(c.client)
		}
		return
	}
	if !errors.Is(err, io.EOF) && isClosed(c.client) {
		reset(server) // a clean end would pass off a broken upload as whole
	}
	// After a failed write too, the server's last answer is still due.
	_ = server.CloseWrite()
	var watcher sync.WaitGroup
	watcher.Go(func() {
		awaitClosed(c.client)
		_ = server.Close() // not a reset: it may still have bytes to deliver
	})
	downstream.Wait()
	_ = c.client.Close()
	watcher.Wait()
}

func (c *connection) target() string { return net.JoinHostPort(c.host, fmt.Sprint(c.port)) }

func (c *connection) witness(outcome api.Outcome, detail string) {
	c.sandbox.witness(c.host, c.port, outcome, detail)
	c.settle()
}

// report witnesses err as the connection's end.
func (c *connection) report(err error) *failure {
	reason, ok := errors.AsType[*failure](err)
	if !ok {
		reason = &failure{api.Failed, err.Error()}
	}
	c.witness(reason.outcome, reason.detail)
	return reason
}

func (s *sandbox) witness(host string, port uint16, outcome api.Outcome, detail string) {
	s.link.tell(kindWitness, note{Host: host, Port: port, Outcome: outcome, Detail: printable(detail)})
}
