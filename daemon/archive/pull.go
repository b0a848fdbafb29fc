package archive

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/client/signer"
	"github.com/runeward/runeward/daemon/image/registry"
)

// Pull fetches the archive at ref, which verifyKey, in base64, must have signed. Its errors are *[api.Error].
func Pull(ctx context.Context, ref, verifyKey string, options Options) (*Archive, error) {
	var key ed25519.PublicKey
	if verifyKey != "" || !options.SkipVerify {
		var err error
		if key, err = signer.Parse(verifyKey); err != nil {
			return nil, err
		}
	}
	reference, settings, err := reach(ctx, ref, options.Access)
	if err != nil {
		return nil, err
	}
	puller, err := remote.NewPuller(settings...)
	if err != nil {
		return nil, registry.Explain(reference, err)
	}
	found, err := puller.Get(ctx, reference)
	if err != nil {
		return nil, registry.Explain(reference, err)
	}
	archive, err := source{puller, reference.Context()}.read(ctx, found.Manifest, key)
	if err != nil {
		return nil, api.Errorf(api.KindRequest, "the archive %s is refused: %v", ref, err).
			WithFix("check the reference and the key, or have its signer push it again")
	}
	archive.Digest = found.Digest.String()
	return archive, nil
}

type source struct {
	puller     *remote.Puller
	repository name.Repository
}

func (s source) read(ctx context.Context, rawManifest []byte, key ed25519.PublicKey) (*Archive, error) {
	manifest, err := v1.ParseManifest(bytes.NewReader(rawManifest))
	// Registries older than OCI 1.1 lose artifactType.
	if err != nil || manifest.Config.MediaType != configType || manifest.ArtifactType != "" && manifest.ArtifactType != artifactType {
		return nil, errors.New("it is not a Runeward policy")
	}
	if len(manifest.Layers) != 1 {
		return nil, fmt.Errorf("it has %d layers, not one", len(manifest.Layers))
	}
	if key != nil {
		if err := verify(manifest, key); err != nil {
			return nil, err
		}
	}
	rawConfig, err := s.blob(ctx, manifest.Config, maxConfig)
	var settings config
	if err == nil {
		err = json.Unmarshal(rawConfig, &settings)
	}
	if err != nil {
		return nil, fmt.Errorf("its config: %w", err)
	}
	layer := manifest.Layers[0]
	if wanted, err := layerType(settings.Engine); err != nil {
		return nil, err
	} else if layer.MediaType != wanted {
		return nil, fmt.Errorf("its engine is %s, but its layer has the type %.100q", settings.Engine, layer.MediaType)
	}
	payload, err := s.blob(ctx, layer, MaxPayload)
	if err != nil {
		return nil, fmt.Errorf("its layer: %w", err)
	}
	return &Archive{Engine: settings.Engine, Query: settings.Query, Payload: payload}, nil
}

func verify(manifest *v1.Manifest, key ed25519.PublicKey) error {
	sig := manifest.Annotations[signatureAnnotation]
	if sig == "" {
		return errors.New("it has no signature")
	}
	if !ed25519.Verify(key, signedBytes(manifest), signer.Decode(sig)) {
		return fmt.Errorf("key %s did not sign it", evidence.KeyID(key))
	}
	return nil
}

// blob takes nothing from the descriptor but the digest and size: no URL, and no inline data.
func (s source) blob(ctx context.Context, described v1.Descriptor, limit int64) ([]byte, error) {
	if described.Size > limit {
		return nil, fmt.Errorf("it is larger than %d KiB", limit>>10)
	}
	layer, err := s.puller.Layer(ctx, s.repository.Digest(described.Digest.String()))
	if err != nil {
		return nil, err
	}
	stream, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	var content bytes.Buffer
	digest, size, err := v1.SHA256(io.TeeReader(io.LimitReader(stream, limit+1), &content))
	if err != nil {
		return nil, err
	}
	if digest != described.Digest || size != described.Size {
		return nil, errors.New("its bytes are not those that the manifest names")
	}
	return content.Bytes(), nil
}
