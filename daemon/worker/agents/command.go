package agents

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runeward/runeward/daemon/worker/tree"
)

const (
	// suppliedVariable names a directory whose node_modules has the pinned packages already.
	suppliedVariable = "RUNEWARD_ADAPTERS"
	nodeTimeout      = 20 * time.Second
)

// command is what starts the agent inside. It notes a package that is yet to be installed.
func (s *start) command() ([]string, error) {
	p := s.profile
	words := p.acp
	if s.Interactive && p.custom == nil {
		if own, found := s.ownProgram(); found {
			var err error
			if s.Renewable && p.login.findClient != nil {
				s.Packages, _, err = s.findPackage()
			}
			return []string{own}, err
		}
		words = p.interactive
	}
	if p.pin == "" {
		return slices.Clone(words), nil
	}
	node, err := s.findNode(p.nodeMajor)
	if err != nil {
		return nil, err
	}
	onHost, inside, err := s.findPackage()
	if err != nil {
		return nil, err
	}
	if s.Packages = onHost; p.custom != nil {
		return append([]string{inside + "/node_modules/.bin/" + programOf(onHost, p.pin)}, p.custom.arguments...), nil
	}
	return append([]string{node, inside + "/node_modules/.bin/" + words[0]}, words[1:]...), nil
}

// ownProgram passes over one that lies among the agent's credentials, where no sandbox sees it.
func (s *start) ownProgram() (string, bool) {
	program, found := s.View.FindProgram(s.profile.ownProgram)
	if !found || s.View.Image != nil {
		return "", false
	}
	target, _ := filepath.EvalSymlinks(program.Path)
	dir, err := filepath.EvalSymlinks(s.realDir)
	return program.Path, err != nil || !tree.Within(target, dir)
}

// fitNodes saves starting a Node that was new enough, by its path and file.
var fitNodes sync.Map

func (c *caller) findNode(least int) (string, error) {
	if c.View.Image != nil {
		return "node", nil // the image's own
	}
	fix := fmt.Sprintf("install Node.js %d or later, and put it first on your PATH", least)
	node, found := c.View.FindProgram("node")
	info, err := os.Stat(node.Path)
	if !found || err != nil {
		return "", obstacle("it needs Node.js, and there is none on your PATH outside the folder").WithFix("%s", fix)
	}
	identity := fmt.Sprint(node.Path, info.Size(), info.ModTime(), least)
	if _, known := fitNodes.Load(identity); known {
		return node.Path, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), nodeTimeout)
	defer cancel()
	output, _, _ := node.Run(ctx, "--version")
	var major int
	if _, err := fmt.Sscanf(string(output), "v%d.", &major); err != nil {
		return "", obstacle("%s does not tell its version", node.Path).WithFix("%s", fix)
	}
	if major < least {
		return "", obstacle("it needs Node.js %d or later, and %s is %d", least, node.Path, major).WithFix("%s", fix)
	}
	fitNodes.Store(identity, true)
	return node.Path, nil
}

// findPackage returns the directory that holds the package's node_modules, on the host and in a sandbox.
func (s *start) findPackage() (onHost, inside string, err error) {
	pin := s.profile.pin
	if supplied := s.env[suppliedVariable]; supplied != "" && (s.profile.custom == nil || holds(supplied, pin)) {
		dir, err := filepath.EvalSymlinks(supplied)
		switch {
		case err != nil || !filepath.IsAbs(dir) || !holds(dir, pin):
			return "", "", obstacle("%s is not the absolute path of a directory whose node_modules has %s", suppliedVariable, pin).
				WithFix("run `npm install --ignore-scripts %s` there, or unset it", pin)
		case s.View.Folder != "" && (tree.Within(dir, s.View.Folder) || tree.Within(s.View.Folder, dir)):
			return "", "", obstacle("%s overlaps the task's folder", suppliedVariable).WithFix("keep the packages elsewhere, or unset it")
		}
		s.Tools = []string{dir}
		return dir, dir, nil
	}
	onHost = filepath.Join(s.Installed, dirFor(pin))
	if !holds(onHost, pin) {
		if _, found := s.View.FindProgram("npm"); !found {
			return "", "", obstacle("npm must install %s first, and there is none on your PATH outside the folder", pin).WithFix("install npm")
		}
		s.missing = pin
	}
	return onHost, path.Join(ShownAt, dirFor(pin)), nil
}

func dirFor(pin string) string { return strings.ReplaceAll(pin, "/", "+") }

func splitPin(pin string) (name, version string) {
	at := strings.LastIndexByte(pin, '@')
	return pin[:at], pin[at+1:]
}

// manifestOf is nil for a package that dir lacks.
func manifestOf(dir, name string) document {
	manifest, _ := (&caller{}).readDocument(filepath.Join(dir, "node_modules", name, "package.json"))
	return manifest
}

func holds(dir, pin string) bool {
	name, version := splitPin(pin)
	return manifestOf(dir, name).text("version") == version
}

// programOf chooses as npx does: the package's only program, or else the one of its own name.
func programOf(dir, pin string) string {
	name, _ := splitPin(pin)
	if programs := manifestOf(dir, name).table("bin"); len(programs) == 1 {
		for only := range programs {
			name = only
		}
	}
	return path.Base(name)
}
