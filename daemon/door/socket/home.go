package socket

import (
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/citadel"
)

func homeRoutes(s *citadel.Service) map[string]route {
	return map[string]route{
		api.VerbHome:         plain(s.Home),
		api.VerbHomeDiff:     plain(s.HomeDiff),
		api.VerbHomeApply:    plain(s.HomeApply),
		api.VerbHomeUndo:     plain(s.HomeUndo),
		api.VerbHomeDiscard:  plain(s.HomeDiscard),
		api.VerbHomeRestore:  plain(s.HomeRestore),
		api.VerbReveals:      plain(s.Reveals),
		api.VerbAddReveal:    plain(s.AddReveal),
		api.VerbRemoveReveal: plain(s.RemoveReveal),
	}
}
