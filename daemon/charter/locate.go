package charter

import (
	"path/filepath"
	"strings"

	"github.com/runeward/runeward/client/api"
)

// Locate makes a host path that a Charter names absolute, and opens nothing. A relative
// one starts from the project, or for a Charter outside any, from its own directory.
func Locate(file api.CharterFile, written, home string) string {
	if rest, ok := strings.CutPrefix(written, "~/"); ok {
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(written) {
		return filepath.Clean(written)
	}
	dir := filepath.Dir(file.Path)
	if file.InProject {
		dir = filepath.Dir(dir)
	}
	return filepath.Join(dir, written)
}
