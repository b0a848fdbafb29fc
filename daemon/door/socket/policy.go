package socket

import (
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/citadel"
)

func policyRoutes(s *citadel.Service) map[string]route {
	return map[string]route{
		api.VerbTrust:       plain(s.Trust),
		api.VerbRules:       plain(s.Rules),
		api.VerbAllowHost:   plain(s.AllowHost),
		api.VerbAllowChange: plain(s.AllowChange),
		api.VerbPolicy:      plain(s.Policy),
		api.VerbForgetRule:  plain(s.ForgetRule),
	}
}
