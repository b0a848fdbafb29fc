package files

import (
	"os"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/repo"
	"github.com/runeward/runeward/daemon/worker/tree"
	"github.com/runeward/runeward/daemon/worker/tree/freeze"
)

type worker struct {
	store        *tree.Store
	scratch      string
	repositories *repo.Engine
	watches      watches
	sums         memo[sum]
	outlines     memo[api.Outline]
	histories    histories
}

// Handlers serves every call of this package on an owner's layer store, which
// must stay open. The process runs as the owner, with umask 0.
func Handlers(store *os.File, scratch string) map[string]wire.Handler {
	w := &worker{store: tree.NewStore(store), scratch: scratch, repositories: repo.NewEngine(scratch)}
	return map[string]wire.Handler{
		CallCreate:    wire.Handle(w.create),
		CallReset:     wire.Handle(w.reset),
		CallStatus:    wire.Handle(w.status),
		CallSync:      wire.Handle(w.sync),
		CallCatchUp:   wire.Handle(w.catchUp),
		CallDiff:      w.handleDiff,
		CallStageUndo: wire.Handle(w.stageUndo),
		CallStage:     wire.Handle(w.stage),
		CallInstall:   wire.Handle(w.install),
		CallSettle:    wire.Handle(w.settle),
		CallRebase:    wire.Handle(w.rebase),

		CallBeginSteps: wire.Handle(w.beginSteps),
		CallCutStep:    wire.Handle(w.cutStep),
		CallSealSteps:  wire.Handle(w.sealSteps),
		CallSteps:      wire.Handle(w.listSteps),
		CallRewind:     wire.Handle(w.rewind),
		CallFork:       wire.Handle(w.fork),

		CallRemask:        wire.Handle(w.remask),
		CallKeysForPort:   wire.Handle(w.keysForPort),
		CallSearchHistory: wire.Handle(w.searchHistory),
	}
}

// openCopy is a copy's base, under its veil, and what its mount shows.
type openCopy struct {
	tree.Pair
	base  *freeze.Frozen
	veil  Veil
	upper *tree.Root
}

func (w *worker) openCopy(daemon *wire.Conn, layers Copy) (*openCopy, error) {
	base, err := freeze.OpenVeiled(w.store, layers.Base, layers.Veil.Layer)
	if err != nil {
		return nil, err
	}
	upper, err := w.store.Files(layers.Upper)
	if err != nil {
		base.Close()
		return nil, err
	}
	c := &openCopy{Pair: tree.Pair{Path: tree.Top, Old: base.Top}, base: base, veil: layers.Veil, upper: upper}
	c.New, err = tree.Merge(upper, base.Top, tree.MarksFrom(daemon))
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func askDaemon(daemon *wire.Conn, event string, body, answer any, given ...*os.File) error {
	if err := daemon.Send(event, body, given...); err != nil {
		return err
	}
	_, err := daemon.Await(answer, nil)
	return err
}

func (c *openCopy) close() {
	c.upper.Close()
	c.base.Close()
}
