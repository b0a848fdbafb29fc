package git

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/runeward/runeward/client/api"
	"golang.org/x/sys/unix"
)

func TestIgnorerAgreesWithGitStatus(t *testing.T) {
	for seed := range uint64(8) {
		random, dir := rand.New(rand.NewPCG(seed, 3)), realTempDir(t)
		runGit(t, dir, "init")
		rules := func() string { return randomRule(random) + "\n" + randomRule(random) + "\n" + randomRule(random) }
		write(t, dir, ".git/info/exclude", rules())
		var files []string
		for i := range 200 {
			parent := fmt.Sprint("top", i%10, "/", randomPath(random))
			files = append(files, parent+"/"+pick(random, "aa", "b.c", "bb"))
			write(t, dir, files[i], "", filepath.Dir(parent)+"/.gitignore", rules())
		}
		must(t, gitCommand(dir, append([]string{"update-index", "--add", "--"}, files[:30]...)...).Run())
		status := strings.Split(runGit(t, dir, "status -z --ignored --untracked-files=all"), "\x00")

		// A task on a subdirectory gets the same answers.
		ignorers := map[string]*Ignorer{"": ignorerOf(t, dir), "top0/": ignorerOf(t, dir+"/top0")}
		var asking sync.WaitGroup
		for _, file := range files {
			for prefix, ignorer := range ignorers {
				if path, ok := strings.CutPrefix(file, prefix); ok {
					asking.Go(func() {
						if got, err := ignorer.Ignored(path, false); err != nil || got != slices.Contains(status, "!! "+file) {
							t.Errorf("seed %d: Ignored(%q) from %q = %v, %v", seed, file, prefix, got, err)
						}
					})
				}
			}
		}
		asking.Wait()
	}
}

func TestIgnorerWithoutRepository(t *testing.T) {
	dir := realTempDir(t)
	write(t, dir, ".gitignore", "above\n", "app/.gitignore", "\ufeff*.log\r\n\r\nout/\r\n!keep.log", "app/sub/.gitignore", "!b.log")
	wantIgnored(t, dir+"/app", "a.log new/dir/a.log out/ out/keep.log out/.git/config", "above out keep.log sub/b.log .git/a.log")
}

func TestIgnorerSparesTrackedPaths(t *testing.T) {
	for name, setup := range map[string][]string{
		"plain":   {"init"},
		"sha256":  {"init --object-format=sha256"},
		"v4":      {"init", "config index.version 4"},
		"split":   {"init", "config core.splitIndex true", "config splitIndex.maxPercentChange 100"},
		"gitfile": {"init --separate-git-dir=../store"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := realTempDir(t) + "/app"
			write(t, dir, ".gitignore", "dist*\n", "dist/a/kept", "", "dist/gone", "", "dist-x", "")
			for i := range 200 {
				write(t, dir, fmt.Sprint("dist/many/", i), "")
			}
			runGit(t, dir, append(setup, "add -f dist")...)
			wantIgnored(t, dir, "dist/new dist/b/ dist-x dist/a/kept2", "dist/ dist/a/ dist/a/kept dist/gone dist/many/99")
			runGit(t, dir, "rm -r --cached dist/gone dist/many")
			wantIgnored(t, dir, "dist/gone dist/many/ dist/many/99", "dist/ dist/a/kept")
		})
	}
}

func TestIgnorerFollowsRepositoryBoundaries(t *testing.T) {
	dir := realTempDir(t)
	write(t, dir, "lib/.gitignore", "*.o\n", "app/.gitignore", "*.log\nvendor/\n", "app/nested/f", "", "app/vendor/clone/f", "", "app/web/f", "")
	runGit(t, dir+"/lib", "init", "add .", "commit -m first")
	runGit(t, dir+"/app", "init", "init nested", "init vendor/clone", "submodule add -f ../lib vendor/lib",
		"add web .gitignore", "commit -m first", "worktree add ../linked")
	write(t, dir, "app/.git/info/exclude", "/web/target\n", "app/nested/.git/info/exclude", "own\n")

	wantIgnored(t, dir+"/app", "a.log nested/own vendor/clone/ vendor/clone/f vendor/lib/a.o", "own nested/a.log vendor/ vendor/lib/ vendor/lib/a.log")
	wantIgnored(t, dir+"/app/web", "a.log target/ target/x vendor/", "f sub/target")
	wantIgnored(t, dir+"/linked/web", "a.log target/", "f")
}

func TestFolderThatIsWhollyIgnoredStandsAlone(t *testing.T) {
	dir := realTempDir(t)
	write(t, dir, ".gitignore", "*\n", "src/app/.gitignore", "out\n", "tracked/f", "")
	runGit(t, dir, "init", "add -f tracked")
	wantIgnored(t, dir+"/src/app", "out", "main.go")
	wantIgnored(t, dir+"/tracked", "new", "f")
}

func TestIgnorerReadsOnlyRegularFiles(t *testing.T) {
	dir := realTempDir(t)
	write(t, dir, "real/.gitignore", "x\n", "linked/f", "", "fifo/f", "")
	runGit(t, dir, "init --template=")
	must(t, os.Symlink("../real/.gitignore", dir+"/linked/.gitignore"))
	must(t, os.Symlink("real", dir+"/alias"))
	must(t, os.Mkdir(dir+"/.git/info", 0o755))
	for _, path := range []string{"fifo/.gitignore", "fifo/.git", ".git/info/exclude", ".git/index"} {
		must(t, unix.Mkfifo(filepath.Join(dir, path), 0o644))
	}
	wantIgnored(t, dir, "real/x", "linked/x alias/x fifo/x")
}

func TestIgnorerNeedsTheIndexOnlyForAMatch(t *testing.T) {
	dir := realTempDir(t)
	runGit(t, dir, "init")
	write(t, dir, ".gitignore", "*.log\n", ".git/index", "damaged", "big/.gitignore", strings.Repeat("\n", maxTextSize+1))
	wantIgnored(t, dir, "", "src/main.go")
	for path, culprit := range map[string]string{"a.log": ".git/index", "big/f": "big/.gitignore"} {
		if _, err := ignorerOf(t, dir).Ignored(path, false); !api.IsKind(err, api.KindEnvironment) || !strings.Contains(err.Error(), culprit) {
			t.Errorf("%s: got %v, want an error that names %s", path, err, culprit)
		}
	}
}
