package citadel

import (
	"slices"
	"strconv"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/files"
)

// sealDelay lets steps that come close together share one sync, away from the agent's next call.
const sealDelay = 500 * time.Millisecond

// cutStep keeps the copy's state as a step. With no calls it does so only if
// that has changed since the last, and otherwise returns nil. It takes c.mu.
func (c *citadel) cutStep(caller Caller, title string, calls int) (step *api.Step, err error) {
	began := time.Now()
	if err := c.lock(); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	if err := c.beginSteps(caller); err != nil {
		return nil, err
	}
	space, err := c.service.Layout.Space()
	if err != nil {
		return nil, err
	}
	request := files.CutRequest{CopyRequest: c.copyRequest(space.Reserve()), Title: title, Calls: calls}
	cut := func() error { return c.service.ask(caller, c.account, files.CallCutStep, request, &step) }
	// Looking for strays walks ignored directories too, so it waits until one may be in the way.
	if err = cut(); err != nil && (c.disk.Path() != "" || c.isImageRoot()) {
		if c.touched = true; c.adoptStrays(caller) == nil {
			err = cut()
		}
	}
	if err != nil || step == nil {
		return nil, err
	}
	event := c.stepEvent(caller, "step", *step)
	event.Duration = time.Since(began)
	event.Meta["held_us"] = strconv.FormatInt(event.Duration.Microseconds(), 10)
	event.Meta["step_id"] = c.stepID(caller)
	c.cuts.Add(1)
	c.service.Chronicle.Witness(event)
	c.sealSoon(caller)
	return step, nil
}

func (c *citadel) copyRequest(reserve int64) files.CopyRequest {
	return files.CopyRequest{Folder: c.record().Folder, Copy: c.record().Copy, Reserve: reserve}
}

// beginSteps gives the copy a place for steps, unless it has one. It needs c.mu.
func (c *citadel) beginSteps(caller Caller) error {
	if c.record().Copy.Steps.Layer != "" {
		return nil
	}
	c.account.layers.RLock()
	defer c.account.layers.RUnlock()
	var begun files.Steps
	if err := c.service.ask(caller, c.account, files.CallBeginSteps, struct{}{}, &begun); err != nil {
		return err
	}
	return c.update(func(_ *bbolt.Tx, next *store.Task) error {
		next.Copy.Steps = begun
		return nil
	})
}

func (c *citadel) stepEvent(caller Caller, action string, step api.Step) chronicle.Entry {
	return c.event(caller, "workspace", action, "step", strconv.Itoa(step.Number), "title", step.Title, "changes", strconv.Itoa(step.Total))
}

// sealSoon makes the newest steps durable without holding anyone up.
func (c *citadel) sealSoon(caller Caller) {
	s := c.service
	if !c.sealDue.CompareAndSwap(false, true) {
		return
	}
	background := s.onBehalfOf(c)
	background.User = caller.User
	s.background.Go(func() {
		select {
		case <-time.After(sealDelay):
		case <-s.stopping.Done():
		}
		c.sealDue.Store(false)
		c.logFailure("sync steps", s.ask(background, c.account, files.CallSealSteps, c.record().Copy.Steps.Layer, nil))
	})
}

// Steps lists a task's steps, oldest first.
func (s *Service) Steps(caller Caller, ref api.TaskRef) ([]api.Step, error) {
	c, err := s.acquireToRead(caller, ref)
	if err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	return c.steps(caller)
}

// steps needs c.mu.
func (c *citadel) steps(caller Caller) (all []api.Step, err error) {
	all = []api.Step{}
	if of := c.record().Copy.Steps; of.Layer != "" {
		err = c.service.ask(caller.uninterrupted(), c.account, files.CallSteps, of, &all)
	}
	return all, err
}

// requireSteps refuses a step's number, if one is given, for a copy that has never had any.
func (c *citadel) requireSteps(number *int) error {
	if number != nil && c.record().Copy.Steps.Layer == "" {
		return files.ErrNoSteps()
	}
	return nil
}

// stepsHoldWork says whether any step has more than ignored changes, which come last in it.
// If it cannot tell, it says that one does. It needs c.mu.
func (c *citadel) stepsHoldWork(caller Caller) bool {
	all, err := c.steps(caller)
	return err != nil || slices.ContainsFunc(all, func(step api.Step) bool {
		return len(step.Effects) > 0 && step.Effects[0].NotKept != api.NotKeptIgnored
	})
}

// spareSteps returns the copy as a discard, if the next lacks its steps and those
// may be all that holds some work: it was rewound, or has no changes left. It needs c.mu.
func (c *citadel) spareSteps(caller Caller, next files.Copy) []store.Discard {
	old := c.record().Copy
	if next.Steps == old.Steps || !c.stepsHoldWork(caller) {
		return nil
	}
	changes, _ := c.service.weigh(caller, c)
	if changes > 0 && old.Steps.Rewound == 0 {
		return nil
	}
	return []store.Discard{{Copy: old, Time: time.Now(), Changes: changes}}
}

func (c *citadel) announceSpared(caller Caller, spared []store.Discard) {
	if len(spared) > 0 {
		caller.notice("the task's steps held work that its copy lacked; `runeward restore %s` brings back the old copy with them", c.id)
	}
}
