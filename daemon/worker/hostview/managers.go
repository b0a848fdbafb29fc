package hostview

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// offlineEnv keeps tools and their shims off the network and out of caches.
	offlineEnv = "COREPACK_ENABLE_NETWORK=0 MISE_OFFLINE=1 NODE_DISABLE_COMPILE_CACHE=1 PYTHONDONTWRITEBYTECODE=1 LC_ALL=C"
	// irrelevantToTools differ between terminals, and would only split the cache.
	irrelevantToTools = "TERM COLORTERM NO_COLOR FORCE_COLOR EDITOR PAGER SHELL GOFLAGS"
)

// packageManager says how to learn one program's registries.
type packageManager struct {
	tool, program string
	questions     []string // the arguments of each run
	env           string
	// settings lists the files that decide the answer.
	settings  func(c *caller, realProgram string) []string
	addresses func(c *caller, output []byte) []string
}

func packageManagers() []packageManager {
	conda := func(program, aliasQuestion string) packageManager {
		return packageManager{
			tool: "conda", program: program, env: "CONDA_NO_PLUGINS=true", settings: condaSettings, addresses: condaAddresses,
			// The alias serves channels that are named only on a command line.
			questions: []string{"info --json", aliasQuestion},
		}
	}
	const mambaAlias = "config list --json --all channel_alias"
	return []packageManager{
		{
			tool: "go", program: "go", questions: []string{"env -json GOPROXY GOSUMDB"},
			// With nowhere to keep its counters, go neither counts nor uploads.
			env:      "GOTOOLCHAIN=local GOWORK=off TEST_TELEMETRY_DIR=/dev/null",
			settings: goSettings, addresses: goAddresses,
		},
		{
			tool: "npm", program: "npm", questions: []string{"config list --json --cache=/dev/null --logs-max=0 --no-update-notifier"},
			settings: npmSettingsFiles, addresses: npmAddresses,
		},
		{
			tool: "apt", program: "apt-get",
			questions: []string{"indextargets --no-release-info --format $(REPO_URI) -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache="},
			settings:  aptSettings, addresses: aptAddresses,
		},
		conda("conda", "config --json --show channel_alias"),
		conda("mamba", mambaAlias),
		conda("micromamba", mambaAlias),
	}
}

func goSettings(c *caller, program string) []string {
	return []string{c.goEnvFile(), filepath.Join(cmp.Or(c.pathIn("GOROOT"), program+"/../.."), "go.env")}
}

func goAddresses(_ *caller, output []byte) []string {
	var env struct{ GOPROXY, GOSUMDB string }
	if json.Unmarshal(output, &env) != nil {
		return nil
	}
	addresses := strings.FieldsFunc(env.GOPROXY, func(r rune) bool { return r == ',' || r == '|' })
	// GOSUMDB is a name, then perhaps "+key", then perhaps a URL.
	if fields := strings.Fields(env.GOSUMDB); len(fields) > 1 {
		addresses = append(addresses, fields[1])
	} else if len(fields) == 1 {
		name, _, _ := strings.Cut(fields[0], "+")
		addresses = append(addresses, name)
	}
	for i, address := range addresses {
		// Single words such as "direct" and "off" are not hosts.
		if strings.ContainsAny(address, ".:/") && !strings.Contains(address, ":/") {
			addresses[i] = "https://" + strings.TrimSpace(address)
		}
	}
	return addresses
}

func npmSettingsFiles(c *caller, program string) []string {
	return append(c.npmrcs(), filepath.Join(program, "../../npmrc"))
}

func npmAddresses(c *caller, output []byte) (addresses []string) {
	// npm leaves out each URL that holds a password, so its answer amends our own reading.
	settings := map[string]any{}
	for key, value := range c.npmSettings() {
		settings[key] = value
	}
	for name, value := range c.env {
		if key, ok := strings.CutPrefix(name, npmPrefix); ok {
			settings[key] = value
		}
	}
	if json.Unmarshal(output, &settings) != nil {
		return nil
	}
	for key, value := range settings {
		if address, ok := value.(string); ok && (key == "registry" || isScopedRegistry(key)) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func aptSettings(c *caller, _ string) []string {
	return append(c.hostPaths("/etc/apt/sources.list /etc/apt/sources.list.d/* /etc/apt/apt.conf /etc/apt/apt.conf.d"), c.variablePaths("APT_CONFIG")...)
}

func aptAddresses(c *caller, output []byte) (addresses []string) {
	sources := strings.Fields(string(output))
	slices.Sort(sources)
	for _, source := range slices.Compact(sources) {
		list, isList := strings.CutPrefix(source, "mirror+file:")
		if !isList {
			addresses = append(addresses, source)
			continue
		}
		for _, line := range c.lines(filepath.Clean(list)) {
			address, _, _ := strings.Cut(line, "\t")
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func condaSettings(c *caller, program string) []string {
	roots := slices.Concat(c.variablePaths("CONDA_PREFIX", "MAMBA_ROOT_PREFIX"), []string{filepath.Join(program, "../..")},
		c.hostPaths("/etc/conda /var/lib/conda ~/.conda $XDG_CONFIG_HOME/conda $XDG_CONFIG_HOME/mamba ~/micromamba $XDG_DATA_HOME/mamba"))
	files := append(c.hostPaths("~/.condarc ~/.mambarc"), c.variablePaths("CONDARC", "MAMBARC")...)
	for _, root := range roots {
		for name := range strings.FieldsSeq(".condarc condarc .mambarc condarc.d/*") {
			files = append(files, c.expand(root+"/"+name)...)
		}
	}
	return files
}

func condaAddresses(_ *caller, output []byte) []string {
	var info struct {
		Channels []string `json:"channels"`
		// Alias is a URL to mamba, and its parts to conda.
		Alias any `json:"channel_alias"`
	}
	if json.Unmarshal(output, &info) != nil {
		return nil
	}
	switch alias := info.Alias.(type) {
	case string:
		return append(info.Channels, alias)
	case map[string]any:
		scheme, _ := alias["scheme"].(string)
		location, _ := alias["location"].(string)
		return append(info.Channels, scheme+"://"+location)
	}
	return info.Channels
}
