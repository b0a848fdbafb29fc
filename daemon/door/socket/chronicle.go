package socket

import (
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/service/citadel"
)

func chronicleRoutes(s *citadel.Service) map[string]route {
	return map[string]route{
		api.VerbPublicKey: plain(s.PublicKey),
		api.VerbChronicle: func(c *call, message *wire.Message) (any, error) {
			return plain(func(caller citadel.Caller, request api.RecordRequest) ([]byte, error) {
				defer s.AtStop(func() { _ = c.conn.Close() })()
				_ = c.conn.SetSendDeadline(time.Time{})
				return nil, s.ExportRecord(caller, request, c.conn.Writer(api.EventRecord))
			})(c, message)
		},
	}
}
