package home

import (
	"os"
	"slices"

	"github.com/runeward/runeward/daemon/worker/apply"
	"github.com/runeward/runeward/internal/failpoint"
)

// settle leaves the real home wholly before or wholly after the pending step,
// and the ledger to match. It may be repeated.
func (l *layer) settle(struct{}) (Settled, error) {
	var pending step
	if err := l.load(PendingFile, &pending); err != nil {
		return Settled{}, unlessAbsent(err)
	}
	var outcome apply.Outcome
	err := l.withCheckpoint(pending, func(home, checkpoint *os.File) (err error) {
		outcome, err = apply.Settle(home, checkpoint)
		return err
	})
	if err == nil && outcome.Applied {
		failpoint.Hit("home-settled")
		err = l.enter(pending)
	}
	if err == nil {
		err = os.Remove(l.inLedger(PendingFile))
	}
	if err == nil {
		err = l.ledger.Sync()
	}
	if err == nil && !outcome.Applied {
		l.deleteStep(pending.Name)
	}
	return Settled{Applied: outcome.Applied, Kept: outcome.Kept}, err
}

// deleteStep only frees space, so what resists goes with the task.
func (l *layer) deleteStep(name string) { _ = os.RemoveAll(l.inLedger(name)) }

// enter notes a step that the real home has taken, unless that is done.
func (l *layer) enter(s step) error {
	switch {
	case s.Undoes == "" && !slices.Contains(l.Applies, s.Name):
		l.Applies = append(l.Applies, s.Name)
	case s.Undoes != "" && slices.Contains(l.Applies, s.Undoes):
		if err := l.giveBack(s.Before); err != nil {
			return err
		}
		l.Applies = l.Applies[:len(l.Applies)-1]
	default:
		return nil
	}
	top, err := l.top()
	if err != nil {
		return err
	}
	for at, a := range s.After {
		// The sync that staged the step lies between the task's last write and its next.
		if node, _ := top.Find(at); s.Undoes == "" && node != nil && a.Given.exists() {
			a.Stamp = stampOf(&node.Stat)
		}
		l.setAncestor(at, a)
	}
	failpoint.Hit("home-entering")
	return l.save()
}

// giveBack returns to the task the versions that it had applied, where a wake
// has since seeded others. What it has changed again stays.
func (l *layer) giveBack(applied map[string]ancestor) error {
	top, err := l.top()
	if err != nil {
		return err
	}
	for at, a := range applied {
		pending, err := l.isPending(top, at)
		if err == nil && !pending && l.Ancestors[at].Given != a.Given {
			_, err = l.give(at, a.Given)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
