package home

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/runeward/runeward/client/api"
)

func (s step) slot(i int) string { return fmt.Sprintf("%s/%d", s.Name, i) }

// discard moves changes into the ledger, a new directory as one, and gives the
// task its ancestors back. The record comes first, so a crash loses none.
func (l *layer) discard(request Request) (result api.HomeResult, err error) {
	changes, err := l.scan(request, 0)
	if err != nil || len(changes) == 0 {
		return result, err
	}
	next := l.newStep()
	for _, c := range changes {
		next.Before[c.path], next.Deleted[c.path] = c.was, c.node == nil
	}
	if err := os.Mkdir(l.inLedger(next.Name), 0o700); err != nil {
		return result, err
	}
	if err := l.store(next.Name+recordFile, next, false); err != nil {
		return result, err
	}
	l.Discards = append(l.Discards, discarded{next.Name, time.Now()})
	if err := l.save(); err != nil {
		return result, err
	}
	for i, c := range changes {
		if c.node != nil {
			if err := l.moveOut(c.path, next.slot(i)); err != nil {
				return result, errStuck("discard", c.path, err)
			}
		}
	}
	for _, c := range changes {
		if c.was.Given.exists() {
			if _, err := l.give(c.path, c.was.Given); err != nil {
				return result, errStuck("discard", c.path, err)
			}
		}
	}
	return api.HomeResult{Paths: next.paths()}, nil
}

func errStuck(action, at string, err error) error {
	return api.Errorf(api.KindEnvironment, "cannot %s ~/%s in the task's home: %v", action, at, err).
		WithFix("discard what is in its way, then try again")
}

// restore takes back the last discard, ancestors included: a change is only
// good for the real file that it was made from.
func (l *layer) restore(Request) (result api.HomeResult, err error) {
	if len(l.Discards) == 0 {
		return result, nil
	}
	var last step
	if err := l.load(l.Discards[len(l.Discards)-1].Step+recordFile, &last); err != nil {
		return result, err
	}
	slots := map[string]string{}
	for i, at := range last.paths() {
		// After a crash, some are in the home still, or again.
		if _, err := os.Lstat(l.inLedger(last.slot(i))); err == nil || last.Deleted[at] {
			result.Paths, slots[at] = append(result.Paths, at), last.slot(i)
		}
	}
	if err := l.requireUnchanged(result.Paths); err != nil {
		return result, err
	}
	for _, at := range result.Paths {
		l.setAncestor(at, last.Before[at])
	}
	if err := l.save(); err != nil {
		return result, err
	}
	for _, at := range slices.Backward(result.Paths) {
		if err = l.moveOut(at, slots[at]+".unchanged"); err == nil && !last.Deleted[at] {
			err = l.inParent(at, func(entry string) error { return os.Rename(l.inLedger(slots[at]), entry) })
		}
		if err != nil {
			return result, errStuck("restore", at, err)
		}
	}
	l.Discards = l.Discards[:len(l.Discards)-1]
	if err := l.save(); err != nil {
		return result, err
	}
	l.deleteStep(last.Name)
	return result, nil
}

func (l *layer) requireUnchanged(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	changes, err := l.changesAt(paths, 0)
	if err != nil || len(changes) == 0 {
		return err
	}
	var refused []api.Conflict
	for _, c := range changes {
		refused = append(refused, api.Conflict{Path: "~/" + c.path, Reason: "the task has changed it again"})
	}
	return errRefused("restored", refused).WithFix("move that aside inside the task, or apply it")
}

func (l *layer) expireDiscards(cutoff time.Time) (changed bool) {
	for len(l.Discards) > 0 && l.Discards[0].Time.Before(cutoff) {
		l.deleteStep(l.Discards[0].Step)
		l.Discards, changed = l.Discards[1:], true
	}
	return changed
}
