package main

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// fetchVerb makes this program the client of the download benchmark.
const fetchVerb = "fetch"

// fetch takes a scheme and, optionally, an HTTP proxy's address. It fails unless the whole body arrives.
func fetch(args []string) error {
	if len(args) == 0 || downloadPorts[args[0]] == "" {
		return errors.New("usage: fetch http|https [PROXY]")
	}
	secure, proxied := args[0] == "https", len(args) > 1
	server := net.JoinHostPort(downloadHost, downloadPorts[args[0]])
	address, target := server, "/"
	if proxied {
		address = args[1]
	}
	conn, err := net.Dial("tcp4", address)
	if err != nil {
		return err
	}
	defer conn.Close()

	var channel io.ReadWriter = conn
	switch {
	case secure:
		if proxied {
			if _, err := request(conn, http.MethodConnect, server); err != nil {
				return err
			}
		}
		channel = tls.Client(conn, &tls.Config{ServerName: downloadHost, InsecureSkipVerify: true}) // the mock signs its own
	case proxied:
		target = "http://" + downloadHost + "/"
	}
	early, err := request(channel, http.MethodGet, target)
	if err != nil {
		return err
	}
	if secure {
		// The body starts only now, so that none of it lands in the TLS layer's buffer.
		if _, err := io.WriteString(channel, "\n"); err != nil {
			return err
		}
	}
	got := sink(early)
	if _, err := got.ReadFrom(conn); err != nil {
		return err
	}
	if got != downloadSize {
		return fmt.Errorf("got %d bytes, not %d", got, downloadSize)
	}
	return nil
}

// request returns how many bytes it read past the head of the response.
func request(channel io.ReadWriter, method, target string) (int, error) {
	if _, err := fmt.Fprintf(channel, "%s %s HTTP/1.1\r\nHost: %s\r\n\r\n", method, target, downloadHost); err != nil {
		return 0, err
	}
	reader := bufio.NewReader(channel)
	response, err := http.ReadResponse(reader, nil)
	if err != nil {
		return 0, err
	}
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("%s %s: %s", method, target, response.Status)
	}
	return reader.Buffered(), nil
}

// A sink counts bytes.
type sink int64

func (s *sink) Write(p []byte) (int, error) {
	*s += sink(len(p))
	return len(p), nil
}

// ReadFrom reads in larger pieces than io.Copy, so that the reader is not the bottleneck.
func (s *sink) ReadFrom(r io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{s}, struct{ io.Reader }{r}, make([]byte, 256<<10))
}
