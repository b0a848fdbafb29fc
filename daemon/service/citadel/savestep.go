package citadel

import (
	"cmp"

	"github.com/runeward/runeward/client/api"
)

const maxStepTitle = 200

// SaveStep makes a step for a caller that drives a task itself, where no agent's tool calls make any.
func (s *Service) SaveStep(caller Caller, request api.SaveStepRequest) (*api.Step, error) {
	if len(request.Title) > maxStepTitle {
		return nil, api.Errorf(api.KindRequest, "the step's title is longer than %d bytes", maxStepTitle).WithFix("shorten it")
	}
	caller = s.Toward(caller, request.Task)
	c, err := s.acquire(caller, request.Task)
	if err != nil {
		return nil, err
	}
	c.mu.Unlock()
	return c.cutStep(caller.uninterrupted(), cmp.Or(request.Title, "saved"), 1)
}
