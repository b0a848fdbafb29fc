package client

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/client/wire"
)

// Chronicle returns a task's sealed bundle.
func (c *Client) Chronicle(ctx context.Context, task api.TaskRef) ([]byte, error) {
	var bundle bytes.Buffer
	err := c.StreamRecord(ctx, api.RecordRequest{Task: &task}, &bundle)
	return bundle.Bytes(), err
}

// StreamRecord writes a sealed bundle or evidence file that the daemon lets the caller read.
func (c *Client) StreamRecord(ctx context.Context, request api.RecordRequest, to io.Writer) error {
	return c.download(ctx, api.VerbChronicle, request, to)
}

func (c *Client) download(ctx context.Context, verb string, request any, to io.Writer) error {
	x, err := c.open(ctx, verb, request)
	if err != nil {
		return err
	}
	return receiveRecord(to, x.await)
}

// VerifyChronicle has the daemon check its whole chain. A broken one is the result, and no error.
func (c *Client) VerifyChronicle(ctx context.Context) (api.ChainCheck, error) {
	return call[api.ChainCheck](ctx, c, api.VerbVerifyChronicle, struct{}{})
}

// ExportRecord writes a sealed bundle or evidence file. If no daemon listens
// and the caller may read the state directory, it reads that.
func (c *Client) ExportRecord(ctx context.Context, request api.RecordRequest, to io.Writer) error {
	x, err := c.open(ctx, api.VerbChronicle, request)
	if err == nil {
		return receiveRecord(to, x.await)
	}
	dir := stateDir()
	if !api.IsKind(err, api.KindEnvironment) || unix.Access(dir, unix.R_OK) != nil {
		return err
	}
	c.noticeOffline()
	return withTools(ctx, func(link *wire.Conn) error {
		x, err := link.Open(api.CallExport, api.StoredRecordRequest{RecordRequest: request, StateDir: dir})
		if err != nil {
			return err
		}
		defer x.Close()
		return receiveRecord(to, func(result any, onEvent func(*wire.Message) error) error {
			_, err := x.Await(result, onEvent)
			return err
		})
	})
}

func receiveRecord(to io.Writer, await func(any, func(*wire.Message) error) error) error {
	var last []byte
	var unwritten error // a full disk or a broken pipe here is not the daemon's
	write := func(piece []byte) { _, unwritten = to.Write(piece) }
	err := await(&last, func(event *wire.Message) error {
		err := deliver(event, write)
		return cmp.Or(unwritten, err)
	})
	if err == nil {
		write(last)
	}
	return cmp.Or(unwritten, err)
}

// PublicKey returns the key that verifies the Chronicle, from the state directory if no daemon listens.
func (c *Client) PublicKey(ctx context.Context) (api.PublicKey, error) {
	live, err := call[api.PublicKey](ctx, c, api.VerbPublicKey, struct{}{})
	if api.IsKind(err, api.KindEnvironment) {
		text, _ := os.ReadFile(filepath.Join(stateDir(), api.PublicKeyFile)) // without it, the daemon's absence is the error
		if key, err := evidence.ParseKey(string(text)); err == nil {
			c.noticeOffline()
			return evidence.Describe(key), nil
		}
	}
	return live, err
}

func (c *Client) noticeOffline() {
	if c.OnNotice != nil {
		c.OnNotice("no daemon answers, so this reads " + stateDir())
	}
}

func stateDir() string { return cmp.Or(os.Getenv(api.StateDirEnv), api.DefaultStateDir) }
