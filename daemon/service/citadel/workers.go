package citadel

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker"
	"github.com/runeward/runeward/daemon/worker/files"
	"github.com/runeward/runeward/daemon/workspace"
)

// resultLimit admits the full status of a copy at its limit of entries.
const resultLimit = 512 << 20

func (s *Service) filesWorker(caller Caller, a *account) (*worker.Lease, error) {
	owner := a.owner(caller.User)
	return s.Workers.Acquire(worker.Files, owner.FilesUser(), func() ([]*os.File, error) {
		store, storeErr := s.Layout.LayerStore(owner)
		scratch, scratchErr := s.Layout.Scratch(owner)
		return []*os.File{store, scratch}, errors.Join(storeErr, scratchErr)
	})
}

// ask runs one call in the caller's files worker.
func (s *Service) ask(caller Caller, a *account, call string, request, result any, given ...*os.File) error {
	returned, err := s.askForFiles(caller, a, call, request, result, given...)
	wire.CloseFiles(returned)
	return err
}

// askForFiles is ask for a call that returns descriptors. If the worker fails
// rather than answers, it is gone by the time this returns.
func (s *Service) askForFiles(caller Caller, a *account, call string, request, result any, given ...*os.File) ([]*os.File, error) {
	lease, err := s.filesWorker(caller, a)
	if err != nil {
		return nil, err
	}
	return s.askLeased(lease, caller, a, call, request, result, given...)
}

// askLeased is askForFiles for any worker of the owner's. It ends the lease.
func (s *Service) askLeased(lease *worker.Lease, caller Caller, a *account, call string, request, result any, given ...*os.File) ([]*os.File, error) {
	defer lease.Release()
	var returned []*os.File
	exchange, err := lease.Open(call, request, given...)
	if err == nil {
		defer exchange.Close()
		defer context.AfterFunc(caller.Context, func() { _ = exchange.Close() })()
		exchange.SetLimit(resultLimit)
		returned, err = exchange.Await(result, func(event *wire.Message) error {
			return s.relay(caller, a, exchange, event)
		})
	}
	if _, answered := errors.AsType[*api.Error](err); err == nil || answered {
		return returned, err
	}
	if caller.Context.Err() != nil {
		return nil, context.Cause(caller.Context)
	}
	slog.Error("replace the files worker", "uid", a.uid, "call", call, "error", err)
	lease.Discard()
	return nil, api.Errorf(api.KindEnvironment, "the files worker failed during %s: %v", call, err).
		WithFix("try again; the daemon's log may say more")
}

func (s *Service) relay(caller Caller, a *account, exchange *wire.Conn, event *wire.Message) error {
	defer event.Close()
	switch event.Kind {
	case files.EventMarks:
		return exchange.Reply(workspace.ReadMarks(event.Files, caller.Unix().UID))
	case files.EventHold:
		return exchange.Reply(caller.holdCopy != nil && caller.holdCopy(), nil)
	case files.EventMasking:
		var folder string
		if err := event.Decode(&folder); err != nil {
			return err
		}
		return exchange.Reply(s.masking(a.uid, folder))
	case files.EventJudge:
		var facts api.Facts
		if err := event.Decode(&facts); err != nil || caller.judge == nil {
			return exchange.Reply(api.Deny, err)
		}
		return exchange.Reply(caller.judge(facts), nil)
	case api.EventProgress:
		var progress api.Progress
		if err := event.Decode(&progress); err != nil {
			return err
		}
		caller.Emit(api.EventProgress, progress)
	}
	return nil
}

// uninterrupted is the caller for work that must go on if it hangs up.
func (c Caller) uninterrupted() Caller {
	c.Context = context.WithoutCancel(c.Context)
	return c
}
