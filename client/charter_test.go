package client

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/runeward/runeward/client/api"
)

func charterFixture(t *testing.T, files ...string) (CharterPath, string) {
	t.Helper()
	root := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", root+"/config")
	for _, file := range files {
		path := filepath.Join(root, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(file), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return DefaultCharterPath(root), root
}

func TestCharterLookupOrder(t *testing.T) {
	path, _ := charterFixture(t, ".runeward/a.json", "config/runeward/a.toml",
		"config/runeward/b.json", "config/runeward/b.yaml", ".runeward/notes.txt", ".runeward/a.json.sig",
		"config/runeward/agents.toml", "config/runeward/credentials.json", "config/runeward/budget/prices.toml")
	for name, want := range map[string]string{"a": ".runeward/a.json", "b": "config/runeward/b.yaml"} {
		found, err := path.Find(name)
		if err != nil || string(found.Content) != want || found.InProject != (name == "a") {
			t.Errorf("%s: got %+v, %v", name, found, err)
		}
	}
	if names := path.Names(); !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("names: %q", names)
	}
	if _, err := path.Find("c"); !api.IsKind(err, api.KindNotFound) || api.AsError(err).Fix != "known Charters: a, b" {
		t.Errorf("unknown name: %+v", err)
	}
	for _, name := range []string{"", ".", "..", "../.runeward/a", `a\b`} {
		if _, err := path.Find(name); !api.IsKind(err, api.KindRequest) {
			t.Errorf("name %q: got %v", name, err)
		}
	}
}

func TestUnusableCharterDoesNotGiveWay(t *testing.T) {
	for want, spoil := range map[string]func(string) error{
		"larger than 1 MiB":  func(path string) error { return os.WriteFile(path, make([]byte, MaxCharterSize+1), 0o644) },
		"not a regular file": func(path string) error { return syscall.Mkfifo(path, 0o644) },
		"not in lower case":  func(path string) error { return os.WriteFile(strings.TrimSuffix(path, "toml")+"TOML", nil, 0o644) },
		"no such file":       func(path string) error { return os.Symlink("nowhere", path) },
	} {
		path, root := charterFixture(t, ".runeward/other.toml", "config/runeward/a.toml")
		if err := spoil(root + "/.runeward/a.toml"); err != nil {
			t.Fatal(err)
		}
		if _, err := path.Find("a"); !api.IsKind(err, api.KindRequest) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
