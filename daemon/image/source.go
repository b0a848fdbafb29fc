package image

import "strings"

// Format is how an image on disk is stored.
type Format string

// Formats, which are also the prefixes of references.
const (
	Layout        Format = "oci"
	OCIArchive    Format = "oci-archive"
	DockerArchive Format = "docker-archive"
)

// Local is a reference to an image on disk: FORMAT:PATH[:TAG].
type Local struct {
	Format    Format
	Path, Tag string
}

// ParseLocal reports false for a reference to a registry.
func ParseLocal(reference string) (Local, bool) {
	prefix, rest, found := strings.Cut(reference, ":")
	local := Local{Format: Format(prefix)}
	local.Path, local.Tag, _ = strings.Cut(rest, ":")
	return local, found && (local.Format == Layout || local.Format == OCIArchive || local.Format == DockerArchive)
}

// String is the inverse of [ParseLocal].
func (l Local) String() string {
	return strings.TrimSuffix(string(l.Format)+":"+l.Path+":"+l.Tag, ":")
}
