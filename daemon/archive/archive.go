// Package archive moves signed policies to and from OCI registries.
//
// The signature covers the digests of the config and the layer, and is checked
// against the caller's key before either is fetched. The key that a manifest
// carries is never read. Only runeward-tools may import this package.
package archive

import (
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/image"
)

// MaxPayload bounds an archive's policy, in bytes.
const MaxPayload = 1 << 20

const (
	maxConfig = 16 << 10

	artifactType                 = "application/vnd.runeward.policy.v1"
	configType   types.MediaType = "application/vnd.runeward.policy.config.v1+json"
	regoType     types.MediaType = "application/vnd.runeward.policy.layer.v1.rego"
	celType      types.MediaType = "application/vnd.runeward.policy.layer.v1.cel+toml"

	signatureAnnotation  = "runeward.dev/signature"
	signingKeyAnnotation = "runeward.dev/signing-key"
	keyIDAnnotation      = "runeward.dev/key-id"
)

// Archive is a policy as a registry holds it.
type Archive struct {
	Engine  string // charter.EngineRego or charter.EngineCEL
	Query   string // empty for the default
	Payload []byte // a Rego module, or TOML that holds [[cel]]
	Digest  string // of the manifest; set by Pull
}

// Options say how an archive is pulled.
type Options struct {
	Access     image.Access
	SkipVerify bool // lets Pull go without a key; one that is given is still used
}

type config struct {
	Engine string `json:"engine"`
	Query  string `json:"query,omitempty"`
}

func layerType(engine string) (types.MediaType, error) {
	switch engine {
	case charter.EngineRego:
		return regoType, nil
	case charter.EngineCEL:
		return celType, nil
	default:
		return "", fmt.Errorf("the engine %.40q is neither rego nor cel", engine)
	}
}

func signedBytes(manifest *v1.Manifest) []byte {
	return fmt.Appendf(nil, "runeward.policy.bundle.v1\nconfig=%s\nlayer=%s", manifest.Config.Digest, manifest.Layers[0].Digest)
}
