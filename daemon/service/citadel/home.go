package citadel

import "github.com/runeward/runeward/client/api"

// homeChanges is part of every report. It needs c.mu, and returns nil if there are none.
func (s *Service) homeChanges(Caller, *citadel, int) (*api.HomeChanges, error) { return nil, nil }
