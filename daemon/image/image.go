// Package image describes OCI images that lie unpacked in the state directory.
package image

// Image is a root file system, and how its maker meant it to be run.
type Image struct {
	Reference string // as the Charter gives it
	Digest    string // of its manifest
	// Layers name directories in the owner's image store, the lowest first. They
	// are overlayfs layers, and their files have the ids of the owner's range.
	Layers []string
	User   string
	Env    []string
}
