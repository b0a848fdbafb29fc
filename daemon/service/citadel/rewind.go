package citadel

import (
	"strconv"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/files"
	"github.com/runeward/runeward/internal/failpoint"
)

// Rewind returns a task's copy to a step, all or nothing, as a step of its own.
func (s *Service) Rewind(caller Caller, request api.RewindRequest) (api.RewindResult, error) {
	c, err := s.acquire(caller, request.Task)
	if err != nil {
		return api.RewindResult{}, err
	}
	defer c.mu.Unlock()
	var result api.RewindResult
	err = c.revisit(caller, "rewind", files.CallRewind, &request.Step, func(rewound files.Revisited) error {
		if rewound.Step == nil {
			return api.Errorf(api.KindInternal, "the files worker made no step of the rewind")
		}
		result = api.RewindResult{Saved: rewound.Saved, Step: *rewound.Step, Left: rewound.Left}
		if result.Saved != nil {
			s.Chronicle.Witness(c.stepEvent(caller, "step", *result.Saved))
		}
		c.logFailure("record earlier steps", s.Chronicle.Flush()) // so that they come first
		event := c.stepEvent(caller, "rewind", result.Step)
		event.Meta["to"] = strconv.Itoa(request.Step)
		failpoint.Hit("rewind-built")
		err := c.update(func(_ *bbolt.Tx, next *store.Task) error {
			next.Copy = rewound.Copy
			if paths := restoredPaths(result.Step); len(paths) > 0 {
				addNews(next, "The user put your folder back as it was at an earlier point; read these again before you edit them: %s.", quotePaths(paths))
			}
			return nil
		}, event)
		if err == nil {
			failpoint.Hit("rewind-recorded")
			c.remount(caller)
		}
		return err
	})
	result.Task = c.describe()
	return result, err
}

func restoredPaths(step api.Step) (paths []string) {
	for _, effect := range step.Effects {
		paths = append(paths, effect.Path)
	}
	return paths
}

// revisit holds the copy still while a call builds another from it, and while record names that. It needs c.mu.
func (c *citadel) revisit(caller Caller, action, call string, step *int, record func(files.Revisited) error) error {
	s := c.service
	if err := c.refuseIfBusy(action); err != nil {
		return err
	}
	if err := c.requireSteps(step); err != nil {
		return err
	}
	// A step must not bring back a value that has been masked since the last command.
	if _, err := c.updateVeil(caller); err != nil {
		return err
	}
	hold := c.holdStill
	if step == nil && c.resident != nil { // the copy is only read, so its background processes can live on
		defer c.resident.sandbox.PauseTask()()
		hold = c.stopHostWrites
	}
	if err := hold(caller, action); err != nil {
		return err
	}
	defer c.thaw()
	build, err := s.boundedBuildRequest(c.account, c.record().Folder)
	if err != nil {
		return err
	}
	c.account.layers.RLock()
	defer c.account.layers.RUnlock()
	defer s.tidySoon()
	var built files.Revisited
	// A call that outlived c.mu would work on the steps with a record that is out of date.
	if err := s.ask(caller.uninterrupted(), c.account, call, files.RevisitRequest{CopyRequest: c.copyRequest(build.Reserve), Step: step}, &built); err != nil {
		return err
	}
	return record(built)
}
