package citadel

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/policy"
)

// Why a Citadel sleeps or wakes.
const (
	reasonIdle     = "idle"
	reasonManual   = "manual"
	reasonActivity = "activity"
)

// rest is a Citadel's sleep as callers see it: one that is not asleep need have no process.
type rest struct {
	building atomic.Bool  // a sandbox
	rousers  atomic.Int32 // calls of Wake

	mu                        sync.Mutex
	asleep                    bool
	sleptAt, wokeAt, activeAt time.Time
}

func (r *rest) isAsleep() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.asleep
}

func (r *rest) touch() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.activeAt = time.Now()
}

// lieDown and getUp report whether they changed anything.
func (r *rest) lieDown() bool { return r.turn(true, &r.sleptAt) }
func (r *rest) getUp() bool   { return r.turn(false, &r.wokeAt) }

func (r *rest) turn(asleep bool, at *time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.asleep == asleep {
		return false
	}
	r.asleep, *at = asleep, time.Now()
	return true
}

func persists(layers []policy.Layer) bool {
	return slices.ContainsFunc(layers, func(layer policy.Layer) bool { return !layer.Ceiling && layer.Charter.Workspace.Persist })
}

func (c *citadel) state() string {
	switch {
	case !c.record().Persists || !c.rest.isAsleep():
		return api.CitadelRunning
	case c.rest.building.Load():
		return api.CitadelWaking
	}
	return api.CitadelSleeping
}

// inUse reports whether a call, terminal or turn is under way.
func (c *citadel) inUse() bool {
	return c.running.Load() > 0 || c.turn.Load() != nil || c.commandTurns.busy()
}

func (c *citadel) workspaceState(layers []policy.Layer) *api.WorkspaceState {
	if !c.record().Persists {
		return nil
	}
	state := &api.WorkspaceState{
		CitadelID: c.id, State: c.state(), ForkedFrom: c.summary().ForkedFrom,
		IdleTimeoutSecs: int64(idleTimeout(layers, c.service.config.Load().IdleTimeout).Seconds()),
	}
	inUse := c.inUse()
	c.rest.mu.Lock()
	defer c.rest.mu.Unlock()
	if state.SleptAt, state.WokeAt = c.rest.sleptAt, c.rest.wokeAt; !inUse {
		state.IdleSecs = int64(time.Since(c.rest.activeAt).Seconds())
	}
	return state
}

func (c *citadel) sleepEvent(caller Caller, reason string) chronicle.Entry {
	return c.event(caller, "workspace", "sleep", "reason", reason)
}

func (c *citadel) noteWake(caller Caller) {
	if !c.rest.getUp() || !c.record().Persists {
		return
	}
	reason := reasonActivity
	if c.rest.rousers.Load() > 0 {
		reason = reasonManual
	}
	c.service.Chronicle.Witness(c.event(caller, "workspace", "wake", "reason", reason))
}

// noteUse follows work on the disk that needed no sandbox. It needs c.mu.
func (c *citadel) noteUse(caller Caller) {
	c.noteWake(caller)
	c.restartIdleTimer()
}

// Sleep ends a persistent Citadel's processes, and reports whether it was awake.
func (s *Service) Sleep(caller Caller, ref api.TaskRef) (bool, error) {
	caller, c, err := s.reach(caller, ref)
	if err != nil {
		return false, err
	}
	if !c.record().Persists {
		return false, api.Errorf(api.KindRequest, "%s is not persistent", c.id).
			WithFix("make it from a Charter with workspace.persist = true; `runeward stop %s` ends its processes", c.id)
	}
	if err := c.lock(); err != nil {
		return false, err
	}
	defer c.mu.Unlock()
	if c.inUse() {
		return false, api.Errorf(api.KindBusy, "cannot sleep: a call, terminal or turn is under way in %s", c.id).
			WithFix("wait for it, or end it with `runeward stop %s`", c.id)
	}
	if !c.rest.lieDown() {
		return false, nil
	}
	s.Chronicle.Witness(c.sleepEvent(caller, reasonManual))
	err = c.sleep()
	c.fetched.forget()
	return true, err
}

// Wake starts a Citadel's sandbox, unless it has one.
func (s *Service) Wake(caller Caller, request api.SandboxRequest) (struct{}, error) {
	caller, c, err := s.reach(caller, request.Task)
	if err != nil || c.awake.Load() {
		return struct{}{}, err
	}
	e, err := s.inspection(caller, api.SandboxRequest{Task: api.TaskRef{Name: c.id}, Env: request.Env})
	if err != nil {
		return struct{}{}, err
	}
	c.rest.rousers.Add(1)
	defer c.rest.rousers.Add(-1)
	return struct{}{}, e.wake(func(*room) error { return nil })
}
