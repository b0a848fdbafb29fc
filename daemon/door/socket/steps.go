package socket

import (
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/citadel"
)

func stepRoutes(s *citadel.Service) map[string]route {
	return map[string]route{
		api.VerbSteps:  plain(s.Steps),
		api.VerbRewind: plain(s.Rewind),
		api.VerbFork:   plain(s.Fork),

		api.VerbSaveStep: plain(s.SaveStep),
	}
}
