// Package pull reads images from registries and from disk, with the rights of
// their owner. It believes no byte that does not have its digest.
package pull

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/worker/fetch"
)

const (
	maxDocumentBytes = 8 << 20
	maxIndexDepth    = 4
)

// source is where an image lies. What it returns is not yet verified.
type source interface {
	// top returns the manifest or the index that the reference names.
	top() (document, error)
	open(v1.Descriptor) (io.ReadCloser, error)
	explain(error) error
	io.Closer
}

func openSource(ctx context.Context, request fetch.Request) (source, error) {
	if local, ok := image.ParseLocal(request.Reference); ok {
		return openDisk(local)
	}
	return openRegistry(ctx, request)
}

// document is a manifest or an index.
type document struct {
	Manifests []v1.Descriptor `json:"manifests"`
	Config    *v1.Descriptor  `json:"config"`
	Layers    []v1.Descriptor `json:"layers"`
	digest    v1.Hash
}

func invalid(format string, args ...any) *api.Error {
	return api.Errorf(api.KindRequest, format, args...).WithFix("name another image, or build this one again")
}

// copyVerified fails unless the content has the size and digest that are wanted, where those are known.
func copyVerified(to io.Writer, from io.Reader, want v1.Descriptor) error {
	if want.Size > 0 {
		from = io.LimitReader(from, want.Size)
	}
	hasher, err := v1.Hasher(cmp.Or(want.Digest.Algorithm, "sha256"))
	if err != nil {
		return invalid("%v", err)
	}
	if _, err := io.Copy(io.MultiWriter(to, hasher), from); err != nil {
		return err
	}
	if found := hex.EncodeToString(hasher.Sum(nil)); want.Digest.Hex != "" && found != want.Digest.Hex {
		return errMismatch(want.Digest.String())
	}
	return nil
}

func errMismatch(what string) error {
	return api.Errorf(api.KindRequest, "the content of %s does not match its digest", what).
		WithFix("the image is damaged or was tampered with; have it pushed or saved again")
}

func copyBlob(to io.Writer, from source, blob v1.Descriptor) error {
	content, err := from.open(blob)
	if err != nil {
		return err
	}
	defer content.Close()
	return copyVerified(to, content, blob)
}

func readJSON(from source, blob v1.Descriptor, into any) error {
	if blob.Size <= 0 || blob.Size > maxDocumentBytes || blob.Digest.Hex == "" {
		return invalid("a manifest or configuration has no digest, or a size of %d bytes", blob.Size)
	}
	var text bytes.Buffer
	if err := copyBlob(&text, from, blob); err != nil {
		return err
	}
	return parseJSON(text.Bytes(), into)
}

func parseJSON(text []byte, into any) error {
	if err := json.Unmarshal(text, into); err != nil {
		return invalid("a manifest or configuration is malformed: %.200v", err)
	}
	return nil
}

// resolve finds this machine's image, and returns it with its layers' blobs.
func resolve(from source) (fetch.Manifest, []v1.Descriptor, error) {
	found, err := from.top()
	for depth := 0; err == nil && len(found.Manifests) > 0 && depth < maxIndexDepth; depth++ {
		var chosen v1.Descriptor
		if chosen, err = choosePlatform(found.Manifests); err == nil {
			found = document{digest: chosen.Digest}
			err = readJSON(from, chosen, &found)
		}
	}
	if err != nil {
		return fetch.Manifest{}, nil, err
	}
	if found.Config == nil || !found.Config.MediaType.IsConfig() {
		return fetch.Manifest{}, nil, invalid("it is not a container image in the OCI format or Docker's second")
	}
	var config v1.ConfigFile
	if err := readJSON(from, *found.Config, &config); err != nil {
		return fetch.Manifest{}, nil, err
	}
	manifest, err := describe(found, &config)
	return manifest, found.Layers, err
}

func describe(found document, config *v1.ConfigFile) (fetch.Manifest, error) {
	manifest := fetch.Manifest{Digest: found.digest.String(), User: config.Config.User, Env: config.Config.Env}
	switch count := len(found.Layers); {
	case !runsHere(config.Platform()):
		return manifest, errPlatform(config.Platform().String())
	case count == 0 || count > fetch.MaxLayers:
		return manifest, invalid("it has %d layers, and must have 1 to %d", count, fetch.MaxLayers)
	case count != len(config.RootFS.DiffIDs):
		return manifest, invalid("it has %d layers, but its configuration lists %d", count, len(config.RootFS.DiffIDs))
	}
	for i, layer := range found.Layers {
		switch {
		case len(layer.URLs) > 0:
			return manifest, invalid("layer %d is foreign: it would be fetched from an address that the image chooses", i+1)
		case strings.HasSuffix(string(layer.MediaType), "+encrypted"):
			return manifest, invalid("layer %d is encrypted", i+1)
		case layer.Size <= 0 || config.RootFS.DiffIDs[i].Hex == "":
			return manifest, invalid("layer %d lacks a size or a diff id", i+1)
		}
		manifest.Layers = append(manifest.Layers, fetch.Layer{DiffID: config.RootFS.DiffIDs[i].String(), Size: layer.Size})
	}
	return manifest, nil
}

func runsHere(platform *v1.Platform) bool {
	return platform == nil || platform.OS == "linux" && cmp.Or(platform.Architecture, runtime.GOARCH) == runtime.GOARCH
}

// choosePlatform prefers the lowest variant, which every processor of the kind can run.
func choosePlatform(manifests []v1.Descriptor) (v1.Descriptor, error) {
	var fitting []v1.Descriptor
	var others []string
	for _, manifest := range manifests {
		if runsHere(manifest.Platform) {
			fitting = append(fitting, manifest)
		} else if manifest.Platform.OS != "unknown" { // an attestation
			others = append(others, manifest.Platform.String())
		}
	}
	if len(fitting) == 0 {
		return v1.Descriptor{}, errPlatform(strings.Join(others, ", "))
	}
	rank := func(manifest v1.Descriptor) string {
		if manifest.Platform == nil {
			return "~" // after every variant
		}
		return manifest.Platform.Variant
	}
	return slices.MinFunc(fitting, func(a, b v1.Descriptor) int { return cmp.Compare(rank(a), rank(b)) }), nil
}

func errPlatform(offered string) error {
	return invalid("it is made for %.200s, and this machine is linux/%s", cmp.Or(offered, "no platform"), runtime.GOARCH)
}
