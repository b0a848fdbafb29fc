package citadel

import (
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/home"
	"github.com/runeward/runeward/internal/failpoint"
)

const toolHome = "home"

// writeRealHome applies or undoes. It needs c.mu and no sandbox.
func (s *Service) writeRealHome(caller Caller, c *citadel, edit homeEdit, query home.Request) (api.HomeResult, error) {
	var staged home.Staged
	err := s.askHome(caller, c, edit.call, query, &staged)
	if err == nil && len(staged.Paths) > 0 {
		err = s.installHome(caller, c, edit.name, staged)
	}
	applied, settleErr := s.settleHome(caller, c)
	switch {
	case applied:
	case err != nil || settleErr != nil:
		return api.HomeResult{}, errors.Join(err, settleErr)
	case len(staged.Paths) > 0:
		return api.HomeResult{}, api.Errorf(api.KindConflict, "your home changed during the %s, which was taken back", edit.name).WithFix("try again")
	}
	return staged.HomeResult, nil
}

func (s *Service) installHome(caller Caller, c *citadel, action string, staged home.Staged) error {
	verdict := c.event(caller, toolHome, action,
		"digest", staged.Digest, "changes", strconv.Itoa(len(staged.Paths)), "paths", strings.Join(staged.Paths, "\n"))
	if err := s.Chronicle.Record(verdict); err != nil {
		return errUnrecorded("nothing was written", err)
	}
	failpoint.Hit("home-recorded")
	return s.askHome(caller, c, home.CallInstall, struct{}{}, nil)
}

// settleHome ends an apply or undo, if one is open. It needs c.mu.
func (s *Service) settleHome(caller Caller, c *citadel) (applied bool, err error) {
	if !c.disk.HomeIsUnsettled() {
		return false, nil
	}
	var settled home.Settled
	if err := s.askHome(caller.uninterrupted(), c, home.CallSettle, struct{}{}, &settled); err != nil {
		failure := *api.AsError(err)
		failure.Cause = "task " + c.id + " has an unfinished write to your home: " + failure.Cause
		return false, &failure
	}
	for _, path := range settled.Kept {
		caller.notice("a file was edited meanwhile; its other version is kept as ~/%s", path)
	}
	outcome := "reversed"
	if settled.Applied {
		outcome = "written"
	}
	s.Chronicle.Witness(c.event(caller, toolHome, outcome))
	return settled.Applied, nil
}

// settleHomes starts to end every apply and undo that a crash interrupted.
func (s *Service) settleHomes(settling *sync.WaitGroup) {
	for _, c := range s.everyTask() {
		if c.disk.HomeIsUnsettled() {
			settling.Go(func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				_, err := s.settleHome(s.onBehalfOf(c), c)
				c.logFailure("settle a write to the home", err)
			})
		}
	}
}
