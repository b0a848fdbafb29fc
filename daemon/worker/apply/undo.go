package apply

import (
	"bytes"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/git"
)

// Reversal takes back an applied commit, by a commit of its own. The old
// checkpoint is only read, so it serves again after a crash or a refusal.
type Reversal struct {
	// saved has the old checkpoint for its folder, so its loans are journalled there.
	saved   *commit
	changes []*change
}

// OpenReversal reads a commit that [Settle] has reported as applied. It leaves
// out the changes that proved needless, git objects, and those for whose path
// include is false. A created or deleted directory is one change. Nil includes all.
func OpenReversal(checkpoint *os.File, include func(path string) bool) (*Reversal, error) {
	j, err := openJournal(checkpoint)
	if err != nil {
		return nil, explain(err)
	}
	if !j.applied || j.phase < phaseDecided {
		j.close()
		return nil, api.Errorf(api.KindInternal, "the checkpoint holds no applied and settled commit")
	}
	saved, err := attach(checkpoint, checkpoint, j)
	if err != nil {
		j.close()
		return nil, explain(err)
	}
	r := &Reversal{saved: saved}
	if err = saved.repayOpenLoans(); err == nil {
		saved.slots, err = saved.resolveDir(displacedDir)
	}
	if err != nil {
		r.Close()
		return nil, explain(err)
	}
	r.changes = slices.DeleteFunc(j.made(j.changes), func(ch *change) bool {
		return ch.Rank == rankObject || include != nil && !include(ch.Path)
	})
	return r, nil
}

// Plan takes the changes back. The caller may add to it, and stages it with a
// new checkpoint while r is open. An amendment overrides the changes that it covers.
func (r *Reversal) Plan() Plan { return Plan{StageIn: r.saved.stageIn, reversal: r} }

// Paths returns the sorted paths of the changes. A directory that was created
// or deleted stands for all in it.
func (r *Reversal) Paths() []string {
	paths := make([]string, 0, len(r.changes))
	for _, ch := range r.changes {
		paths = append(paths, ch.Path)
	}
	slices.Sort(paths)
	return paths
}

// Close lets go of the old checkpoint.
func (r *Reversal) Close() {
	r.saved.detach()
	r.saved.close()
}

// restoration is a change whose slot gets what an earlier one displaced.
type restoration struct{ change, undone *change }

func (p *planner) planReversal() error {
	amended := pathSet{}
	for _, a := range p.Amendments {
		amended[a.Path] = true
	}
	undone := slices.DeleteFunc(slices.Clone(p.reversal.changes), func(ch *change) bool { return amended.covers(ch.Path) })
	others := len(p.planned)
	if err := p.eachChange(undone, p.planUndoing); err != nil {
		return err
	}
	// Recovery relies on changes being disjoint.
	added, reversed := renamedBy(p.planned[:others]), renamedBy(p.planned[others:])
	for i, ch := range p.planned {
		if i < others && reversed.covers(ch.Path) || i >= others && added.covers(ch.Path) {
			return api.Errorf(api.KindInternal, "the undo would change %q twice", ch.Path)
		}
	}
	return nil
}

func (p *planner) planUndoing(undone *change, dir *node) error {
	switch {
	case dir == nil && undone.Rank == rankMode:
		p.contest(undone.Path, folderDeleted)
	case dir == nil:
		p.contest(undone.Path, parentGone)
	case undone.Rank != rankMode:
		return p.planSwapBack(undone, dir)
	case dir.stat.Mode != undone.New[0].Mode:
		p.contest(undone.Path, bothChanged)
	default:
		return p.addMode(dir, undone.Old[0].Mode)
	}
	return nil
}

func (p *planner) planSwapBack(undone *change, dir *node) error {
	current, err := dir.find(path.Base(undone.Path))
	if err != nil {
		return err
	}
	defer current.close()
	old, changed, err := p.surveyCommitted(undone, current)
	if err != nil {
		return err
	}
	lost, err := p.reversal.lacks(undone)
	switch {
	case err != nil:
		return err
	case lost && len(changed) == 0:
		p.contest(undone.Path, notSaved)
		return nil
	case lost, len(changed) > 0 && partOf(undone.Path) == git.Log:
		return nil // put back by hand, or a log of which the folder's stays
	case len(changed) > 0:
		p.conflicts = append(p.conflicts, changed...)
		return nil
	}
	ch, err := p.addRename(undone.Path, dir, old)
	if len(undone.Old) > 0 {
		p.restored = append(p.restored, restoration{ch, undone})
	}
	return err
}

// lacks reports whether what ch displaced never reached the checkpoint, as
// happens to an entry that was edited late and so kept in the folder.
func (r *Reversal) lacks(ch *change) (bool, error) {
	if len(ch.Old) == 0 || r.saved.slots == nil {
		return len(ch.Old) > 0, nil
	}
	_, err := r.saved.slots.lstat(ch.slotName())
	return err != nil, ignore(err, unix.ENOENT)
}

// surveyCommitted describes current, and finds where it departs from what the change left.
func (p *planner) surveyCommitted(undone *change, current *node) (manifest, []api.Conflict, error) {
	if current == nil && len(undone.New) > 0 {
		return nil, []api.Conflict{p.conflictAt(undone.Path, folderDeleted)}, nil
	} else if current == nil {
		return nil, nil, nil
	}
	top, err := p.describe(".", current)
	if err != nil {
		return nil, nil, err
	}
	left := committedAncestor{}
	for _, e := range undone.New {
		left[join(undone.Path, e.Path)] = e
	}
	s, err := p.survey(current, top, left, len(undone.Old) > 0)
	if err != nil {
		return nil, nil, err
	}
	found := map[string]uint32{}
	for _, e := range s.old {
		found[e.Path] = e.Mode
	}
	for _, e := range undone.New {
		at := join(undone.Path, e.Path)
		if found[e.Path] == 0 && isDir(found[path.Dir(e.Path)]) && !p.mayDiscard(at, isDir(e.Mode)) {
			s.changed = append(s.changed, p.conflictAt(at, folderDeleted))
		}
	}
	return s.old, s.changed, nil
}

// committedAncestor is what a change left in the folder, by path.
type committedAncestor map[string]*entry

func (a committedAncestor) expect(at string) (uint32, func(*node, *entry) (bool, error), error) {
	left := a[at]
	if left == nil {
		left = &entry{}
	}
	return left.Mode, func(_ *node, e *entry) (bool, error) {
		return e.Mode == left.Mode && bytes.Equal(e.Sum, left.Sum), nil
	}, nil
}

// restoreSlots fills slots from the old checkpoint, and describes them in each change's New.
func (p *planner) restoreSlots() error {
	if len(p.restored) == 0 {
		return nil
	}
	saved := p.reversal.saved
	restorer := copier{commit: saved, linking: sameMount(saved.slots, p.slots), step: "commit-restoring"}
	for _, r := range p.restored {
		slot := p.slotOf(r.change)
		if err := restorer.copy(saved.slotOf(r.undone), slot); err != nil {
			return err
		}
		top, err := slot.dir.open(slot.name)
		if err != nil {
			return err
		}
		err = p.describeAll(".", top, &r.change.New)
		if top.close(); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) describeAll(at string, n *node, into *manifest) error {
	e, err := p.describe(at, n)
	if *into = append(*into, e); err != nil || !n.isDir() {
		return err
	}
	return p.eachChild(n, func(name string, child *node) error { return p.describeAll(join(at, name), child, into) })
}
