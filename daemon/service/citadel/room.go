package citadel

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/hostconfig"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/sandbox/network"
	"github.com/runeward/runeward/daemon/worker"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/daemon/worker/proxy"
	"github.com/runeward/runeward/daemon/workspace"
)

// room is one sandbox of a task, with its proxy. Its fields belong to citadel.mu.
type room struct {
	shape    string // equal for commands that can share it
	plan     hostview.Plan
	config   *hostconfig.Config // as it was when the room was built
	commands int
	sandbox  *sandbox.Sandbox
	shelf    *mount.Shelf
	live     workspace.Live
	gate     *gate
	session  *proxy.Session // nil with no network
	bridges  bridges
	leases   []*worker.Lease
	reason   atomic.Pointer[string]
	settled  bool    // it has all that its Charters declare
	keeper   *keeper // nil if they have no host.command
}

// layout is all that decides how a command's sandbox is built.
type layout struct {
	plan     hostview.Plan
	holes    api.Holes
	readOnly bool
	adapters bool // the owner has agents' packages, which every sandbox shows
	powers   bool // of root in an image
	binaries []string
	walls    walls
	// judgesExecs needs a filter that a sandbox can only be built with.
	judgesExecs bool
}

func (l layout) shape(user identity.User) string {
	p := l.plan
	return l.walls.digest + fmt.Sprintf("%s %t %t %t %t %q %q %v %q %q %q %q", user.Key(), l.powers, l.judgesExecs, l.readOnly, l.adapters, p.User, p.Home, p.Mounts, p.Hidden, p.Links, p.GitConfig, l.binaries)
}

func (l layout) networkMode() network.Mode {
	switch {
	case l.holes.NoNetwork:
		return network.None
	case l.holes.OpenNetwork:
		return network.Open
	}
	return network.Proxied
}

// viewRequest describes a caller to its worker. The real folders of its other
// tasks stay out of sight, as does all that leads to the daemon.
func (s *Service) viewRequest(a *account, folder string, env []string, holes api.Holes) hostview.Request {
	others := map[string]bool{}
	for _, c := range s.householdTasks(a) {
		others[c.record().Folder.Path] = true
	}
	delete(others, folder)
	delete(others, "")
	view := hostview.Request{
		Env: env, Folder: folder, Holes: holes, Bare: a.tenant() != "",
		Private: []string{s.StateDir, s.Socket}, Projects: slices.Sorted(maps.Keys(others)),
	}
	view.Salt = s.SecretKey.Salt(a.uid)
	s.addStanding(&view, a.uid)
	return view
}

// enterRoom returns a sandbox for one command. It needs c.mu.
func (c *citadel) enterRoom(caller Caller, wanted layout) (*room, error) {
	if err := c.mountForSandboxes(caller); err != nil {
		return nil, err
	}
	shape, shared := wanted.shape(caller.User), len(describeHoles(wanted.holes)) == 0
	if r := c.resident; shared && r != nil {
		// An overlay goes on denying a name that it once looked up in vain, and a proxy keeps its upstream.
		outdated := (r.plan.ToolStamp != wanted.plan.ToolStamp || r.config != c.service.config.Load()) && c.running.Load() == 0
		if r.shape == shape && !outdated && r.healthy() && r.live.Refresh() == nil {
			r.commands++
			return r, nil
		}
		c.resident = nil
		switch {
		case c.running.Load() == 0:
			c.logFailure("replace the sandbox", c.sleep())
		case r.commands == 0:
			c.logFailure("replace the sandbox", c.closeRoom(r))
		default:
			caller.notice("this command sees other tools or groups than the one that is running, so the two do not share localhost")
		}
	}
	r := &room{shape: shape, plan: wanted.plan, config: c.service.config.Load(), commands: 1, shelf: c.service.Sandboxes.Stage.NewShelf(), gate: &gate{citadel: c}}
	c.rooms = append(c.rooms, r)
	c.rest.building.Store(true)
	defer c.rest.building.Store(false)
	if err := wanted.walls.explain(c.buildRoom(caller, r, wanted)); err != nil {
		c.logFailure("clear a half-built sandbox", c.closeRoom(r))
		if _, explained := errors.AsType[*api.Error](err); explained {
			return nil, err
		}
		return nil, api.Errorf(api.KindEnvironment, "nothing ran, because the sandbox could not be built: %v", err).
			WithFix("`runeward doctor` checks this host")
	}
	if shared {
		c.resident = r
	}
	c.awake.Store(true)
	c.noteWake(caller)
	return r, nil
}

func (c *citadel) buildRoom(caller Caller, r *room, wanted layout) error {
	s, owner := c.service, c.owner(caller)
	if standing := wanted.plan.Standing; len(standing) > 0 {
		if err := s.Chronicle.Record(c.event(caller, "sandbox", "reveal", "reveal", strings.Join(standing, "\n"))); err != nil {
			return errUnrecorded("nothing ran", err)
		}
	}
	// Every command ends with a report, so an awake task keeps its files worker.
	lease, err := s.filesWorker(caller, c.account)
	if err != nil {
		return err
	}
	r.leases = append(r.leases, lease)
	r.sandbox, err = s.Sandboxes.Start(sandbox.Spec{
		Task: c.id, Hostname: c.hostname(), Owner: owner, Network: wanted.networkMode(), Limits: s.config.Load().Allowance(owner.Unix().UID).Limits,
		Powers: wanted.powers, WritesHost: len(wanted.holes.AllowWrite) > 0,
		Walls: wanted.walls.builtFor(owner), Binaries: wanted.binaries, JudgeExecs: wanted.judgesExecs,
		Furnish: func() (mount.View, []string, error) { return c.furnish(caller, r, wanted) },
	})
	if r.gate.sandbox = r.sandbox; err != nil || wanted.holes.NoNetwork {
		return err
	}
	if lease, err = s.Workers.Acquire(worker.Proxy, owner.ProxyUser(), nil); err != nil {
		return err
	}
	r.leases = append(r.leases, lease)
	upstream := r.config.Network
	r.session, err = proxy.Attach(lease.Conn, r.sandbox.Network.Listeners, proxy.Options{
		RealDNS: wanted.holes.OpenNetwork, Upstream: proxy.Upstream{Proxy: upstream.UpstreamProxy, Direct: upstream.Direct, CAs: upstream.CAs},
	}, r.gate)
	return err
}

func (c *citadel) hostname() string { return "runeward-" + c.id }

func (c *citadel) furnish(caller Caller, r *room, wanted layout) (mount.View, []string, error) {
	plan, owner := wanted.plan, c.owner(caller)
	if err := c.disk.Mount(owner, c.record().Copy); err != nil {
		return mount.View{}, nil, err
	}
	// A sandbox must not write to the home while an apply is open.
	if _, err := c.service.settleHome(caller, c); err != nil {
		return mount.View{}, nil, err
	}
	if err := c.service.prepareHome(caller, c, plan, len(c.rooms) == 1); err != nil {
		caller.notice("the settings in the task's home may be out of date: %v", err)
	}
	var indexes []int
	var opened []*os.File
	if len(plan.Mounts) > 0 {
		var err error
		if opened, err = c.service.askForFiles(caller, c.account, hostview.CallOpen, plan.Mounts, &indexes); err != nil {
			return mount.View{}, nil, err
		}
	}
	defer wire.CloseFiles(opened)
	furnishing := workspace.Furnishing{
		Owner: owner, Image: c.record().Image, Home: plan.OwnHome, Workdir: c.record().Workdir, ReadOnly: wanted.readOnly, Shelf: r.shelf,
		Absent: slices.DeleteFunc(slices.Clone(plan.Hidden), func(path string) bool { return slices.Contains(wanted.holes.Hide, path) }),
		Notice: func(text string) { caller.notice("%s", text) },
	}
	for i, index := range indexes {
		if i >= len(opened) || index < 0 || index >= len(plan.Mounts) {
			return mount.View{}, nil, errors.New("the files worker opened something that was not planned")
		}
		furnishing.Sources = append(furnishing.Sources, workspace.Source{Mount: plan.Mounts[index], File: opened[i]})
	}
	view, writable, err := c.disk.Furnish(furnishing)
	view.Links, view.Hidden, view.Etc = plan.Links, c.hiddenPaths(wanted), c.etcFiles(owner.Inside(), plan)
	if err == nil {
		err = c.addTrust(&view, plan)
	}
	if err == nil {
		r.live, err = workspace.KeepLive(view, plan.Standing)
	}
	return view, writable, err
}

// etcFiles are laid over the view's /etc.
func (c *citadel) etcFiles(user identity.User, plan hostview.Plan) map[string]string {
	etc := map[string]string{
		"resolv.conf": network.ResolvConf,
		"hostname":    c.hostname() + "\n",
		"hosts":       "127.0.0.1 localhost " + c.hostname() + "\n::1 localhost ip6-localhost ip6-loopback\n",
		"gitconfig":   plan.GitConfig,
	}
	if c.record().Image != nil {
		if c.record().Folder.Path == "" {
			delete(etc, "gitconfig")
		}
		return etc
	}
	// Containers mount these over /etc's own, where an overlay does not see them.
	for _, name := range []string{"passwd", "group"} {
		content, _ := os.ReadFile("/etc/" + name)
		etc[name] = string(content)
	}
	if c.account.tenant() != "" && user.UID == fallbackID {
		// The first entry counts, and the host's may be some person's.
		etc["passwd"] = fmt.Sprintf("runeward:x:%d:%d::%s:/bin/sh\n", user.UID, user.GID, plan.OwnHome) + etc["passwd"]
		etc["group"] = fmt.Sprintf("runeward:x:%d:\n", user.GID) + etc["group"]
	}
	// A directory service's socket is out of reach inside, so its user needs a local entry.
	if !strings.Contains(etc["passwd"], fmt.Sprintf(":x:%d:", user.UID)) && plan.User != "" {
		etc["passwd"] += fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", plan.User, user.UID, user.GID, plan.OwnHome)
	}
	return etc
}

func (r *room) healthy() bool {
	select {
	case <-r.sandbox.Exited():
		return false
	case <-r.session.Done():
		return false
	default:
		return true
	}
}

// endBecause says why the room's commands are about to end. The first reason stands.
func (r *room) endBecause(reason string) { r.reason.CompareAndSwap(nil, &reason) }

// leaveRoom follows a command's end. It needs c.mu.
func (c *citadel) leaveRoom(r *room) {
	if r.commands--; r.commands == 0 && r != c.resident {
		c.logFailure("remove a sandbox", c.closeRoom(r))
	}
}

// closeRoom needs c.mu, and does nothing to a room that is closed.
func (c *citadel) closeRoom(r *room) error {
	if !slices.Contains(c.rooms, r) {
		return nil
	}
	c.rooms = slices.DeleteFunc(c.rooms, func(other *room) bool { return other == r })
	c.awake.Store(len(c.rooms) > 0)
	if c.resident == r {
		c.resident = nil
	}
	r.bridges.Close()
	var errs []error
	if r.sandbox != nil {
		errs = append(errs, r.sandbox.Close())
	}
	if r.session != nil {
		_ = r.session.Close()
	}
	for _, lease := range r.leases {
		lease.Release()
	}
	r.live.Close()
	c.clearHoles(r)
	return errors.Join(append(errs, r.shelf.Close())...)
}

// clearHoles removes the empty mount points that a closed room's holes have
// left, which later commands would take for the real thing.
func (c *citadel) clearHoles(closed *room) {
	for _, hole := range closed.plan.Mounts {
		inUse := func(r *room) bool {
			return slices.ContainsFunc(r.plan.Mounts, func(m hostview.Mount) bool { return m.Path == hole.Path })
		}
		if hole.Required && !slices.ContainsFunc(c.rooms, inUse) {
			c.disk.ClearMountPoint(closed.plan.OwnHome, hole.Path)
		}
	}
}

func (c *citadel) closeRooms() (err error) {
	for len(c.rooms) > 0 {
		err = errors.Join(err, c.closeRoom(c.rooms[0]))
	}
	return err
}
