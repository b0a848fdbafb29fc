package hostview

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runeward/runeward/internal/lexical"
)

// wholeSettings are copied as they are, unless they hold or demand a credential.
// Cargo's need no copy: they lie in its cache.
const wholeSettings = `~/.condarc ~/.mambarc $XDG_CONFIG_HOME/conda/.condarc $XDG_CONFIG_HOME/uv/uv.toml ~/.yarnrc.yml
	~/.tool-versions`

// shellFiles are those to which installers append.
const shellFiles = `~/.profile ~/.bashrc ~/.bash_aliases ~/.bash_profile ~/.bash_login ~/.bash_logout
	~/.zshenv ~/.zprofile ~/.zshrc ~/.zlogin ~/.zlogout ~/.kshrc ~/.cshrc ~/.tcshrc $XDG_CONFIG_HOME/fish/config.fish`

// cacheVariables may move a cache to any place in the home.
const cacheVariables = `XDG_CACHE_HOME XDG_STATE_HOME GOCACHE GOMODCACHE npm_config_cache pnpm_config_store_dir YARN_CACHE_FOLDER
	PIP_CACHE_DIR UV_CACHE_DIR DENO_DIR COREPACK_HOME CONDA_PKGS_DIRS NUGET_PACKAGES GOPATH/pkg CARGO_HOME/registry CARGO_HOME/git
	GRADLE_USER_HOME/caches XDG_CONFIG_HOME/go/telemetry CLAUDE_CONFIG_DIR CODEX_HOME`

// Form says how a task's version of a file is made from the real one.
type Form uint8

// Forms of a seed.
const (
	Settings  Form = iota // the whole, the harmless part, or nothing
	GitConfig             // the harmless settings of all the user's files
	Startup               // to be masked
)

// Seed is a file that a task's home starts with, if there is anything to give.
type Seed struct {
	Name string // relative to the home
	Form Form
	Text string // free of secrets; empty for Startup

	// Source is where that name leads in the real home. If a file Exists
	// there and may be read, Real is its content, secrets and all.
	Source string
	Exists bool
	Real   string
}

// Home is what a task's home is made from.
type Home struct {
	Path   string // free of symlinks
	Seeds  []Seed
	Caches []string // those that the caller's variables place, relative to the home
}

// SpeltHome is the caller's home as its environment has it.
func (r Request) SpeltHome() string { return newCaller(r).home }

// RealHome is the same, free of symlinks.
func (r Request) RealHome() string {
	c := newCaller(r)
	return c.locate(c.home).path
}

// SurveyHome reads the settings that tools and shells need.
func SurveyHome(request Request) Home {
	v := newView(request)
	home := Home{Path: v.locate(v.home).path}
	if request.Bare || request.Image != nil && request.Folder == "" {
		return home
	}
	add := func(entry string, form Form, text string) {
		seed := Seed{Name: strings.TrimLeft(strings.TrimPrefix(v.sandboxPath(entry), v.home), "/"), Form: form, Text: text}
		at := filepath.Join(home.Path, seed.Name)
		found := v.locate(at)
		// A link could lead to a key.
		if seed.Source = found.path; found.isFile() && (found.path == at || !v.isConfidential(found.path)) {
			content, err := readSettings(found.path)
			seed.Real, seed.Exists = string(content), err == nil
		}
		home.Seeds = append(home.Seeds, seed)
	}
	gitConfig, gitIgnore := v.userGitFiles()
	add("~/.gitconfig", GitConfig, gitConfig)
	add("$XDG_CONFIG_HOME/git/ignore", Settings, gitIgnore)
	if request.Image != nil {
		return home // the rest would lead its tools to those of this machine
	}
	add("~/.npmrc", Settings, formatSettings(v.npmSettings(v.allNpmrcs())))
	add("$XDG_CONFIG_HOME/pip/pip.conf", Settings, formatSections(v.pipSettings()))
	for entry := range strings.FieldsSeq(wholeSettings) {
		source := v.hostPath(entry)
		if entry == "~/.condarc" {
			source = cmp.Or(v.pathIn("CONDARC"), source)
		} else if filepath.Base(entry) == "uv.toml" {
			source = v.uvFile()
		}
		add(entry, Settings, harmless(cleanSettings(entry, v.readUnlessSecret(source))))
	}
	for entry := range strings.FieldsSeq(shellFiles) {
		add(entry, Startup, "")
	}
	for _, path := range v.movedPaths(cacheVariables) {
		if name, ok := strings.CutPrefix(path, v.home+"/"); ok {
			home.Caches = append(home.Caches, name)
		}
	}
	return home
}

// readHarmless is for text that is copied unparsed.
func (v *view) readHarmless(path string) string { return harmless(v.readUnlessSecret(path)) }

// readUnlessSecret is wary of a link or a setting, which a task may have
// written and which could lead to any secret.
func (v *view) readUnlessSecret(path string) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	found := v.locate(path)
	if !found.isFile() || v.isConfidential(found.path) || slices.Contains(v.realPaths(v.everyPath(shellFiles)), found.path) {
		return ""
	}
	return v.read(found.path)
}

// harmless returns all of text, or nothing.
func harmless(text string) string {
	if holdsCredentials(text) || strings.Contains(text, "PRIVATE KEY") {
		return ""
	}
	return text
}

func (v *view) isConfidential(path string) bool {
	return withinAny(path, v.secrets) || withinAny(path, v.private) || isKernelPath(path)
}

// OffLimits returns a function that names the kind of place that a real path
// lies in, if nothing from a task's home may be written there.
func OffLimits(request Request) func(path string) string {
	v := newView(request)
	return func(path string) string {
		switch {
		case lexical.Within(path, v.folder):
			return "the task's folder"
		case withinAny(path, v.projects):
			return "another task's folder"
		case withinAny(path, v.private):
			return "Runeward's state"
		case withinAny(path, v.secrets):
			return "a place for credentials"
		}
		return ""
	}
}
