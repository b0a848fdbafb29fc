package socket

import (
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/citadel"
)

func budgetRoutes(s *citadel.Service) map[string]route {
	return map[string]route{api.VerbBudget: plain(s.Budget), api.VerbPrices: plain(s.Prices), api.VerbUsage: plain(s.ReportUsage)}
}
