package citadel

import (
	"cmp"
	"slices"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/policy"
)

const (
	backend = "runeward"
	// hostImage stands for the root of a task that has no image.
	hostImage = "host"

	// killPatience is how long the commands of a task that was stopped may take to be gone.
	killPatience = 30 * time.Second
	killInterval = 5 * time.Millisecond
)

// Launch makes a Citadel from a Charter.
func (s *Service) Launch(caller Caller, request api.LaunchRequest) (_ api.Citadel, err error) {
	if request.Labels, err = checkLabels(request.Labels); err != nil {
		return api.Citadel{}, err
	}
	if request.CopyFrom != "" && caller.IsTenant() && !caller.Acting.Admin {
		return api.Citadel{}, api.Errorf(api.KindPermission, "only an administrator may give copy_from in a request").
			WithFix("use a Charter that has host.copy_from")
	}
	a, err := s.account(caller.UID)
	if err != nil {
		return api.Citadel{}, err
	}
	var from descent
	if request.Parent != "" {
		if from, err = s.delegate(caller, request); err != nil {
			return api.Citadel{}, err
		}
	}
	from.Labels, from.copyFrom = request.Labels, request.CopyFrom
	c, _, err := s.createFrom(caller, a, api.NewRequest{Charter: &request.Charter, Env: request.Env}, from)
	if err != nil {
		return api.Citadel{}, err
	}
	return s.launched(caller, c, request.Env)
}

// launched tries a new Citadel's sandbox if it needs that, and describes it.
func (s *Service) launched(caller Caller, c *citadel, env []string) (api.Citadel, error) {
	if c.untried {
		if err := s.try(caller, c, env); err != nil {
			return api.Citadel{}, err
		}
	}
	return c.detail(caller, env), nil
}

// summary reads nothing but the record.
func (c *citadel) summary() api.Citadel {
	record := c.record()
	described := api.Citadel{
		ID: c.id, Profile: charterName(record.Charter), Backend: backend, Image: hostImage, Status: c.state(),
		Isolation: string(deliveredTier), Evidence: backendEvidence(), Owner: c.account.tenant(),
	}
	if record.Image != nil {
		described.Image = record.Image.Reference
	}
	if record.Origin.Forked {
		described.ForkedFrom = record.Origin.Parent
	}
	return described
}

func charterName(file *api.CharterFile) string {
	if file == nil {
		return ""
	}
	return file.Name
}

// detail adds what the Charters come to. A Citadel that can run nothing now is still described.
func (c *citadel) detail(caller Caller, env []string) api.Citadel {
	described := c.summary()
	e, err := c.service.inspection(caller, api.SandboxRequest{Task: api.TaskRef{Name: c.id}, Env: env})
	if err != nil {
		caller.notice("no command could run now: %v", err)
		return described
	}
	enclosure := e.enclosure()
	described.Evidence, described.Enforcement, described.Capabilities = enclosure.Evidence, &enclosure.Enforcement, e.knownCapabilities()
	return described
}

// Citadels lists all that the caller reaches, oldest first.
func (s *Service) Citadels(caller Caller, _ struct{}) ([]api.Citadel, error) {
	var all []*citadel
	for _, a := range s.reachable(caller) {
		all = append(all, a.live()...)
	}
	slices.SortFunc(all, func(x, y *citadel) int {
		return cmp.Or(x.record().Created.Compare(y.record().Created), cmp.Compare(x.id, y.id))
	})
	described := make([]api.Citadel, len(all))
	for i, c := range all {
		described[i] = c.summary()
	}
	return described, nil
}

// Citadel describes one, and does not wake it.
func (s *Service) Citadel(caller Caller, request api.SandboxRequest) (api.CitadelStatus, error) {
	caller, c, err := s.reach(caller, request.Task)
	if err != nil {
		return api.CitadelStatus{}, err
	}
	layers, err := s.readLayers(caller, c.account, c.record())
	if err != nil {
		return api.CitadelStatus{}, err
	}
	rations := policy.New(layers...).Rationing()
	status := api.CitadelStatus{
		Citadel: c.detail(caller, request.Env), Usage: c.usage(),
		Limits:    api.Rations{MaxTokens: rations.MaxTokens, MaxCostUSD: rations.MaxCostUSD, MaxExecs: rations.MaxExecs, EgressRequests: rations.EgressRequests},
		Workspace: c.workspaceState(layers),
	}
	if rations.WallClock > 0 {
		status.Limits.WallClock = rations.WallClock.String()
	}
	return status, nil
}

// Kill ends a Citadel's commands and turns, and removes it.
func (s *Service) Kill(caller Caller, ref api.TaskRef) (struct{}, error) {
	caller, c, err := s.reach(caller.uninterrupted(), ref)
	if err != nil {
		return struct{}{}, err
	}
	ref = api.TaskRef{Name: c.id}
	// Another call may start between a stop and the removal.
	for deadline := time.Now().Add(killPatience); c.inUse() && time.Now().Before(deadline); time.Sleep(killInterval) {
		if _, err := s.Stop(caller, ref); err != nil {
			return struct{}{}, err
		}
		if c.runsUnconfined() {
			break
		}
	}
	_, err = s.Remove(caller, api.RemoveRequest{Task: ref})
	return struct{}{}, err
}

func (c *citadel) runsUnconfined() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unconfined > 0
}
