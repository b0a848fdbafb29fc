package image

import (
	"slices"
	"strings"
)

// Format is how an image on disk is stored.
type Format string

// Formats, which are also the prefixes of references.
const (
	Layout        Format = "oci"
	OCIArchive    Format = "oci-archive"
	DockerArchive Format = "docker-archive"
)

// Local is a reference to an image on disk: FORMAT:PATH[:TAG]. A path that
// starts with "/", "." or "~" needs no format.
type Local struct {
	Format    Format
	Path, Tag string
}

// ParseLocal reports false for a reference to a registry.
func ParseLocal(reference string) (local Local, ok bool) {
	if strings.IndexAny(reference, "/.~") != 0 {
		prefix, rest, found := strings.Cut(reference, ":")
		if local.Format, reference = Format(prefix), rest; !found || !slices.Contains([]Format{Layout, OCIArchive, DockerArchive}, local.Format) {
			return Local{}, false
		}
	}
	local.Path, local.Tag, _ = strings.Cut(reference, ":")
	return local, true
}

// String is the inverse of [ParseLocal].
func (l Local) String() string {
	return strings.Trim(string(l.Format)+":"+l.Path+":"+l.Tag, ":")
}
