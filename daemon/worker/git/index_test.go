package git

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func indexAfter(t *testing.T, dir string, lines ...string) []byte {
	t.Helper()
	runGit(t, dir, lines...)
	data, err := os.ReadFile(dir + "/.git/index")
	must(t, err)
	return data
}

func TestSameIndex(t *testing.T) {
	for _, hash := range []string{"sha1", "sha256"} {
		dir := realTempDir(t)
		write(t, dir, "a", "1", "dir/b", "2", "dir/"+strings.Repeat("c", 200), "3", "e", "4")
		runGit(t, dir, "init --object-format="+hash, "add .")
		id := strings.TrimSpace(runGit(t, dir, "rev-parse :e"))
		first := indexAfter(t, dir, "update-index --add --cacheinfo 100644,"+id+","+strings.Repeat("long/", 900)+"f")
		write(t, dir, "new", "")
		must(t, os.Chtimes(dir+"/a", time.Time{}, time.Unix(1e9, 0)))
		for _, step := range []struct {
			line string
			same bool
		}{
			{"add a", true},
			{"write-tree", true},
			{"update-index --index-version 4", true},
			{"update-index --chmod=+x a", false},
			{"update-index --skip-worktree a", false},
			{"update-index --assume-unchanged a", false},
			{"update-index --cacheinfo 100644," + id + ",a", false},
			{"add -N new", false},
			{"mv a b", false},
		} {
			write(t, dir, ".git/index", string(first))
			second := indexAfter(t, dir, step.line)
			if bytes.Equal(first, second) {
				t.Fatalf("%s: git %s left the index as it was", hash, step.line)
			}
			if same, err := SameIndex(bytes.NewReader(first), bytes.NewReader(second)); same != step.same || err != nil {
				t.Errorf("%s: after git %s: got %v, %v", hash, step.line, same, err)
			}
		}
	}
}

func TestSameIndexOnDamagedInput(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(4, 5)), realTempDir(t)
	write(t, dir, "a", "", "dir/b", "", "dir/c", "")
	runGit(t, dir, "init", "add .", "write-tree")
	for _, version := range []string{"2", "4"} {
		sound := indexAfter(t, dir, "update-index --index-version "+version)
		for size := range sound {
			if _, err := SameIndex(bytes.NewReader(sound), bytes.NewReader(sound[:size])); err == nil {
				t.Fatalf("version %s: accepted the first %d bytes", version, size)
			}
		}
		refused := 0
		for range 5000 {
			// A checksum of zeros lets the damage reach the parser.
			damaged := append(slices.Clone(sound[:len(sound)-20]), make([]byte, 20)...)
			damaged[random.IntN(len(sound)-20)] = byte(random.Uint32())
			same, err := SameIndex(bytes.NewReader(sound), bytes.NewReader(damaged))
			if err != nil {
				refused++
			}
			if same && !bytes.Contains(damaged, []byte("dir/b\x00")) {
				t.Fatalf("version %s: a changed path went unnoticed in %q", version, damaged)
			}
		}
		if refused == 0 || refused == 5000 {
			t.Errorf("version %s: refused %d of 5000", version, refused)
		}
	}
}
