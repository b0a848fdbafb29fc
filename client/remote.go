package client

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// dial returns a link to the daemon, or to a relay that ends when the link does.
func (c *Client) dial() (*wire.Conn, error) {
	if c.Remote == nil {
		conn, err := wire.Dial(c.socket())
		if err != nil {
			return nil, explainDial(c.socket(), err)
		}
		return conn, nil
	}
	program, err := findTools()
	if err != nil {
		return nil, err
	}
	link, far, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	relay := exec.Command(program, api.ToolsRelay)
	relay.ExtraFiles, relay.Stderr = []*os.File{far}, os.Stderr
	relay.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is the client's to act on
	if err := errors.Join(relay.Start(), far.Close(), link.Send(api.MessageRemote, c.Remote)); err != nil {
		return nil, errors.Join(err, link.Close())
	}
	go func() { _ = relay.Wait() }()
	return link, nil
}

// Reachable says why the daemon's socket takes no connection, if it does not.
func (c *Client) Reachable() error {
	conn, err := c.dial()
	if err != nil {
		return err
	}
	return conn.Close()
}
