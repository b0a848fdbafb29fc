package archive

import (
	"context"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/image/registry"
)

// reach wants the registry spelled out, so that a slip sends no policy to a default one.
func reach(ctx context.Context, ref string, access image.Access) (name.Reference, []remote.Option, error) {
	naming := []name.Option{name.WithDefaultRegistry("")}
	if access.PlainHTTP {
		naming = append(naming, name.Insecure)
	}
	reference, err := name.ParseReference(strings.TrimPrefix(ref, "oci://"), naming...)
	if err != nil || reference.Context().RegistryStr() == "" {
		return nil, nil, api.Errorf(api.KindRequest, "%.200q does not name an archive", ref).
			WithFix("write REGISTRY/REPOSITORY:TAG or REGISTRY/REPOSITORY@sha256:DIGEST, with the repository in lower case")
	}
	options, err := registry.Options(ctx, access)
	return reference, options, err
}
