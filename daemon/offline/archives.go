package offline

import (
	"context"
	"encoding/base64"
	"os"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/daemon/archive"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/signature"
	"github.com/runeward/runeward/daemon/worker/engine"
)

const registryPatience = 2 * time.Minute

func ownAccess(plainHTTP bool) image.Access {
	return image.Access{Env: os.Environ(), PlainHTTP: plainHTTP}
}

func push(request api.PushRequest) (api.Archive, error) {
	key, err := signature.ParsePrivateKey(request.Key)
	if err != nil {
		return api.Archive{}, err
	}
	if err := checkPayload(request); err != nil {
		return api.Archive{}, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), registryPatience)
	defer cancel()
	content := archive.Archive{Engine: request.Engine, Query: request.Query, Payload: request.Policy.Content}
	digest, err := archive.Push(ctx, request.Ref, content, key, ownAccess(request.PlainHTTP))
	return api.Archive{
		Ref: request.Ref, Digest: digest, Engine: request.Engine, Query: request.Query,
		Verified: true, KeyID: evidence.KeyID(signature.Public(key)),
	}, err
}

// checkPayload keeps a policy that does not compile from stopping every sandbox that names its tag.
func checkPayload(request api.PushRequest) error {
	if request.Engine != charter.EngineRego && request.Engine != charter.EngineCEL {
		return api.Errorf(api.KindRequest, "%.40q is not an engine that an archive can have", request.Engine).WithFix("use rego or cel")
	}
	if request.Engine == charter.EngineCEL && request.Query != "" {
		return api.Errorf(api.KindRequest, "only Rego has a query").WithFix("drop --query")
	}
	program, err := engine.OfArchive(request.Engine, request.Query, request.Policy.Content)
	if err == nil {
		err = engine.Check(program)
	}
	if err != nil {
		return api.Errorf(api.KindRequest, "%s: %v", request.Policy.Path, err).WithFix("correct it, or --engine; nothing was pushed")
	}
	return nil
}

func pull(request api.PullRequest) (api.Archive, error) {
	ctx, cancel := context.WithTimeout(context.Background(), registryPatience)
	defer cancel()
	options := archive.Options{Access: ownAccess(request.PlainHTTP), SkipVerify: len(request.Key) == 0}
	found, err := archive.Pull(ctx, request.Ref, base64.StdEncoding.EncodeToString(request.Key), options)
	if err != nil {
		return api.Archive{}, err
	}
	pulled := api.Archive{Ref: request.Ref, Digest: found.Digest, Engine: found.Engine, Query: found.Query, Policy: string(found.Payload)}
	if !options.SkipVerify {
		pulled.Verified, pulled.KeyID = true, evidence.KeyID(request.Key)
	}
	return pulled, nil
}
