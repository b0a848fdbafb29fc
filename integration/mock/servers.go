package mock

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"
)

// Patience bounds what should happen at once. It is long for slow machines.
const Patience = 60 * time.Second

// Listen listens in the current namespace until the test ends.
func Listen(t testing.TB, network, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen(network, address)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// Serve handles each connection in the background, until the listener is closed.
func Serve(listener net.Listener, handle func(net.Conn)) {
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
}

// Echo answers only after the client's half-close.
func Echo(conn net.Conn) {
	text, _ := io.ReadAll(conn)
	_, _ = conn.Write(text)
}

// EchoDatagrams returns each datagram to its sender until the test ends.
func EchoDatagrams(t testing.TB, address string) {
	t.Helper()
	echoDatagrams(t, address, func() {})
}

func echoDatagrams(t testing.TB, address string, note func()) {
	t.Helper()
	socket, err := net.ListenPacket("udp4", address)
	check(t, err)
	t.Cleanup(func() { socket.Close() })
	go func() {
		buffer := make([]byte, 512)
		for n, peer, err := socket.ReadFrom(buffer); err == nil; n, peer, err = socket.ReadFrom(buffer) {
			note()
			_, _ = socket.WriteTo(buffer[:n], peer)
		}
	}()
}

// Web returns a server of HTTP/1 and HTTP/2 for the caller to start, with or
// without TLS. No client trusts its certificate.
func Web(t testing.TB, listener net.Listener, handler http.Handler) *httptest.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &httptest.Server{
		Listener: listener,
		Config:   &http.Server{Handler: handler, Protocols: protocols, ErrorLog: log.New(io.Discard, "", 0)},
	}
	t.Cleanup(server.Close)
	return server
}

// Converse is a raw client. It sends text and prints the answer: a datagram,
// or all that follows a half-close.
func Converse(network, address, text string) error {
	conn, err := net.DialTimeout(network, address, Patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(Patience))
	if _, err := io.WriteString(conn, text); err != nil {
		return err
	}
	stream, ok := conn.(interface{ CloseWrite() error })
	if !ok {
		_, err = io.CopyN(os.Stdout, conn, int64(len(text)))
		return err
	}
	if text != "" {
		_ = stream.CloseWrite()
	}
	_, err = io.Copy(os.Stdout, conn)
	return err
}
