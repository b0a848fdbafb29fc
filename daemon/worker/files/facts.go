package files

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// facts lists all that a commit would do, for change rules.
func (r *review) facts(withKinds bool) (facts api.Facts, err error) {
	for _, c := range r.changes {
		switch {
		case c.counts() || c.swept:
			facts.List = append(facts.List, r.factOf(c))
		case c.inGit && gitRootOf(c.Path) == c.Path:
			facts.List = append(facts.List, api.Fact{Kind: api.FactOther, Path: r.show(c.Path), Change: api.Deleted, Entry: kindOf(c.Old), Nested: true})
		}
	}
	delta, err := r.repository()
	if err != nil {
		return facts, err
	}
	ofGit, err := delta.Facts()
	facts.List = append(facts.List, ofGit...)
	if err != nil || len(facts.List) == 0 || r.gone != nil {
		return facts, err
	}
	own := git.Discover(r.Folder.Path)
	facts.Repository = own != nil
	facts.List, err = r.markTriggers(facts.List, own)
	for i := 0; withKinds && i < len(facts.List) && err == nil; i++ {
		facts.List[i].KindTracked, err = r.ignorer.TracksKind(facts.List[i].Path)
	}
	return facts, err
}

func (r *review) factOf(c *change) api.Fact {
	fact := api.Fact{Kind: api.FactModify, Change: api.Modified, Path: r.show(c.Path), Moved: c.moved, Entry: kindOf(c.side())}
	switch {
	case c.Old == nil:
		fact.Kind, fact.Change = api.FactCreate, api.Created
	case c.New == nil:
		fact.Kind, fact.Change = api.FactDelete, api.Deleted
	case c.Old.IsSymlink():
		fact.Entry = api.Symlink
	}
	before := c.Old
	if c.source != nil {
		before = c.source.Old
	}
	has := func(node *tree.Node, bits uint32) bool {
		return node != nil && !node.IsSymlink() && node.Stat.Mode&bits != 0
	}
	fact.GainsExecute = c.New.IsFile() && has(c.New, 0o111) && (!before.IsFile() || !has(before, 0o111))
	fact.GainsWorldWrite = has(c.New, 0o002) && !has(before, 0o002)
	return fact
}

// digest names what a commit would take from the task. It is empty if that is nothing.
func (r *review) digest(sumOf func(*tree.Node) (sum, error)) (string, error) {
	if empty, err := r.isEmpty(); empty || err != nil {
		return "", err
	}
	counted := slices.DeleteFunc(slices.Clone(r.changes), func(c *change) bool { return !c.counts() })
	sums, err := mapInParallel(counted, func(c *change) (sum, error) { return sumOf(c.New) })
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for i, c := range counted {
		_, _ = fmt.Fprintf(hash, "%q %o %o %x\n", c.Path, modeOf(c.Old), modeOf(c.New), sums[i])
	}
	delta, err := r.repository()
	if err == nil {
		err = delta.Digest(hash)
	}
	return hex.EncodeToString(hash.Sum(nil)), err
}

func modeOf(node *tree.Node) uint32 {
	if node == nil {
		return 0
	}
	return node.Stat.Mode
}
