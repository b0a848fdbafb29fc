package socket

import (
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/service/citadel"
)

func citadelRoutes(s *citadel.Service) map[string]route {
	return map[string]route{
		api.VerbLaunch:      plain(s.Launch),
		api.VerbForkCitadel: plain(s.ForkCitadel),
		api.VerbCitadels:    plain(s.Citadels),
		api.VerbCitadel:     plain(s.Citadel),
		api.VerbKill:        plain(s.Kill),
		api.VerbSleep:       plain(s.Sleep),
		api.VerbWake:        plain(s.Wake),
		api.VerbRuns:        plain(s.Runs),

		api.VerbSnapshot:        plain(s.Snapshot),
		api.VerbSnapshots:       plain(s.Snapshots),
		api.VerbRestoreSnapshot: plain(s.RestoreSnapshot),
		api.VerbRemoveSnapshot:  plain(s.RemoveSnapshot),

		api.VerbPublishMessage: plain(s.PublishMessage),
		api.VerbConversation:   plain(s.Conversation),
		api.VerbTurn:           plain(s.Turn),
		api.VerbFindSessions:   plain(s.FindSessions),
		api.VerbTranscript:     plain(s.Transcript),
	}
}
