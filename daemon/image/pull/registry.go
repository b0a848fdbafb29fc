package pull

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/image/registry"
	"github.com/runeward/runeward/daemon/worker/fetch"
)

type repository struct {
	ctx    context.Context
	ref    name.Reference
	puller *remote.Puller
}

func openRegistry(ctx context.Context, request fetch.Request) (source, error) {
	ref, err := name.ParseReference(request.Reference)
	if err != nil {
		return nil, api.Errorf(api.KindRequest, "that is not an image's reference").
			WithFix("write it as [REGISTRY/]REPOSITORY[:TAG][@sha256:DIGEST], or as oci:PATH for one on disk")
	}
	options, err := registry.Options(ctx, request.Access)
	if err != nil {
		return nil, err
	}
	puller, err := remote.NewPuller(options...)
	return repository{ctx, ref, puller}, err
}

func (r repository) top() (found document, err error) {
	answer, err := r.puller.Get(r.ctx, r.ref)
	if err != nil {
		return found, err
	}
	// For one old media type the library takes the registry's word for the digest.
	if err := copyVerified(io.Discard, bytes.NewReader(answer.Manifest), answer.Descriptor); err != nil {
		return found, err
	}
	found.digest = answer.Digest
	return found, parseJSON(answer.Manifest, &found)
}

func (r repository) open(blob v1.Descriptor) (io.ReadCloser, error) {
	ref := r.ref.Context().Digest(blob.Digest.String())
	if blob.MediaType.IsImage() || blob.MediaType.IsIndex() {
		answer, err := r.puller.Get(r.ctx, ref)
		if err != nil {
			return nil, err
		}
		return io.NopCloser(bytes.NewReader(answer.Manifest)), nil
	}
	layer, err := r.puller.Layer(r.ctx, ref)
	if err != nil {
		return nil, err
	}
	return layer.Compressed()
}

func (r repository) explain(err error) error {
	if err != nil && strings.Contains(err.Error(), "does not match requested digest") {
		return errMismatch("its manifest")
	}
	return registry.Explain(r.ref, err)
}

func (repository) Close() error { return nil }
