package files

import (
	"io"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/repo"
	"github.com/runeward/runeward/daemon/worker/tree"
)

type gitDelta interface {
	Empty() bool
	Summary(int) *api.Repository
	Facts() ([]api.Fact, error)
	Digest(io.Writer) error
	Contested() ([]string, error)
	Land() (repo.Landing, error)
	Carry(*tree.Node) ([]tree.Pair, []string, error)
}

// noGit is the delta of a copy whose git directories are untouched.
type noGit struct{}

func (noGit) Empty() bool                                     { return true }
func (noGit) Summary(int) *api.Repository                     { return nil }
func (noGit) Facts() ([]api.Fact, error)                      { return nil, nil }
func (noGit) Digest(io.Writer) error                          { return nil }
func (noGit) Contested() ([]string, error)                    { return nil, nil }
func (noGit) Land() (repo.Landing, error)                     { return repo.Landing{}, nil }
func (noGit) Carry(*tree.Node) ([]tree.Pair, []string, error) { return nil, nil, nil }
