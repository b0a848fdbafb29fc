package archive

import (
	"context"

	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker/engine"
)

// HandlePull answers [engine.CallPull].
func HandlePull(_ *wire.Conn, request engine.PullRequest) (engine.Pulled, error) {
	ctx, cancel := context.WithTimeout(context.Background(), engine.PullLimit)
	defer cancel()
	bundle := request.Bundle
	request.Access.PlainHTTP = bundle.PlainHTTP
	pulled, err := Pull(ctx, bundle.Ref, bundle.VerifyKey, Options{Access: request.Access, SkipVerify: bundle.SkipVerify})
	if err != nil {
		return engine.Pulled{}, err
	}
	program, err := engine.OfArchive(pulled.Engine, pulled.Query, pulled.Payload)
	return engine.Pulled{Program: program, Digest: pulled.Digest}, err
}
