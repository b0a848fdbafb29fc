package socket

import (
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/service/citadel"
)

func chronicleRoutes(s *citadel.Service) map[string]route {
	return map[string]route{
		api.VerbPublicKey:       plain(s.PublicKey),
		api.VerbVerifyChronicle: plain(s.VerifyChronicle),
		api.VerbWorkspace: func(c *call, message *wire.Message) (any, error) {
			return plain(func(caller citadel.Caller, task api.TaskRef) ([]byte, error) {
				_, err := s.StreamWorkspace(caller, task, impatientWriter{c})
				return nil, err
			})(c, message)
		},
		api.VerbChronicle: func(c *call, message *wire.Message) (any, error) {
			return plain(func(caller citadel.Caller, request api.RecordRequest) ([]byte, error) {
				defer s.AtStop(func() { _ = c.conn.Close() })()
				_ = c.conn.SetSendDeadline(time.Time{})
				return nil, s.ExportRecord(caller, request, c.conn.Writer(api.EventRecord))
			})(c, message)
		},
	}
}

// impatientWriter gives each write its own deadline, for a stream that holds a task's lock.
type impatientWriter struct{ call *call }

func (w impatientWriter) Write(data []byte) (int, error) {
	_ = w.call.conn.SetSendDeadline(time.Now().Add(patience))
	return w.call.conn.Writer(api.EventRecord).Write(data)
}
