package hostview

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/internal/lexical"
)

// use says what becomes of one of the caller's variables.
type use uint8

const (
	unused    use = iota
	consulted     // tells where settings and secrets lie, but stays outside
	passed
	scrubbed // passed without the credentials in its URLs
	replaced // a placeholder is passed, if it is a known registry's token
)

const (
	consultedVariables = `HOME GOENV npm_config_userconfig npm_config_globalconfig PIP_CONFIG_FILE CONDARC MAMBARC APT_CONFIG
		UV_CONFIG_FILE NETRC GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME`
	passedVariables = `PATH USER LOGNAME SHELL LANG LANGUAGE TZ TERM COLORTERM NO_COLOR FORCE_COLOR EDITOR PAGER
		XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME RUSTUP_TOOLCHAIN PYENV_VERSION`
	scrubbedVariables = `GOPROXY GOSUMDB GONOSUMDB GONOPROXY GOPRIVATE GOINSECURE GOVCS GOFLAGS GOTOOLCHAIN GOEXPERIMENT CGO_ENABLED
		npm_config_registry COREPACK_NPM_REGISTRY YARN_NPM_REGISTRY_SERVER
		PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST UV_DEFAULT_INDEX UV_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL
		CONDA_CHANNELS CONDA_CHANNEL_ALIAS CONDA_DEFAULT_CHANNELS MAMBA_CHANNEL_ALIAS`
	fixedVariables = "HOME TMPDIR RUNEWARD_TASK"
)

var uses = sync.OnceValue(func() map[string]use {
	byName := map[string]use{}
	for use, table := range map[use]string{consulted: consultedVariables, passed: passedVariables, scrubbed: scrubbedVariables} {
		for name := range strings.FieldsSeq(table) {
			byName[name] = use
		}
	}
	for _, location := range locations {
		if location.variable != "" {
			byName[location.variable] = passed
		}
	}
	return byName
})

const npmPrefix = "npm_config_"

// canonicalName folds the names that npm reads in any letter case.
func canonicalName(name string) string {
	if len(name) > len(npmPrefix) && strings.EqualFold(name[:len(npmPrefix)], npmPrefix) {
		return strings.ToLower(name)
	}
	return name
}

func useOf(name string) use {
	if strings.HasPrefix(name, "LC_") {
		return passed
	}
	if key, ok := strings.CutPrefix(name, npmPrefix); ok && isScopedRegistry(key) {
		return scrubbed
	}
	if strings.HasPrefix(name, cargoPrefix) {
		switch name[strings.LastIndex(name, "_"):] {
		case "_INDEX":
			return scrubbed
		case "_TOKEN":
			return replaced
		}
	}
	return uses()[name]
}

// environment builds the sandbox's, once the mounts and covers are known.
func (v *view) environment(hidden []string) ([]string, error) {
	var env map[string]string
	if v.request.showsOwnTools() {
		env = v.hostEnvironment(hidden)
	} else {
		env = v.imageEnvironment()
	}
	// The copy is a mount, where git would stop looking for the repository around it.
	if v.enclosed {
		env["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"
	}
	if err := v.passNamed(env); err != nil {
		return nil, err
	}
	return formatEnv(env), nil
}

func (v *view) hostEnvironment(hidden []string) map[string]string {
	env := map[string]string{"HOME": v.home, "TMPDIR": "/tmp"}
	for name, value := range v.env {
		switch useOf(name) {
		case passed:
			if xdgDefault(name) == "" || lexical.Within(value, v.home) {
				env[name] = value
			}
		case scrubbed:
			if name == "GOPROXY" {
				value = withSchemes(value)
			}
			if stripped, ok := stripCredentials(value); ok {
				env[name] = stripped
			} else if !slices.Contains(v.request.Holes.PassEnv, name) {
				v.notice("%s is not passed on: it may hold a password", name)
			}
		}
	}
	v.addCargoVariables(env, hidden)
	for _, location := range locations {
		if !v.usable(location) {
			delete(env, location.variable)
		}
	}
	return env
}

func (c *caller) consulted() []string {
	env := maps.Clone(c.env)
	maps.DeleteFunc(env, func(name, _ string) bool { return useOf(name) != consulted && xdgDefault(name) == "" })
	return formatEnv(env)
}

func (v *view) passNamed(env map[string]string) error {
	for _, name := range v.request.Holes.PassEnv {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			// The rest may be a secret, so it is not echoed.
			name, _, _ = strings.Cut(name, "=")
			return api.Errorf(api.KindRequest, "--pass-env %q: give only the name of a variable", name).
				WithFix("set it first, as in `NAME=value runeward exec --pass-env NAME …`")
		}
		if listed(fixedVariables, name) {
			return api.Errorf(api.KindRequest, "--pass-env %s: the sandbox has its own", name).WithFix("leave that option out")
		}
		i := slices.IndexFunc(v.request.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		if i < 0 {
			v.notice("--pass-env %q: that variable is not set", name)
			continue
		}
		delete(env, canonicalName(name))
		env[name] = v.request.Env[i][len(name)+1:]
	}
	return nil
}

func formatEnv(env map[string]string) []string {
	entries := make([]string, 0, len(env))
	for name, value := range env {
		entries = append(entries, name+"="+value)
	}
	slices.Sort(entries)
	return entries
}
