package citadel

import (
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/sandbox"
)

// inspection prepares a task's sandbox as for a command, though there is none.
func (s *Service) inspection(caller Caller, request api.SandboxRequest) (*execution, error) {
	c, err := s.find(caller, request.Task)
	if err != nil {
		return nil, err
	}
	e := &execution{Service: s, caller: caller, citadel: c, request: api.ExecRequest{Env: request.Env}, prices: s.pricesOf(caller, c.account, request.Env)}
	if err := s.checkIsolation(); err != nil {
		return nil, err
	}
	return e, e.prepare()
}

// wake hands visit the resident sandbox.
func (e *execution) wake(visit func(*room) error) error {
	c := e.citadel
	if err := e.lockSettled(e.caller, c); err != nil {
		return err
	}
	defer c.mu.Unlock()
	defer c.restartIdleTimer()
	r, finishLog, err := e.enter()
	if err != nil {
		return err
	}
	defer c.leaveRoom(r)
	defer finishLog()
	return visit(r)
}

// settleIn completes a new sandbox before its first command. It needs c.mu.
func (e *execution) settleIn(r *room) error {
	c, wanted := e.citadel, e.layout.walls
	c.idleAfter = wanted.idle
	if r.keeper.reportEnd(e.caller); r.settled {
		return nil
	}
	for _, notice := range wanted.notices {
		e.caller.notice("%s", notice)
	}
	err := e.requireCapabilities(r)
	if err == nil && wanted.keeper != nil && c.resident == r {
		err = e.startKeeper(r, wanted.keeper)
	}
	r.settled = err == nil
	return err
}

// needsTrial reports whether only a sandbox can show that a task is sound.
func (w walls) needsTrial() bool {
	return len(w.Files)+len(w.declaring) > 0 || w.keeper != nil || w.AppArmor != ""
}

// try wakes a new task's sandbox, and removes the task if that fails.
func (s *Service) try(caller Caller, c *citadel, env []string) error {
	ref := api.TaskRef{Name: c.id}
	e, err := s.inspection(caller, api.SandboxRequest{Task: ref, Env: env})
	if err == nil {
		err = e.wake(func(r *room) error { return r.keeper.outlastGrace() })
	}
	if err != nil {
		c.failRun(err)
		_, failure := s.Remove(caller.uninterrupted(), api.RemoveRequest{Task: ref})
		c.logFailure("remove a task whose sandbox cannot be built", failure)
	}
	return err
}

// Enclosure describes the isolation that a task's commands get. It fails if they could not run.
func (s *Service) Enclosure(caller Caller, request api.SandboxRequest) (api.Enclosure, error) {
	e, err := s.inspection(caller, request)
	if err != nil {
		return api.Enclosure{}, err
	}
	return e.enclosure(), nil
}

func backendEvidence() api.IsolationEvidence {
	return api.IsolationEvidence{
		Tier: string(deliveredTier), Backend: backend, Source: "backend", Runtime: "libcontainer",
		GuestKernel: kernelRelease(), HostKernel: kernelRelease(),
	}
}

func (e *execution) enclosure() api.Enclosure {
	means, walls, user := sandbox.HostMeans(), e.layout.walls, e.citadel.owner(e.caller).Inside()
	evidence := backendEvidence()
	given := api.Enforcement{
		Supervisor: "enforced", LandlockRequested: charter.LandlockOff, LandlockABI: means.LandlockABI, Seccomp: means.Seccomp,
		NoNewPrivileges: true, UID: user.UID, GID: user.GID, ProtectedByLandlock: len(walls.Grants) > 0,
		CapabilitiesDropped: walls.Hardened || e.citadel.record().Image == nil || user.UID != 0,
	}
	for _, layer := range e.terms.policy.Layers() {
		if floor := layer.Charter.Isolation.Minimum; charter.Tier(evidence.Floor).Below(floor) {
			evidence.Floor, evidence.MeetsFloor = string(floor), new(!deliveredTier.Below(floor))
		}
		if section := layer.Charter.Filesystem; section != nil && section.Landlock != charter.LandlockOff && !given.Required {
			given.LandlockRequested, given.Required = section.Landlock, section.Landlock == charter.LandlockRequired
		}
	}
	switch {
	case given.LandlockRequested == charter.LandlockOff:
		given.Landlock = charter.LandlockOff
	case means.FullLandlock:
		given.Landlock = "full"
	case means.Landlock:
		given.Landlock = "partial"
	default:
		given.Landlock = "unavailable"
	}
	return api.Enclosure{Isolation: evidence.Tier, Evidence: evidence, Enforcement: given}
}
