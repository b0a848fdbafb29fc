// Package export is the daemon's side of the worker that packs and unpacks
// workspaces, which has the rights and the layer store of the owner's files worker.
package export

import "github.com/runeward/runeward/daemon/worker/tree/freeze"

// Each call carries its end of a pipe. A stream that lacks tar's trailer has failed.
const (
	CallPack   = "export-pack"   // Source → api.Export
	CallUnpack = "export-unpack" // api.ExportRequest → nothing
)

// Source names the layers of a copy, and the workspace's directory in them.
type Source struct {
	Base        freeze.Base
	Veil, Upper string
	Dir         string
}
