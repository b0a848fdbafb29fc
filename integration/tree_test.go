package integration

import (
	"encoding/gob"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

// fileTree is a whole directory by relative path. It shares no code with the
// product, so that it can judge it.
type fileTree map[string]treeEntry

type treeEntry struct {
	Kind    api.EntryKind
	Mode    uint32 // the permission and set-id bits
	Content string // a file's bytes or a link's target
}

func init() {
	programs["dump-tree"] = func([]string) error {
		tree, err := readTree(".")
		if err != nil {
			return err
		}
		return gob.NewEncoder(os.Stdout).Encode(tree)
	}
}

func readTree(top string) (fileTree, error) {
	tree := fileTree{}
	return tree, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name, err := filepath.Rel(top, path)
		if err != nil {
			return err
		}
		entry := treeEntry{Kind: api.Special, Mode: info.Sys().(*syscall.Stat_t).Mode & 0o7777}
		switch info.Mode().Type() {
		case fs.ModeDir:
			entry.Kind = api.Dir
		case fs.ModeSymlink:
			entry.Kind = api.Symlink
			entry.Content, err = os.Readlink(path)
		case 0:
			var content []byte
			content, err = os.ReadFile(path)
			entry.Kind, entry.Content = api.File, string(content)
		}
		tree[name] = entry
		return err
	})
}

// folderTree reads the session's real directory.
func folderTree(t *testing.T, s *harness.Session) fileTree {
	t.Helper()
	tree, err := readTree(s.Dir)
	harness.Check(t, err)
	return tree
}

// copyTree reads the copy as a command sees it.
func copyTree(t *testing.T, s *harness.Session, task ...string) (tree fileTree) {
	t.Helper()
	dump := s.Must(slices.Concat([]string{"exec"}, task, []string{"--", "dump-tree"})...)
	harness.Check(t, gob.NewDecoder(strings.NewReader(dump.Stdout)).Decode(&tree))
	return tree
}

// effectsUntil compares two trees in full.
func (before fileTree) effectsUntil(after fileTree) (effects []api.Effect) {
	both := maps.Clone(before)
	maps.Copy(both, after)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		old, now := before[path], after[path]
		effect := api.Effect{Path: path, Change: api.Modified, Kind: now.Kind}
		switch {
		case old == now:
			continue
		case old.Kind == "":
			effect.Change = api.Created
		case now.Kind == "":
			effect.Change, effect.Kind = api.Deleted, old.Kind
		case old.Kind != now.Kind:
			effect.Was = old.Kind
		case old.Mode != now.Mode:
			effect.OldMode, effect.Mode = fmt.Sprintf("%04o", old.Mode), fmt.Sprintf("%04o", now.Mode)
		}
		effects = append(effects, effect)
	}
	return effects
}

// unfoldMoves writes each move as the deletions and creations that it stands for, once it has proved true.
func (before fileTree) unfoldMoves(t *testing.T, after fileTree, effects []api.Effect) (plain []api.Effect) {
	t.Helper()
	for _, effect := range effects {
		if effect.Change != api.Moved {
			plain = append(plain, effect)
			continue
		}
		moved := before.beneath(effect.From)
		wantEqual(t, "what moved to "+effect.Path, after.beneath(effect.Path), moved)
		wantEqual(t, "the kind of "+effect.Path, effect.Kind, moved[""].Kind)
		for rest, entry := range moved {
			plain = append(plain,
				api.Effect{Path: effect.From + rest, Change: api.Deleted, Kind: entry.Kind},
				api.Effect{Path: effect.Path + rest, Change: api.Created, Kind: entry.Kind})
		}
	}
	slices.SortFunc(plain, func(a, b api.Effect) int { return strings.Compare(a.Path, b.Path) })
	return plain
}

// beneath returns an entry and all in it, by what follows top in their paths.
func (before fileTree) beneath(top string) fileTree {
	part := fileTree{}
	for path, entry := range before {
		if path == top || strings.HasPrefix(path, top+"/") {
			part[path[len(top):]] = entry
		}
	}
	return part
}

// wantEqual ends the test unless the values are equal. A nil list equals an empty one.
func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// storedAnywhere reports whether a file beneath dir holds exactly that content.
func storedAnywhere(dir, content string) (found bool) {
	// The daemon may be deleting a layer meanwhile.
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() && info.Size() == int64(len(content)) {
			stored, _ := os.ReadFile(path)
			found = found || string(stored) == content
		}
		return nil
	})
	return found
}
