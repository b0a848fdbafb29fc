package citadel

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/files"
	"github.com/runeward/runeward/internal/lexical"
)

const (
	// maxSiblings bounds the other tasks of a folder in which status looks for overlap.
	maxSiblings = 32
	// maxSelected bounds the paths of one request.
	maxSelected = 100_000
)

// Status compares a task's copy with its base.
func (s *Service) Status(caller Caller, request api.StatusRequest) (api.Status, error) {
	c, err := s.acquireToRead(caller, request.Task)
	if err != nil {
		return api.Status{}, err
	}
	defer c.mu.Unlock()
	rules, err := s.changeRules(caller, c)
	if err != nil {
		return api.Status{}, err
	}
	question := files.StatusRequest{Limit: request.Limit, Depth: files.DepthReview, Kinds: rules.needsKinds(), Siblings: c.siblings()}
	if request.Drift {
		question.Depth = files.DepthFolder
	}
	status, home, err := s.statusWithHome(caller, c, question)
	if err != nil {
		return api.Status{}, err
	}
	c.searchHistory(caller)
	c.warnOfHistory(caller)
	return api.Status{
		Task: c.describe(), Changes: status.Changes, Outline: append([]api.Outline{}, status.Outline...), Ruling: rules.judge(status.Facts),
		Home: home, Overlap: status.Overlap, Drift: status.Drift, Digest: status.Digest, Spending: s.spendingToShow(caller, c),
	}, nil
}

// siblings returns the newest other tasks of the folder.
func (c *citadel) siblings() (siblings []files.Sibling) {
	folder := c.record().Folder.Path
	others := slices.DeleteFunc(c.account.live(), func(other *citadel) bool { return other == c || other.record().Folder.Path != folder })
	slices.SortFunc(others, func(x, y *citadel) int { return y.record().Created.Compare(x.record().Created) })
	for _, other := range others[:min(len(others), maxSiblings)] {
		siblings = append(siblings, files.Sibling{ID: other.id, Copy: other.record().Copy})
	}
	return siblings
}

// status fills in the request's task. It needs c.mu.
func (s *Service) status(caller Caller, c *citadel, request files.StatusRequest) (status files.Status, err error) {
	request.Folder, request.Copy = c.record().Folder, c.record().Copy
	err = s.ask(caller, c.account, files.CallStatus, request, &status)
	return status, err
}

// statusWithHome needs c.mu.
func (s *Service) statusWithHome(caller Caller, c *citadel, request files.StatusRequest) (status files.Status, home *api.HomeChanges, err error) {
	if err := c.adoptStrays(caller); err != nil {
		return status, nil, err
	}
	var beside errgroup.Group
	beside.Go(func() (err error) {
		home, err = s.homeChanges(caller, c, request.Limit)
		return err
	})
	status, err = s.status(caller, c, request)
	homeErr := beside.Wait()
	return status, home, cmp.Or(err, homeErr)
}

// Diff returns a task's changes as a patch, in a file that the caller must close.
func (s *Service) Diff(caller Caller, request api.DiffRequest) (result api.DiffResult, patch *os.File, err error) {
	c, err := s.acquireToRead(caller, request.Task)
	if err != nil {
		return result, nil, err
	}
	defer c.mu.Unlock()
	if err = c.requireSteps(request.Step); err == nil && request.Step != nil {
		caller = caller.uninterrupted() // as for every call that opens the steps
		if c.running.Load() == 0 && c.record().Pending == nil {
			_, err = c.updateVeil(caller)
		}
	}
	if err != nil {
		return result, nil, err
	}
	question := files.DiffRequest{Folder: c.record().Folder, Copy: c.record().Copy, Step: request.Step, Binary: request.Binary}
	if question.Selection, err = c.locate(request.Selection, request.Task.Cwd); err != nil {
		return result, nil, err
	}
	space, err := s.Layout.Space()
	if err = cmp.Or(err, c.adoptStrays(caller)); err != nil {
		return result, nil, err
	}
	// Reading a patch is how one decides what to drop from a full disk, so half the reserve may serve.
	question.Room = space.Free - space.Reserve()/2
	returned, err := s.askForFiles(caller, c.account, files.CallDiff, question, &result)
	if err != nil || len(returned) != 1 {
		wire.CloseFiles(returned)
		return result, nil, cmp.Or(err, error(api.Errorf(api.KindInternal, "the files worker returned no patch")))
	}
	result.Task = c.describe()
	return result, returned[0], nil
}

// locate makes the paths of a selection relative to the folder.
func (c *citadel) locate(selection api.Selection, cwd string) (api.Selection, error) {
	if len(selection.Paths) > maxSelected {
		return selection, api.Errorf(api.KindRequest, "%d paths; the limit is %d", len(selection.Paths), maxSelected).
			WithFix("name the directories that hold them")
	}
	folder := c.record().Workdir
	if !lexical.Within(cwd, folder) {
		cwd = folder
	}
	located := api.Selection{IncludeIgnored: selection.IncludeIgnored}
	for _, path := range selection.Paths {
		absolute := filepath.Clean(path)
		if !filepath.IsAbs(path) {
			absolute = filepath.Join(cwd, path)
		}
		relative, err := filepath.Rel(folder, absolute)
		if err != nil || path == "" || !filepath.IsLocal(relative) {
			return selection, api.Errorf(api.KindRequest, "%q is not in the task's folder, %s", path, folder).
				WithFix("name paths as `runeward status` lists them")
		}
		located.Paths = append(located.Paths, relative)
	}
	return located, nil
}

// requireFolder refuses what needs a real folder.
func (c *citadel) requireFolder(action string) error {
	if c.record().Folder.Path != "" {
		return nil
	}
	return api.Errorf(api.KindRequest, "task %s has no folder to %s", c.id, action).WithFix("take its files from `runeward path %s`", c.id)
}

// holdOnFolder finds a task, and keeps its copy still and others off its folder until release.
func (s *Service) holdOnFolder(caller Caller, ref api.TaskRef, action, preposition string) (c *citadel, release func(), err error) {
	if c, err = s.acquire(caller, ref); err != nil {
		return nil, nil, err
	}
	if err = c.requireFolder(action + " " + preposition); err == nil {
		err = s.checkNamedFolder(caller, c.account, c.record().Folder.Path)
	}
	if err == nil {
		err = c.holdStill(caller, action)
	}
	if err != nil {
		c.mu.Unlock()
		return nil, nil, err
	}
	unlock := c.account.lockFolder(c.record().Folder.Path)
	return c, func() {
		unlock()
		c.thaw()
		c.mu.Unlock()
	}, nil
}
