package hostview

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const (
	harmlessNpmKeys = `registry cache prefix store-dir nodedir fund audit update-notifier yes save-exact save-prefix ignore-scripts
		legacy-peer-deps engine-strict package-lock omit-lockfile-registry-resolved min-release-age`
	harmlessPipKeys = "index-url extra-index-url trusted-host no-index cache-dir timeout retries require-virtualenv disable-pip-version-check"
)

func (c *caller) lines(path string) []string {
	return strings.Split(strings.TrimPrefix(c.read(path), "\ufeff"), "\n")
}

func (c *caller) goEnvFile() string {
	return cmp.Or(c.pathIn("GOENV"), c.hostPath("$XDG_CONFIG_HOME/go/env"))
}

// adoptGoSettings treats what `go env -w` stored as variables, which outrank it.
func (c *caller) adoptGoSettings() {
	if c.env["GOENV"] == "off" {
		return
	}
	stored := map[string]string{}
	for _, line := range c.lines(c.goEnvFile()) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		isGo := strings.HasPrefix(name, "GO") || strings.HasPrefix(name, "CGO_")
		if isGo && useOf(name) >= passed && c.env[name] == "" && !strings.Contains(value, "\x00") {
			stored[name] = value
		}
	}
	maps.Copy(c.env, stored)
}

func isScopedRegistry(key string) bool {
	return strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry")
}

// npmrcs lists npm's settings files, the weakest first.
func (c *caller) npmrcs() []string {
	files := strings.Fields(systemNpmrcs)
	if node := c.findProgram("node", c.searchPath(), nil); node.exists() {
		files = append(files, filepath.Join(node.path, "../../etc/npmrc"))
	}
	if prefix := c.pathIn("npm_config_prefix"); prefix != "" {
		files = append(files, prefix+"/etc/npmrc")
	}
	if global := c.pathIn("npm_config_globalconfig"); global != "" {
		files = []string{global}
	}
	return append(files, cmp.Or(c.pathIn("npm_config_userconfig"), c.home+"/.npmrc"))
}

// npmSettings returns the harmless ones. They reach a sandbox as its ~/.npmrc
// and not as variables, which would outrank a project's own settings.
func (c *caller) npmSettings() map[string]string {
	settings := map[string]string{}
	for _, file := range c.npmrcs() {
		for _, line := range c.lines(file) {
			if comment := strings.IndexAny(line, ";#"); comment >= 0 {
				line = line[:comment]
			}
			key, value, _ := strings.Cut(line, "=")
			key = strings.TrimSpace(key)
			value, ok := stripCredentials(c.expandHome(strings.Trim(value, " \t\r\"'")))
			// Any other ${NAME} names a variable that the sandbox lacks.
			if ok && value != "" && !strings.Contains(value, "${") && (listed(harmlessNpmKeys, key) || isScopedRegistry(key)) {
				settings[key] = value
			}
		}
	}
	return settings
}

// pipSettings returns the harmless ones of all pip's files, by section.
func (c *caller) pipSettings() map[string]map[string]string {
	files := c.hostPaths("/etc/xdg/pip/pip.conf /etc/pip.conf ~/.pip/pip.conf $XDG_CONFIG_HOME/pip/pip.conf")
	files = append(files, c.variablePaths("PIP_CONFIG_FILE")...)
	sections := map[string]map[string]string{}
	for _, file := range files {
		section, key, keyIndent := map[string]string{}, "", 0
		for _, line := range c.lines(file) {
			text := strings.TrimSpace(line)
			indent := strings.Index(line, text)
			switch separator := strings.IndexAny(text, "=:"); {
			case text == "" || text[0] == '#' || text[0] == ';':
			case key != "" && indent > keyIndent:
				section[key] += " " + text
			case text[0] == '[':
				name, _, _ := strings.Cut(text[1:], "]")
				if sections[name] == nil {
					sections[name] = map[string]string{}
				}
				section, key = sections[name], ""
			case separator > 0:
				key, keyIndent = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text[:separator])), "_", "-"), indent
				section[key] = text[separator+1:]
			}
		}
	}
	for _, section := range sections {
		for key, value := range section {
			value, ok := stripCredentials(strings.TrimSpace(value))
			if section[key] = c.expandHome(value); !ok || !listed(harmlessPipKeys, key) {
				delete(section, key)
			}
		}
	}
	return sections
}

func formatSettings(settings map[string]string) string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		text.WriteString(key + "=" + settings[key] + "\n")
	}
	return text.String()
}

func formatSections(sections map[string]map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		if len(sections[name]) > 0 {
			text.WriteString("[" + name + "]\n" + formatSettings(sections[name]))
		}
	}
	return text.String()
}
