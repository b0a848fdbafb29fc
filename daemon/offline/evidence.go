package offline

import (
	"path/filepath"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/chronicle"
)

func exportRecord(client *wire.Conn, request api.StoredRecordRequest) ([]byte, error) {
	return nil, chronicle.ExportFrom(filepath.Join(request.StateDir, api.DatabaseFile), client.Writer(api.EventRecord), request.RecordRequest)
}
