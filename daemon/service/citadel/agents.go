package citadel

import (
	"slices"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/agents"
)

const (
	toolAgent = "agent"
	// installNews is how often a slow install says that it goes on.
	installNews = 15 * time.Second
)

// agentRequest describes a caller to its worker. The stored secrets are those that count in scope.
func (s *Service) agentRequest(a *account, choice agentChoice, folder, scope string, env []string) (agents.Request, error) {
	request := agents.Request{
		Name: choice.name, Model: choice.model, Interactive: choice.interactive, View: s.viewRequest(a, folder, env, api.Holes{}),
		Installed:        s.Layout.Adapters(a.uid),
		PassEnvForbidden: s.config.Load().Holes.Forbidden(api.Holes{PassEnv: []string{"any"}}) != "",
	}
	secrets, err := s.secretScope(a.uid, scope)
	if err != nil {
		return request, err
	}
	for _, stored := range secrets.Values {
		if !stored.Unreadable {
			request.Stored = append(request.Stored, agents.Credential{Name: stored.Name, Value: stored.Text, Hosts: stored.Hosts})
		}
	}
	request.Approved, _, err = store.ApprovedAgents.All(s.Store, a.uid) // a damaged approval is none
	return request, err
}

// pickAgent returns the proper name of an agent that can start; with no name, of the first that can.
func (s *Service) pickAgent(caller Caller, command api.ExecRequest, interactive bool) (string, error) {
	a, err := s.account(caller.UID)
	if err != nil {
		return "", err
	}
	folder := command.Task.Cwd
	if found := match(a.live(), command.Task); len(found) > 0 {
		folder = found[0].record().Folder.Path
	}
	request, err := s.agentRequest(a, agentChoice{command.Agent, command.Model, interactive}, folder, folder, command.Env)
	if err != nil {
		return "", err
	}
	return s.supplyAgent(caller, a, request)
}

// supplyAgent picks an agent and installs what it lacks. It needs no task, so a failure leaves none behind.
func (s *Service) supplyAgent(caller Caller, a *account, request agents.Request) (name string, err error) {
	var picked agents.Picked
	if err = s.ask(caller, a, agents.CallPick, request, &picked); err == nil && picked.Missing != "" {
		request.Name = picked.Name
		err = s.installAgent(caller, a, request, picked.Missing)
	}
	return picked.Name, err
}

// prepareAgent installs what an agent needs, and readies the task's home for it. It needs no lock.
func (c *citadel) prepareAgent(caller Caller, choice agentChoice, env []string) (launch agents.Launch, err error) {
	s, folder := c.service, c.record().Folder.Path
	request, err := s.agentRequest(c.account, choice, folder, folder, env)
	if err != nil {
		return launch, err
	}
	request.Workdir, request.View = c.record().Workdir, c.inImage(request.View)
	if _, err = s.supplyAgent(caller, c.account, request); err == nil {
		launch, err = c.furnishAgent(caller, request)
	}
	if err != nil {
		return launch, err
	}
	for _, notice := range launch.Notices {
		caller.notice("%s", notice)
	}
	for _, credential := range launch.Credentials {
		c.fetched.learn(credential.Value)
	}
	if launch.Renewable {
		launch.Credentials, err = c.currentLogin(caller, launch, env, "")
	}
	return launch, err
}

func (s *Service) installAgent(caller Caller, a *account, request agents.Request, pin string) error {
	if _, err := s.headroom(a); err != nil {
		return err
	}
	if err := s.Chronicle.Record(callerEvent(caller, toolAgent, "install", "agent", request.Name, "package", pin)); err != nil {
		return errUnrecorded("nothing was installed", err)
	}
	if err := s.Layout.MakeAdapters(a.owner(caller.User)); err != nil {
		return err
	}
	caller.notice("installing %s, once for all your tasks", pin)
	began, done := time.Now(), make(chan error, 1)
	go func() { done <- s.ask(caller, a, agents.CallInstall, request, nil) }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(installNews):
			caller.notice("still installing %s, after %v", pin, time.Since(began).Round(time.Second))
		}
	}
}

// prunePackages deletes those that no profile pins, unless a sandbox of the owner's is up: each can run any of them.
func (s *Service) prunePackages(caller Caller, a *account, env []string) (pruned int, err error) {
	if !s.Layout.HasAdapters(a.uid) || slices.ContainsFunc(a.list(), func(c *citadel) bool { return c.awake.Load() || c.engaged.Load() }) {
		return 0, nil
	}
	request := agents.Request{View: s.viewRequest(a, "", env, api.Holes{}), Installed: s.Layout.Adapters(a.uid)}
	err = s.ask(caller, a, agents.CallPrune, request, &pruned)
	return pruned, err
}

func (c *citadel) furnishAgent(caller Caller, request agents.Request) (launch agents.Launch, err error) {
	if err := c.service.lockSettled(caller, c); err != nil {
		return launch, err
	}
	defer c.mu.Unlock()
	dirs, err := c.disk.OpenHome(c.account.owner(caller.User))
	if err != nil {
		return launch, err
	}
	defer wire.CloseFiles(dirs)
	err = c.service.ask(caller.uninterrupted(), c.account, agents.CallPrepare, request, &launch, dirs...)
	return launch, err
}
