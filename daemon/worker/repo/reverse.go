package repo

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

const reverseFix = "put it back as the commit left it and undo again, or take the commit back with git"

// undo is what a landing did.
type undo struct {
	Repositories []landed
	Files        []replaced
	Verbatim     []string
}

type landed struct {
	At   location
	Edit edit
	Head string // as it was left
	// Worktrees has the branch that was left in each other worktree that the landing wrote.
	Worktrees values
}

type replaced struct {
	Path     string
	Old, New saved
}

func (u *undo) add(amendment tree.Pair) error {
	if !isSmall(amendment.Old) || !isSmall(amendment.New) {
		u.Verbatim = append(u.Verbatim, amendment.Path)
		return nil
	}
	before, errOld := save(amendment.Old)
	after, errNew := save(amendment.New)
	u.Files = append(u.Files, replaced{amendment.Path, before, after})
	return errors.Join(errOld, errNew)
}

func (u *undo) encode() ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(u)
	return data.Bytes(), err
}

// Reverse takes back a landing, given its Undo. Objects stay. It is a conflict
// if anything that the landing changed has changed since. The nodes in the
// result are valid until done is called, which after an error is not needed.
func (e *Engine) Reverse(place Place, record []byte) (landing Landing, done func(), err error) {
	if len(record) == 0 {
		return Landing{}, func() {}, nil
	}
	var u undo
	if err := gob.NewDecoder(bytes.NewReader(record)).Decode(&u); err != nil {
		return Landing{}, func() {}, fmt.Errorf("read the checkpoint's git changes: %w", err)
	}
	shop, err := e.newWorkshop(writeTime)
	if err != nil {
		return Landing{}, func() {}, err
	}
	l, err := newLander(place, shop)
	if err == nil {
		err = l.reverse(u)
	}
	if err != nil {
		shop.close()
		return Landing{}, func() {}, err
	}
	return l.Landing, shop.close, nil
}

func (l *lander) reverse(u undo) error {
	l.Verbatim = u.Verbatim
	for _, r := range u.Repositories {
		if err := l.reverseRepository(r); err != nil {
			if described := api.AsError(err); described.Kind != api.KindInternal {
				return described
			}
			return api.Errorf(api.KindEnvironment, "cannot take back the changes to %q: %v", l.place.shown(r.At.Common), err).
				WithFix("take the commit back with git")
		}
	}
	for _, f := range u.Files {
		if err := l.reverseFile(f); err != nil {
			return err
		}
	}
	return l.refusal("nothing was undone")
}

func (l *lander) reverseRepository(r landed) error {
	e := r.Edit.inverse()
	g, refs, err := l.open(r.At, e)
	if err != nil {
		return err
	}
	var moved []string
	e.Refs, moved = e.Refs.onto(refs)
	for _, ref := range append(moved, clashes(refs, e.Refs)...) {
		l.conflict(path.Join(r.At.Common, r.At.ofRef("", ref)), fmt.Sprintf("%q has moved since the commit", shortName(ref)), reverseFix)
	}
	if refs[head] != r.Head {
		l.requireNotCheckedOut(r.At, checkoutOf(refs), e.Refs)
	}
	if err := l.requireNotCheckedOutElsewhere(g, e.Refs, r.Worktrees); err != nil {
		return err
	}
	e.Logs = logsOf(e, true)
	if e, err = l.mergeEntries(g, e, "since the commit", reverseFix, reverseFix); err != nil || len(l.conflicts) > 0 {
		return err
	}
	if err := g.requireStagedContent(e.Index); err != nil {
		return err
	}
	for _, ref := range sortedKeys(e.Refs) {
		if change := e.Refs[ref]; isID(change.Old) {
			l.Notes = append(l.Notes, fmt.Sprintf("%s was at %s, which stays in %s until git prunes it", shortName(ref), shortName(change.Old), l.place.shown(r.At.Common)))
		}
	}
	_, err = l.write(g, e)
	return err
}

// requireStagedContent fails if git has pruned what an index is to name again.
func (g gitDir) requireStagedContent(changes moves) error {
	names := map[string]string{}
	for name, change := range changes {
		for _, entry := range entriesOf(change.New) {
			if entry.mode != modeSubmodule && !g.partial {
				names[entry.id] = name
			}
		}
	}
	present, err := g.existing(sortedKeys(names))
	for id, name := range names {
		if _, found := slices.BinarySearch(present, id); !found && err == nil {
			return fmt.Errorf("git has pruned what was staged for %q", name)
		}
	}
	return err
}

func (l *lander) reverseFile(f replaced) error {
	now, errFind := l.folder.Find(f.Path)
	left, errNew := l.shop.restore(f.New)
	want, errOld := l.shop.restore(f.Old)
	if err := errors.Join(errFind, errNew, errOld); err != nil {
		return err
	}
	if done, err := (tree.Pair{Old: want, New: now}).Same(); done || err != nil {
		return err
	}
	unmoved, err := tree.Pair{Old: left, New: now}.Same()
	if pair := (tree.Pair{Path: f.Path, Old: left, New: now}); !unmoved && isRefresh(pair) {
		left, unmoved = now, true
	}
	if !unmoved {
		l.conflict(f.Path, fmt.Sprintf("%q has changed since the commit", l.place.shown(f.Path)), reverseFix)
	}
	l.Amendments = append(l.Amendments, tree.Pair{Path: f.Path, Old: left, New: want})
	return err
}
