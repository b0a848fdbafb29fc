package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func realTempDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

// write takes pairs of path and content.
func write(t *testing.T, dir string, pairs ...string) {
	t.Helper()
	for ; len(pairs) > 0; pairs = pairs[2:] {
		path := filepath.Join(dir, pairs[0])
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(pairs[1]), 0o644))
	}
}

func gitCommand(dir string, args ...string) *exec.Cmd {
	options := strings.Fields("-c user.name=Test -c user.email=test@git.test -c protocol.file.allow=always -c core.fsync=none")
	command := exec.Command("git", append(options, args...)...)
	command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	return command
}

// runGit runs each line, split at blanks, and returns the output of the last.
func runGit(t *testing.T, dir string, lines ...string) string {
	t.Helper()
	var output []byte
	for _, line := range lines {
		var err error
		if output, err = gitCommand(dir, strings.Fields(line)...).CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", line, err, output)
		}
	}
	return string(output)
}

func ignorerOf(t *testing.T, dir string) *Ignorer {
	t.Helper()
	folder, err := os.Open(dir)
	must(t, err)
	ignorer := NewIgnorer(folder, dir)
	t.Cleanup(func() {
		ignorer.Close()
		must(t, folder.Close())
	})
	return ignorer
}

// wantIgnored takes lists of paths, in which a directory ends in a slash.
func wantIgnored(t *testing.T, dir, ignored, kept string) {
	t.Helper()
	ignorer := ignorerOf(t, dir)
	for want, paths := range map[bool]string{true: ignored, false: kept} {
		for path := range strings.FieldsSeq(paths) {
			if got, err := ignorer.Ignored(strings.CutSuffix(path, "/")); got != want || err != nil {
				t.Errorf("Ignored(%q) = %v, %v; want %v", path, got, err, want)
			}
		}
	}
}
