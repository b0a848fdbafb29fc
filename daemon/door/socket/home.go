package socket

import (
	"github.com/runeward/runeward/daemon/service/citadel"
)

func homeRoutes(*citadel.Service) map[string]route { return nil }
