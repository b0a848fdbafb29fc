package git

import (
	"path/filepath"
	"testing"
)

func TestTracksKind(t *testing.T) {
	dir := realTempDir(t)
	write(t, dir, "tools/run.SH", "", "Makefile", "", "app/.env", "", "app/untracked.bin", "")
	if got, err := ignorerOf(t, dir).TracksKind("run.sh"); got || err != nil {
		t.Errorf("without a repository: got %v, %v", got, err)
	}
	runGit(t, dir, "init -q", "add tools Makefile app/.env")
	ignorer := ignorerOf(t, filepath.Join(dir, "app"))
	for path, want := range map[string]bool{"a/b.sh": true, "a.d/makefile": true, ".env": true, "b.bin": false, "Dockerfile": false} {
		if got, err := ignorer.TracksKind(path); got != want || err != nil {
			t.Errorf("TracksKind(%q) = %v, %v", path, got, err)
		}
	}
}
