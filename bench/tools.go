package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/runeward/runeward/integration/toolbox"
)

const (
	codexVersion = "0.177.4"
	srtVersion   = "0.0.84"

	// builtModule is the subject of the build benchmarks. It has no dependencies.
	builtModule = "github.com/pelletier/go-toml/v2"
)

// debianPackages gives the package of each program needed. srt runs socat and rg.
var debianPackages = [][2]string{
	{"bwrap", "bubblewrap"}, {"runc", "runc"}, {"tinyproxy", "tinyproxy"},
	{"socat", "socat"}, {"rg", "ripgrep"}, {"git", "git"}, {"mitmdump", "mitmproxy"},
}

// tools holds the absolute paths of what the benchmarks run and read.
type tools struct {
	bin      string // our release programs
	cache    string // for what takes long to make
	goroot   string
	module   string // builtModule's source
	node     string // the prefix of bin/node
	debian   string // a root file system, as a tar file
	npmPeers string // holds node_modules, and npm's cache
}

// findTools installs what is missing into .cache. Only that needs a network.
func findTools() (t tools, err error) {
	var missing []string
	for _, p := range debianPackages {
		if _, err := exec.LookPath(p[0]); err != nil {
			missing = append(missing, p[1])
		}
	}
	if len(missing) > 0 {
		return t, fmt.Errorf("programs are missing; run `apt-get install %s`", strings.Join(missing, " "))
	}

	box, err := toolbox.Open()
	if err != nil {
		return t, err
	}
	t.bin, t.node = filepath.Join(box.Repository, "bin"), box.Node
	t.cache = filepath.Join(box.Repository, ".cache", "bench")
	if _, err := os.Stat(filepath.Join(t.bin, "runewardd")); err != nil {
		return t, fmt.Errorf("%w; run `make build`", err)
	}
	if t.goroot, err = toolbox.Ask("go", "env", "GOROOT"); err != nil {
		return t, err
	}
	if _, err = toolbox.Ask("go", "mod", "download", builtModule); err != nil {
		return t, err
	}
	if t.module, err = toolbox.Ask("go", "list", "-m", "-f", "{{.Dir}}", builtModule); err != nil {
		return t, err
	}

	if t.debian, err = box.Debian(); err != nil {
		return t, err
	}
	if _, err = box.Agents(); err != nil {
		return t, err
	}
	t.npmPeers, err = box.Packages("peers", "@openai/codex@"+codexVersion, "@anthropic-ai/sandbox-runtime@"+srtVersion)
	return t, err
}
