package pull

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/fetch"
)

const (
	parallelDownloads = 4
	progressInterval  = 200 * time.Millisecond
	maxZstdWindow     = 512 << 20
)

// Handlers answer [fetch.CallInspect] and [fetch.CallPull].
func Handlers() map[string]wire.Handler {
	return map[string]wire.Handler{
		fetch.CallInspect: answer(func(*transfer) error { return nil }),
		fetch.CallPull:    answer((*transfer).run),
	}
}

type transfer struct {
	ctx      context.Context
	cancel   context.CancelFunc
	daemon   *wire.Conn
	replies  chan []*os.File
	from     source
	manifest fetch.Manifest
	blobs    []v1.Descriptor

	bytes, layers atomic.Int64 // downloaded, and unpacked
}

func answer(work func(*transfer) error) wire.Handler {
	return wire.Handle(func(daemon *wire.Conn, request fetch.Request) (_ fetch.Manifest, err error) {
		t := &transfer{daemon: daemon, replies: make(chan []*os.File)}
		t.ctx, t.cancel = context.WithCancel(context.Background())
		defer t.cancel()
		go t.listen()
		if t.from, err = openSource(t.ctx, request); err != nil {
			return t.manifest, err
		}
		defer t.from.Close()
		if t.manifest, t.blobs, err = resolve(t.from); err == nil {
			err = work(t)
		}
		return t.manifest, t.from.explain(err)
	})
}

// listen ends the transfer as soon as the daemon hangs up, which is also how it refuses.
func (t *transfer) listen() {
	defer t.cancel()
	for {
		files, err := t.daemon.Await(nil, nil)
		if err != nil {
			return
		}
		select {
		case t.replies <- files:
		case <-t.ctx.Done():
			wire.CloseFiles(files)
		}
	}
}

func (t *transfer) ask(event string, body any) ([]*os.File, error) {
	if err := t.daemon.Send(event, body); err != nil {
		return nil, err
	}
	select {
	case files := <-t.replies:
		return files, nil
	case <-t.ctx.Done():
		return nil, t.ctx.Err()
	}
}

// run unpacks each layer as soon as it and those beneath it have arrived whole.
func (t *transfer) run() error {
	spools, err := t.ask(fetch.EventManifest, t.manifest)
	if err != nil || len(spools) == 0 {
		return err
	}
	defer wire.CloseFiles(spools)
	first := len(t.blobs) - len(spools)
	go t.report(t.blobs[first:])

	// The first failure is the cause; cancelling makes the others.
	work, failed := errgroup.WithContext(t.ctx)
	context.AfterFunc(failed, t.cancel)
	work.SetLimit(1 + parallelDownloads)
	arrived := make([]chan struct{}, len(spools))
	for i := range arrived {
		arrived[i] = make(chan struct{})
	}
	work.Go(func() error {
		for i, spool := range spools {
			select {
			case <-arrived[i]:
			case <-failed.Done():
				return failed.Err()
			}
			if err := t.deliver(spool, first+i); err != nil {
				return err
			}
		}
		return nil
	})
	for i, spool := range spools {
		work.Go(func() error {
			err := copyBlob(io.MultiWriter(t, spool), t.from, t.blobs[first+i])
			if err == nil {
				close(arrived[i])
			}
			return err
		})
	}
	return work.Wait()
}

// Write counts what is downloaded, and stops a copy that is no longer wanted.
func (t *transfer) Write(p []byte) (int, error) {
	t.bytes.Add(int64(len(p)))
	return len(p), t.ctx.Err()
}

func (t *transfer) report(wanted []v1.Descriptor) {
	progress := api.Progress{Pulling: true, TotalFiles: int64(len(wanted))}
	for _, blob := range wanted {
		progress.TotalBytes += blob.Size
	}
	for t.ctx.Err() == nil {
		progress.Files, progress.Bytes = t.layers.Load(), t.bytes.Load()
		_ = t.daemon.Send(api.EventProgress, progress)
		time.Sleep(progressInterval)
	}
}

func (t *transfer) deliver(spool *os.File, index int) error {
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer writeEnd.Close()
	if err := errors.Join(t.daemon.Send(fetch.EventLayer, nil, readEnd), readEnd.Close()); err != nil {
		return err
	}
	layer := t.manifest.Layers[index]
	// After EPIPE the unpacker has failed, and the daemon knows why.
	if err := expand(writeEnd, io.NewSectionReader(spool, 0, layer.Size), layer.DiffID); err != nil && !errors.Is(err, syscall.EPIPE) {
		if _, explained := errors.AsType[*api.Error](err); explained {
			return err
		}
		return invalid("layer %d cannot be decompressed: %v", index+1, err)
	}
	if err := errors.Join(writeEnd.Close(), spool.Truncate(0)); err != nil {
		return err
	}
	_, err = t.ask(fetch.EventVerified, nil)
	t.layers.Add(1)
	return err
}

// expand goes by a layer's first bytes, since media types are often wrong.
func expand(to io.Writer, layer io.Reader, diffID string) error {
	digest, err := v1.NewHash(diffID)
	if err != nil {
		return err
	}
	buffered := bufio.NewReaderSize(layer, 1<<16)
	var plain io.Reader = buffered
	switch magic, _ := buffered.Peek(4); {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		if plain, err = gzip.NewReader(buffered); err != nil {
			return err
		}
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return err
		}
		defer decoder.Close()
		plain = decoder
	}
	return copyVerified(to, plain, v1.Descriptor{Digest: digest})
}
