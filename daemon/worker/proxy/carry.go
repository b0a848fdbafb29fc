package proxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/runeward/runeward/client/api"
)

// carry takes an allowed connection to its end, inspected or as a tunnel.
func (c *connection) carry() {
	s := &screen{host: c.Host, client: c.client, in: bufio.NewReaderSize(c.client, maxHead), patience: c.sandbox.timeouts.handshake}
	inspects := c.verdict.Inspect != nil
	kind, err := c.recognize(s)
	if err == nil && kind == tlsHandshake && (inspects || c.Port == tlsPort) {
		err = s.checkHello()
	}
	// Few proxies let CONNECT reach a plain web server, so its requests are read and passed one by one.
	opens := inspects && kind.isWeb() || kind == plainHTTP
	if s.server != nil && (err != nil || opens) {
		_ = s.server.Close()
	}
	switch {
	case err != nil:
		c.turnAway(s.in, c.report(err))
	case opens:
		c.inspect(kind, buffered(s.in))
	default:
		s.barsWeb = inspects
		c.tunnel(s)
	}
}

// recognize waits for the client's protocol, where that decides how it is carried.
// It may dial the server.
func (c *connection) recognize(s *screen) (protocol, error) {
	terms := c.verdict.Inspect
	switch {
	case c.Port == tlsPort:
		return tlsHandshake, nil
	case terms != nil && terms.OnlyHTTP:
		kind, err := s.glance(s.patience)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return kind, fail(api.Cut, "no HTTP request within %v", s.patience)
		case err != nil && s.in.Buffered() == 0:
			return kind, fail(api.Failed, "the client left before its first request")
		case !kind.isWeb():
			return kind, fail(api.Cut, "this host's rules are about HTTP, and the client speaks something else")
		}
		return kind, nil
	case terms == nil && c.companyProxy() == nil:
		return undecided, nil
	}
	patience := glanceTimeout
	if c.Port == httpPort {
		patience = s.patience
	}
	kind, err := s.glance(patience)
	if terms == nil || s.in.Buffered() > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		return kind, nil
	}
	// Either the client is slow, or the server is to speak first.
	if s.server, err = c.dial(c.sandbox.ctx); err != nil {
		return kind, err
	}
	c.witnessReached()
	if greeted := s.awaitSpeaker(); !greeted && s.in.Buffered() > 0 {
		kind, _ = s.glance(glanceTimeout)
	}
	return kind, nil
}

// glance gives the client this long to show its protocol.
func (s *screen) glance(patience time.Duration) (protocol, error) {
	_ = s.client.SetReadDeadline(time.Now().Add(patience))
	defer s.client.SetReadDeadline(time.Time{}) //nolint:errcheck // a closed socket shows in the next read
	return sniff(s.in, func([]byte) error { return nil })
}

// awaitSpeaker returns once either end has spoken or left. It passes on a greeting.
func (s *screen) awaitSpeaker() (greeted bool) {
	var listening sync.WaitGroup
	listening.Go(func() {
		greeting := make([]byte, 512)
		if n, _ := s.server.Read(greeting); n > 0 {
			greeted = true
			_, _ = s.client.Write(greeting[:n])
		}
		_ = s.client.SetReadDeadline(time.Now())
	})
	_, _ = s.in.Peek(1)
	_ = s.server.SetReadDeadline(time.Now())
	listening.Wait()
	_, _ = s.client.SetReadDeadline(time.Time{}), s.server.SetReadDeadline(time.Time{})
	return greeted
}

func (c *connection) tunnel(s *screen) {
	if s.server == nil {
		var err error
		if s.server, err = c.dial(c.sandbox.ctx); err != nil {
			c.turnAway(s.in, c.report(err))
			return
		}
	}
	defer s.server.Close()
	defer context.AfterFunc(c.sandbox.ctx, func() { reset(s.server) })()
	c.witnessReached()
	c.relay(s)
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
	if _, cut := asFailure(err); cut {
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
	closeWrite(server)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		awaitClosed(c.client)
		_ = server.Close() // not a reset: it may still have bytes to deliver
	})
	downstream.Wait()
	_ = c.client.Close()
	watcher.Wait()
}
