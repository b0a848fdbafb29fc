package archive

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/image/registry"
	"github.com/runeward/runeward/daemon/signature"
)

// Push signs an archive, stores it under the tag ref, and returns its digest. Its errors are *[api.Error].
func Push(ctx context.Context, ref string, archive Archive, key ed25519.PrivateKey, access image.Access) (string, error) {
	blobs, err := archive.blobs()
	if err != nil {
		return "", api.Errorf(api.KindRequest, "cannot make an archive: %v", err)
	}
	manifest, err := signedManifest(blobs, key)
	if err != nil {
		return "", api.AsError(err)
	}
	reference, settings, err := reach(ctx, ref, access)
	if err != nil {
		return "", err
	}
	if _, tagged := reference.(name.Tag); !tagged {
		return "", api.Errorf(api.KindRequest, "cannot push to a digest").WithFix("give a tag; the push prints the digest")
	}
	if err := upload(ctx, reference, blobs, manifest, settings); err != nil {
		return "", registry.Explain(reference, err)
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(manifest)), nil
}

// blobs returns the config, then the layer.
func (a Archive) blobs() ([]v1.Layer, error) {
	mediaType, err := layerType(a.Engine)
	if err != nil {
		return nil, err
	}
	settings, err := json.Marshal(config{Engine: a.Engine, Query: a.Query})
	if len(a.Payload) > MaxPayload || len(settings) > maxConfig {
		return nil, fmt.Errorf("a policy may have %d KiB, and a query %d KiB", MaxPayload>>10, maxConfig>>10)
	}
	return []v1.Layer{static.NewLayer(settings, configType), static.NewLayer(a.Payload, mediaType)}, err
}

func signedManifest(blobs []v1.Layer, key ed25519.PrivateKey) (rawManifest, error) {
	var described []v1.Descriptor
	for _, blob := range blobs {
		descriptor, err := partial.Descriptor(blob)
		if err != nil {
			return nil, err
		}
		described = append(described, *descriptor)
	}
	manifest := &v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, ArtifactType: artifactType,
		Config: described[0], Layers: described[1:],
	}
	public := signature.Public(key)
	manifest.Annotations = map[string]string{
		signatureAnnotation:  base64.StdEncoding.EncodeToString(ed25519.Sign(key, signedBytes(manifest))),
		signingKeyAnnotation: base64.StdEncoding.EncodeToString(public),
		keyIDAnnotation:      evidence.KeyID(public),
	}
	return json.Marshal(manifest)
}

func upload(ctx context.Context, tag name.Reference, blobs []v1.Layer, manifest rawManifest, settings []remote.Option) error {
	pusher, err := remote.NewPusher(settings...)
	if err != nil {
		return err
	}
	for _, blob := range blobs {
		if err := pusher.Upload(ctx, tag.Context(), blob); err != nil {
			return err
		}
	}
	return pusher.Put(ctx, tag, manifest)
}

type rawManifest []byte

func (m rawManifest) RawManifest() ([]byte, error)        { return m, nil }
func (m rawManifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }
