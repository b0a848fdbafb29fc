package toolbox

import (
	"log"
	"os"
	"path/filepath"
)

// Debian returns a tarball of a minimal Debian, which it builds unless it is there.
func (b Box) Debian() (string, error) {
	tarball := b.path("debian.tar")
	if _, err := os.Stat(tarball); err == nil {
		return tarball, nil
	}
	log.Printf("running debootstrap for %s", tarball)
	if err := os.MkdirAll(filepath.Dir(tarball), 0o755); err != nil {
		return "", err
	}
	_, err := Ask(filepath.Join(b.Repository, "scripts/as-root"), "unshare", "--mount", filepath.Join(b.Repository, "integration/toolbox/debootstrap"), tarball)
	return tarball, err
}
