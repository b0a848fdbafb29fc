// Package offline answers the verbs that need no daemon.
//
// It runs in runeward-tools, as the user and with their environment, so it may
// open the paths that a Charter names. It writes no file: the client does.
package offline

import (
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// Handlers answers each of the offline calls.
func Handlers() map[string]wire.Handler {
	return map[string]wire.Handler{
		api.CallExport:      wire.Handle(exportRecord),
		api.OfflineList:     handle(list),
		api.OfflinePrint:    handle(resolve),
		api.OfflineValidate: handle(validate),
		api.OfflineTest:     handle(testPolicy),
		api.OfflineScaffold: handle(scaffold),
		api.OfflineLearn:    handle(learn),
		api.OfflineSign:     handle(sign),
		api.OfflineVerify:   handle(verify),
		api.OfflineKeygen:   handle(keygen),
		api.OfflinePush:     handle(push),
		api.OfflinePull:     handle(pull),
	}
}

func handle[Request, Result any](answer func(Request) (Result, error)) wire.Handler {
	return wire.Handle(func(_ *wire.Conn, request Request) (Result, error) { return answer(request) })
}
