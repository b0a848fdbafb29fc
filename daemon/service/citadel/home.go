package citadel

import (
	"slices"
	"strings"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/home"
	"github.com/runeward/runeward/daemon/worker/hostview"
)

// maxHomePaths bounds the paths that one request names.
const maxHomePaths = 1024

// askHome runs a call of package home on a task.
func (s *Service) askHome(caller Caller, c *citadel, call string, request, result any) error {
	dirs, err := c.disk.OpenHome(c.account.owner(caller.User))
	if err != nil {
		return err
	}
	defer wire.CloseFiles(dirs)
	return s.ask(caller, c.account, call, request, result, dirs...)
}

// prepareHome comes before each sandbox, and seeds the home if no other is awake.
func (s *Service) prepareHome(caller Caller, c *citadel, plan hostview.Plan, refresh bool) error {
	env := slices.Concat(plan.Consulted, plan.Env)
	preparation := home.Preparation{
		View: c.inImage(s.viewRequest(c.account, c.record().Folder.Path, env, api.Holes{})), Refresh: refresh,
		Mounts: plan.Mounts, Links: plan.Links, Cutoff: time.Now().Add(-s.config.Load().Retention),
	}
	var err error
	if preparation.Masking, err = s.masking(c.account.uid, c.record().Folder.Path); err != nil {
		return err
	}
	var notices []string
	err = s.askHome(caller.uninterrupted(), c, home.CallPrepare, preparation, &notices)
	for _, notice := range notices {
		caller.notice("%s", notice)
	}
	return err
}

// homeChanges is part of every report. It needs c.mu, and returns nil if there are none.
func (s *Service) homeChanges(caller Caller, c *citadel, limit int) (*api.HomeChanges, error) {
	if c.account.tenant() != "" {
		return nil, nil // there is no real home to compare with
	}
	var changes api.HomeChanges
	if err := s.askHome(caller, c, home.CallList, home.Request{Limit: limit}, &changes); err != nil || changes.Count == 0 {
		return nil, err
	}
	return &changes, nil
}

// acquireHome finds a task and locks it, with no apply left unsettled.
func (s *Service) acquireHome(caller Caller, request api.HomeRequest) (*citadel, home.Request, error) {
	if len(request.Paths) > maxHomePaths {
		return nil, home.Request{}, api.Errorf(api.KindRequest, "%d paths; the limit is %d", len(request.Paths), maxHomePaths).
			WithFix("name a directory that holds several of them")
	}
	c, err := s.findLocked(caller, request.Task)
	if err != nil {
		return nil, home.Request{}, err
	}
	if _, err = s.settleHome(caller, c); err == nil {
		err = c.adoptStrays(caller)
	}
	if err != nil {
		c.mu.Unlock()
		return nil, home.Request{}, err
	}
	view := s.viewRequest(c.account, c.record().Folder.Path, request.Env, api.Holes{})
	return c, home.Request{View: &view, Paths: request.Paths, Limit: request.Limit}, nil
}

// Home lists what a task has written in its home.
func (s *Service) Home(caller Caller, request api.HomeRequest) (result api.Home, err error) {
	c, query, err := s.acquireHome(caller, request)
	if err != nil {
		return result, err
	}
	defer c.mu.Unlock()
	result.Task = c.describe()
	err = s.askHome(caller, c, home.CallList, query, &result.HomeChanges)
	return result, err
}

// HomeDiff shows those changes.
func (s *Service) HomeDiff(caller Caller, request api.HomeRequest) (result api.HomeDiff, err error) {
	c, query, err := s.acquireHome(caller, request)
	if err != nil {
		return result, err
	}
	defer c.mu.Unlock()
	err = s.askHome(caller, c, home.CallDiff, query, &result)
	result.Task = c.describe()
	return result, err
}

// homeEdit is a verb that changes a home.
type homeEdit struct {
	name       string
	call       string
	takesPaths bool
	writesReal bool
}

// HomeApply writes changes to the real home, all or nothing.
func (s *Service) HomeApply(caller Caller, request api.HomeRequest) (api.HomeResult, error) {
	return s.editHome(caller, request, homeEdit{name: "apply", call: home.CallStage, takesPaths: true, writesReal: true})
}

// HomeUndo takes the last apply back, and its changes are pending again.
func (s *Service) HomeUndo(caller Caller, request api.HomeRequest) (api.HomeResult, error) {
	return s.editHome(caller, request, homeEdit{name: "undo", call: home.CallStageUndo, writesReal: true})
}

// HomeDiscard sets changes aside.
func (s *Service) HomeDiscard(caller Caller, request api.HomeRequest) (api.HomeResult, error) {
	return s.editHome(caller, request, homeEdit{name: "discard", call: home.CallDiscard, takesPaths: true})
}

// HomeRestore brings back what was last set aside.
func (s *Service) HomeRestore(caller Caller, request api.HomeRequest) (api.HomeResult, error) {
	return s.editHome(caller, request, homeEdit{name: "restore", call: home.CallRestore})
}

// editHome finishes whether or not the caller stays.
func (s *Service) editHome(caller Caller, request api.HomeRequest, edit homeEdit) (result api.HomeResult, err error) {
	caller = caller.uninterrupted()
	c, query, err := s.acquireHome(caller, request)
	if err != nil {
		return result, err
	}
	defer c.mu.Unlock()
	if edit.takesPaths && request.All == (len(request.Paths) > 0) {
		return result, api.Errorf(api.KindRequest, "home %s takes either paths or --all", edit.name).
			WithFix("`runeward home %s` lists the changes", c.id)
	}
	if err := c.refuseIfBusy(edit.name + " changes to the home"); err != nil {
		return result, err
	}
	if err := c.sleep(); err != nil {
		return result, err
	}
	masking, err := s.masking(c.account.uid, c.record().Folder.Path)
	if err != nil {
		return result, err
	}
	if query.Known = masking.Known; edit.writesReal {
		result, err = s.writeRealHome(caller, c, edit, query)
	} else if err = s.Chronicle.Record(c.event(caller, toolHome, edit.name, "paths", strings.Join(request.Paths, "\n"))); err != nil {
		err = errUnrecorded("that was not done", err)
	} else {
		err = s.askHome(caller, c, edit.call, query, &result)
	}
	result.Task = c.describe()
	return result, err
}
