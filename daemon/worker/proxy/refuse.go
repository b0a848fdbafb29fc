package proxy

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/runeward/runeward/client/api"
)

const (
	// How long a refused client gets to show that it speaks HTTP. One that waits
	// for the server's greeting never will, so only HTTP's own port is patient.
	glanceTimeout     = 200 * time.Millisecond
	httpGlanceTimeout = time.Second
	// lingerTimeout lets a client finish sending: closing on unread bytes is a
	// reset, which can overtake the explanation.
	lingerTimeout = time.Second
)

// reset closes conn so that its peer sees an error rather than a clean end.
func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}

// turnAway ends a connection whose client has been told nothing yet.
func (c *connection) turnAway(reason *failure) {
	in := bufio.NewReader(c.client)
	if c.port != tlsPort {
		patience := glanceTimeout
		if c.port == httpPort {
			patience = httpGlanceTimeout
		}
		_ = c.client.SetReadDeadline(time.Now().Add(patience))
		_, _ = sniff(in, func([]byte) error { return nil })
	}
	c.explainOrReset(in, reason)
}

func (c *connection) explainOrReset(in *bufio.Reader, reason *failure) {
	if classify(buffered(in)) == plainHTTP {
		c.explain(reason)
	} else {
		reset(c.client)
	}
}

// explain answers an HTTP client in the server's place.
func (c *connection) explain(reason *failure) {
	status, verb := "403 Forbidden", "refused"
	switch reason.outcome {
	case api.Failed, api.Unresolved, api.Unreachable:
		status, verb = "502 Bad Gateway", "could not make"
	}
	body := fmt.Sprintf("Runeward %s the connection to %s: %s\n", verb, c.target(), reason.detail)
	_ = c.client.SetDeadline(time.Now().Add(lingerTimeout))
	_, _ = fmt.Fprintf(c.client, "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nX-Content-Type-Options: nosniff\r\n"+
		"Content-Length: %d\r\nConnection: close\r\n\r\n%s", status, len(body), body)
	_ = c.client.CloseWrite()
	_, _ = io.Copy(io.Discard, c.client)
}
