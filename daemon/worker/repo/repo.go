// Package repo reviews, lands and carries what a task did to git directories.
package repo

import (
	"errors"
	"io"
	"os"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// Place says where the folder and its git directory lie.
type Place struct {
	Top                       *os.File
	TopPath, WorkTree, GitDir string
}

// Engine serves one worker.
type Engine struct{}

// Delta is what a task did to git directories.
type Delta struct{}

// Landing is what gives the real repositories a change.
type Landing struct {
	Amendments, Guards     []tree.Pair
	Locks, Notes, Verbatim []string
	Undo                   []byte
}

// NewEngine returns an engine.
func NewEngine(string) *Engine { return &Engine{} }

func (e *Engine) Review(Place, tree.Pair, []tree.Pair) (*Delta, error) {
	return nil, errors.ErrUnsupported
}
func (e *Engine) Reverse(Place, []byte) (Landing, func(), error) {
	return Landing{}, nil, errors.ErrUnsupported
}
func (d *Delta) Empty() bool                  { return true }
func (d *Delta) Summary(int) *api.Repository  { return nil }
func (d *Delta) Facts() ([]api.Fact, error)   { return nil, errors.ErrUnsupported }
func (d *Delta) Digest(io.Writer) error       { return errors.ErrUnsupported }
func (d *Delta) Contested() ([]string, error) { return nil, errors.ErrUnsupported }
func (d *Delta) Land() (Landing, error)       { return Landing{}, errors.ErrUnsupported }
func (d *Delta) Carry(*tree.Node) ([]tree.Pair, []string, error) {
	return nil, nil, errors.ErrUnsupported
}
func (d *Delta) Close() {}
