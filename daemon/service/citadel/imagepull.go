package citadel

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/worker"
	"github.com/runeward/runeward/daemon/worker/fetch"
	"github.com/runeward/runeward/daemon/workspace"
)

const maxImageEntries = 2 << 20

// askFetcher runs one call in the caller's fetch worker.
func (s *Service) askFetcher(caller Caller, a *account, call string, request, result any, onEvent func(*wire.Conn, *wire.Message) error) error {
	lease, err := s.Workers.Acquire(worker.Fetch, a.owner(caller.User).FilesUser(), nil)
	if err != nil {
		return err
	}
	defer lease.Release()
	exchange, err := lease.Open(call, request)
	if err != nil {
		return err
	}
	defer exchange.Close()
	hangUp := func() { _ = exchange.Close() }
	defer context.AfterFunc(caller.Context, hangUp)()
	defer context.AfterFunc(s.stopping, hangUp)()
	returned, err := exchange.Await(result, func(event *wire.Message) error {
		defer event.Close()
		if onEvent == nil {
			return nil
		}
		return onEvent(exchange, event)
	})
	wire.CloseFiles(returned)
	switch {
	case err != nil && caller.Context.Err() != nil:
		return context.Cause(caller.Context)
	case err != nil && s.stopping.Err() != nil:
		return api.Errorf(api.KindEnvironment, "the daemon is stopping").WithFix("try again")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return api.Errorf(api.KindEnvironment, "a worker failed during %s", call).WithFix("try again; the daemon's log may say more")
	}
	return err
}

// aboutImage makes sure that a failure names its image.
func aboutImage(reference string, err error) error {
	failure := *api.AsError(err)
	if !strings.Contains(failure.Cause, reference) {
		failure.Cause = "image " + reference + ": " + failure.Cause
	}
	return &failure
}

// imageBounds returns what layers may take once unpacked, beside their downloads.
func (s *Service) imageBounds(a *account, layers []fetch.Layer) (bounds fetch.Bounds, err error) {
	if bounds.Bytes, err = s.headroom(a); err != nil {
		return bounds, err
	}
	for _, layer := range layers {
		if bounds.Bytes -= max(layer.Size, 0); bounds.Bytes < 0 {
			return bounds, fetch.ErrNoRoom()
		}
	}
	space, err := s.Layout.Space()
	if bounds.Entries, bounds.Reserve = maxImageEntries, space.Reserve(); space.Inodes > 0 {
		bounds.Entries = int64(min(maxImageEntries, space.FreeInodes/2))
	}
	return bounds, err
}

// imagePull joins the fetch worker, which has the owner's rights and the network, to
// an unpacker for each layer, which has neither. The daemon reads none of an image's files.
type imagePull struct {
	*Service
	caller  Caller
	account *account

	image    image.Image
	draft    *workspace.ImageDraft
	wanted   []fetch.Layer // the lowest is the next
	bounds   fetch.Bounds
	unpacked chan error // nil unless a layer is being unpacked
}

func (s *Service) pullImage(caller Caller, a *account, request fetch.Request) (image.Image, error) {
	ctx, cancel := context.WithCancel(caller.Context)
	defer context.AfterFunc(s.stopping, cancel)()
	p := &imagePull{Service: s, caller: caller, account: a, image: image.Image{Reference: request.Reference}}
	p.caller.Context = ctx
	caller.notice("pulling %s", request.Reference)
	err := s.askFetcher(caller, a, fetch.CallPull, request, nil, p.handle)
	cancel()
	if p.unpacked != nil {
		err = cmp.Or(err, <-p.unpacked, errOutOfTurn)
	} else if p.draft == nil {
		err = cmp.Or(err, errOutOfTurn)
	}
	if err == nil {
		err = p.draft.Publish()
	}
	if p.draft != nil {
		if err := p.draft.Close(); err != nil {
			slog.Warn("delete what a pull has left", "uid", a.uid, "error", err)
		}
	}
	if err != nil {
		return image.Image{}, aboutImage(request.Reference, err)
	}
	return p.image, nil
}

var errOutOfTurn = errors.New("the fetch worker spoke out of turn")

func (p *imagePull) handle(exchange *wire.Conn, event *wire.Message) error {
	switch {
	case event.Kind == api.EventProgress:
		return p.relay(p.caller, p.account, exchange, event)
	case event.Kind == fetch.EventManifest && p.draft == nil:
		var manifest fetch.Manifest
		if err := event.Decode(&manifest); err != nil {
			return err
		}
		spools, err := p.prepare(manifest)
		defer wire.CloseFiles(spools)
		if err != nil {
			return err
		}
		return exchange.Reply(nil, nil, spools...)
	case event.Kind == fetch.EventLayer && p.draft != nil && p.unpacked == nil && len(event.Files) == 1:
		stream, unpacked := event.Files[0], make(chan error, 1)
		event.Files, p.unpacked = nil, unpacked
		go func() { unpacked <- p.unpack(stream) }()
		return nil
	case event.Kind == fetch.EventVerified && p.unpacked != nil:
		err := <-p.unpacked
		if p.unpacked = nil; err != nil {
			return err
		}
		p.bounds.Bytes += p.wanted[0].Size // its download is gone
		p.wanted = p.wanted[1:]
		return exchange.Reply(nil, nil)
	}
	return errOutOfTurn
}

// prepare returns a file for the download of each layer that the owner lacks.
func (p *imagePull) prepare(manifest fetch.Manifest) (spools []*os.File, err error) {
	if len(manifest.Layers) == 0 || len(manifest.Layers) > fetch.MaxLayers {
		return nil, errOutOfTurn
	}
	var diffIDs []string
	for _, layer := range manifest.Layers {
		diffIDs = append(diffIDs, layer.DiffID)
	}
	p.image.Digest, p.image.User, p.image.Env = manifest.Digest, manifest.User, manifest.Env
	p.image.Layers = workspace.ImageLayerNames(diffIDs)
	if p.draft, err = p.Layout.NewImageDraft(p.account.owner(p.caller.User), p.image.Layers); err != nil || p.draft.Missing() == 0 {
		return nil, err
	}
	p.wanted = manifest.Layers[len(diffIDs)-p.draft.Missing():]
	if p.bounds, err = p.imageBounds(p.account, p.wanted); err != nil {
		return nil, err
	}
	for range p.wanted {
		spool, err := p.draft.Spool()
		if err != nil {
			return spools, err
		}
		spools = append(spools, spool)
	}
	return spools, nil
}

func (p *imagePull) unpack(stream *os.File) error {
	defer stream.Close()
	return p.draft.Add(func(root *os.File) error {
		return p.Workers.CallUnpacker(p.caller.Context, p.account.owner(p.caller.User), fetch.CallUnpack, p.bounds, &p.bounds, root, stream)
	})
}
