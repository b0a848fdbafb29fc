package citadel

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/policy"
)

// programsOf lists, for each capability, the programs of which any one gives it.
func programsOf() map[string][]string {
	return map[string][]string{
		api.CapabilityPython:  {"python3"},
		api.CapabilityNode:    {"node"},
		api.CapabilityBrowser: {"runeward-browser", "chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "headless-shell"},
	}
}

// impliedBy returns the capabilities that an image's name vouches for.
func impliedBy(image string) (implied []string) {
	for part, capabilities := range map[string][]string{
		"python": {api.CapabilityPython}, "node": {api.CapabilityNode}, "alpine-chrome": {api.CapabilityBrowser},
		"runeward-agent": {api.CapabilityPython, api.CapabilityNode}, "runeward-sandbox": slices.Collect(maps.Keys(programsOf())),
	} {
		if strings.Contains(image, part) {
			implied = append(implied, capabilities...)
		}
	}
	return implied
}

func (m *mason) addCapabilities(layer policy.Layer) error {
	c := layer.Charter
	for _, name := range c.Capabilities {
		if programsOf()[name] == nil {
			return c.Blame("capabilities", "has the unknown %.80q", name).WithFix("choose from python, node and browser")
		}
	}
	if len(c.Capabilities) > 0 {
		m.declaring = append(m.declaring, c)
	}
	return nil
}

// probe looks for each capability on a command's PATH. It runs nothing.
func (e *execution) probe(r *room) (present []string) {
	search := "/usr/local/bin:/usr/bin:/bin"
	for _, variable := range e.terms.provisions.environment(e.layout.plan.Env, nil) {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	for capability, programs := range programsOf() {
		var paths []string
		for _, dir := range filepath.SplitList(search) {
			for _, program := range programs {
				paths = append(paths, filepath.Join(dir, program))
			}
		}
		if len(r.sandbox.Has(paths)) > 0 {
			present = append(present, capability)
		}
	}
	return present
}

func (e *execution) requireCapabilities(r *room) error {
	if len(e.layout.walls.declaring) == 0 {
		return nil
	}
	present := e.probe(r)
	for _, c := range e.layout.walls.declaring {
		for _, name := range c.Capabilities {
			if !slices.Contains(present, name) {
				absent := c.Blame("capabilities", "declares %s, but the sandbox has no %s on its PATH", name, strings.Join(programsOf()[name], " or "))
				absent.Kind = api.KindEnvironment
				return absent.WithFix("install it, name an image that has it, or drop it from the list")
			}
		}
	}
	return nil
}

// Capabilities returns those that a task's Charters declare. With none declared,
// it returns those that its image's name implies and that one probe has found.
func (s *Service) Capabilities(caller Caller, request api.SandboxRequest) ([]string, error) {
	e, err := s.inspection(caller, request)
	if err != nil {
		return nil, err
	}
	return e.capabilities()
}

func (e *execution) capabilities() ([]string, error) {
	if c := e.citadel; len(e.layout.walls.declaring) == 0 && c.probed.Load() == nil {
		if err := e.wake(func(r *room) error { c.probed.Store(new(e.probe(r))); return nil }); err != nil {
			return nil, err
		}
	}
	return e.knownCapabilities(), nil
}

// knownCapabilities makes no probe.
func (e *execution) knownCapabilities() (all []string) {
	for _, c := range e.layout.walls.declaring {
		all = append(all, c.Capabilities...)
	}
	if len(all) == 0 {
		if probed := e.citadel.probed.Load(); probed != nil {
			all = slices.Clone(*probed)
		}
		for _, layer := range e.terms.policy.Layers() {
			all = append(all, impliedBy(layer.Charter.Host.OwnImage())...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
