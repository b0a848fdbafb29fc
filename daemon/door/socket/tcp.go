package socket

import (
	"errors"
	"io"
	"net"
	"time"
)

const noTCPDoor = "HTTP/1.1 501 Not Implemented\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n" +
	"This version of Runeward serves its Unix socket alone.\n"

// TurnAway answers a TCP socket that systemd has passed, until it is closed.
// A peer there has no credentials, so it gets nothing but the reason.
func TurnAway(listener net.Listener) {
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
		_, _ = conn.Read(make([]byte, 4096)) // closing with a request unread would reset the answer
		_, _ = io.WriteString(conn, noTCPDoor)
		_ = conn.Close()
	}
}
