package citadel

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker"
	"github.com/runeward/runeward/daemon/worker/export"
	"github.com/runeward/runeward/internal/lexical"
)

// Export copies a task's workspace to a directory, with the caller's own rights.
func (s *Service) Export(caller Caller, request api.ExportRequest) (api.Export, error) {
	request.Destination = filepath.Clean(request.Destination)
	if !filepath.IsAbs(request.Destination) || lexical.Within(request.Destination, s.StateDir) {
		return api.Export{}, api.Errorf(api.KindRequest, "cannot export to %s", request.Destination).
			WithFix("name a directory of your own, outside Runeward's state")
	}
	c, err := s.acquireToRead(caller, request.Task)
	if err != nil {
		return api.Export{}, err
	}
	defer c.mu.Unlock()
	return c.recordExport(caller, request.Destination, func() (result api.Export, _ error) {
		from, to, err := os.Pipe()
		if err != nil {
			return result, err
		}
		var unpacking errgroup.Group
		unpacking.Go(func() error {
			defer from.Close()
			// A hang-up cuts the stream short, and the worker then clears up before it answers.
			return s.askExporter(caller.uninterrupted(), c.account, export.CallUnpack, request, nil, from)
		})
		result, err = c.pack(caller, to)
		_ = to.Close()
		if refused := unpacking.Wait(); err == nil || errors.Is(err, syscall.EPIPE) {
			err = cmp.Or(refused, err)
		}
		return result, err
	})
}

// StreamWorkspace writes a task's workspace as a tar, which lacks its trailer after
// an error. The task is locked meanwhile, so a write to a stalled reader must time out.
func (s *Service) StreamWorkspace(caller Caller, ref api.TaskRef, to io.Writer) (api.Export, error) {
	c, err := s.acquireToRead(caller, ref)
	if err != nil {
		return api.Export{}, err
	}
	defer c.mu.Unlock()
	return c.recordExport(caller, "", func() (api.Export, error) { return c.pack(caller, to) })
}

// recordExport records an export before it begins, and its digest afterwards.
func (c *citadel) recordExport(caller Caller, destination string, copyOut func() (api.Export, error)) (api.Export, error) {
	chronicle := c.service.Chronicle
	if err := chronicle.Record(c.event(caller, "workspace", "export", "destination", destination)); err != nil {
		return api.Export{}, errUnrecorded("nothing was exported", err)
	}
	defer chronicle.FlushSoon()
	result, err := copyOut()
	if err != nil {
		failed := c.event(caller, "workspace", "export-failed", "reason", err.Error())
		failed.Verdict = "error"
		chronicle.Witness(failed)
		return api.Export{}, err
	}
	chronicle.Witness(c.event(caller, "workspace", "exported", "digest", result.Digest, "files", strconv.Itoa(result.Files)))
	result.Destination = destination
	return result, nil
}

// pack needs c.mu.
func (c *citadel) pack(caller Caller, to io.Writer) (result api.Export, _ error) {
	if err := c.adoptStrays(caller); err != nil {
		return result, err
	}
	stream, far, err := os.Pipe()
	if err != nil {
		return result, err
	}
	layers, sum := c.record().Copy, sha256.New()
	source := export.Source{Base: layers.Base, Veil: layers.Veil.Layer, Upper: layers.Upper, Dir: layers.Span.WorkTree}
	var packing errgroup.Group
	packing.Go(func() error {
		defer far.Close()
		return c.service.askExporter(caller, c.account, export.CallPack, source, &result, far)
	})
	stop := context.AfterFunc(caller.Context, func() { _ = stream.Close() })
	_, err = io.Copy(io.MultiWriter(to, sum), stream)
	stop()
	_ = stream.Close()
	err = cmp.Or(err, packing.Wait())
	result.Task, result.Digest = c.describe(), hex.EncodeToString(sum.Sum(nil))
	result.Masked, result.Withheld = layers.Veil.Masked, layers.Veil.Withheld
	return result, err
}

func (s *Service) askExporter(caller Caller, a *account, call string, request, result any, stream *os.File) error {
	owner := a.owner(caller.User)
	lease, err := s.Workers.Acquire(worker.Export, owner.FilesUser(), func() ([]*os.File, error) {
		store, err := s.Layout.LayerStore(owner)
		return []*os.File{store}, err
	})
	if err != nil {
		return err
	}
	returned, err := s.askLeased(lease, caller, a, call, request, result, stream)
	wire.CloseFiles(returned)
	return err
}
