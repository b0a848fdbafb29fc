// Package fetch is how the daemon asks for images. It is light: the work is
// done by runeward-tools, in the packages under daemon/image.
package fetch

import (
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/image"
)

// Calls.
const (
	// CallInspect reads an image's description, and none of its layers.
	CallInspect = "image-inspect" // Request → Manifest
	// CallPull sends [EventManifest], and then for each wanted layer, the lowest
	// first, [EventLayer] and [EventVerified]. It also sends api.EventProgress.
	CallPull = "image-pull" // Request → nothing
	// CallStamp goes to the files worker, and returns what changes whenever an image on disk does.
	CallStamp = "image-stamp" // image.Local → string
	// CallUnpack goes to an unpacker, with a file system's root and a tar stream.
	CallUnpack = "image-unpack" // Bounds → Bounds, less what the layer took
)

// Events of a pull.
const (
	// EventManifest has a [Manifest]. The reply has an empty file for each of the
	// topmost layers that are wanted, to hold its download.
	EventManifest = "manifest"
	// EventLayer comes with a pipe, down which the layer follows as a plain tar.
	EventLayer = "layer"
	// EventVerified says that what went down the pipe had the layer's diff id, or
	// else that the pipe was closed early. The reply says whether it was unpacked.
	EventVerified = "verified"
)

// MaxLayers is Docker's limit too.
const MaxLayers = 127

// Request names an image. The path of one on disk is absolute.
type Request struct {
	Reference string
	Access    image.Access
}

// Manifest describes an image for this machine.
type Manifest struct {
	Digest string
	User   string
	Env    []string
	Layers []Layer // the lowest first
}

// Layer is one step of an image.
type Layer struct {
	DiffID string // the digest of its plain tar
	Size   int64  // as it is stored
}

// Bounds are what unpacking may take.
type Bounds struct {
	Bytes, Entries int64
	Reserve        int64 // bytes that must stay free on the disk, whoever else writes
}

// ErrNoRoom is the failure of an image that exceeds its [Bounds].
func ErrNoRoom() error {
	return api.Errorf(api.KindEnvironment, "there is no room for it on the disk, or in your disk allowance").
		WithFix("free some with `runeward rm` and `runeward gc`, or use a smaller image")
}
