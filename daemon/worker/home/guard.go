package home

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/daemon/worker/tree"
)

const (
	maxFileSize = 1 << 30
	maxLinks    = 40 // in one path, as in the kernel
)

// guard knows what no apply may write.
type guard struct {
	*layer
	offLimits func(path string) string
	seeds     func() []hostview.Seed
	realHome  *os.File
	real, own *tree.Node
}

func (l *layer) newGuard(view hostview.Request) (g *guard, err error) {
	g = &guard{layer: l, offLimits: hostview.OffLimits(view)}
	g.seeds = sync.OnceValue(func() []hostview.Seed { return hostview.SurveyHome(view).Seeds })
	if home := view.RealHome(); home != l.Home {
		return nil, api.Errorf(api.KindRequest, "the task's home stands for %s, but your HOME is %s", l.Home, home).
			WithFix("set HOME as it was for the task's last command")
	}
	if g.own, err = l.top(); err != nil {
		return nil, err
	}
	if g.realHome, err = openRealHome(l.Home); err != nil {
		return nil, err
	}
	if g.real, err = tree.Stack(tree.FolderRoot(g.realHome)); err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func openRealHome(home string) (*os.File, error) {
	dir, err := os.Open(home + "/.")
	if err != nil {
		return nil, api.Errorf(api.KindEnvironment, "cannot reach your home: %v", err).WithFix("put it back at that path and try again")
	}
	return dir, nil
}

func (g *guard) close() { _ = g.realHome.Close() }

// target is where in the real home a change goes. That is elsewhere if the
// user's seeded file is a link, as into a directory of dotfiles.
func (g *guard) target(c change) (string, bool) {
	if !c.was.seeded() {
		return c.path, true
	}
	return strings.CutPrefix(c.was.Source, g.Home+"/")
}

// holds says why a change can never be applied, or nothing.
func (g *guard) holds(c change) string {
	target, inHome := g.target(c)
	if !inHome {
		return "yours is a link to a file outside your home"
	}
	if place := g.offLimits(g.Home + "/" + target); place != "" {
		return "it lies in " + place
	}
	if repository, _, found := strings.Cut("/"+target+"/", "/.git/"); found && !c.was.Given.exists() {
		if node, _ := g.real.Find(strings.TrimPrefix(repository+"/.git", "/")); node != nil {
			return "it lies in a git directory of yours"
		}
	}
	switch {
	case c.node.IsDir() && tooDeep(c.path):
		return "it nests too deeply"
	case c.node.IsDir() && c.was.Given.exists():
		return "a directory has taken the file's place"
	case c.node.IsFile() && c.node.Stat.Size > maxFileSize:
		return fmt.Sprintf("it is larger than %d GiB", maxFileSize>>30)
	case c.node.IsSymlink():
		return g.holdsLink(c)
	}
	return ""
}

// holdsLink follows a link as the real home would, with and without the task's other links.
func (g *guard) holdsLink(c change) string {
	text, err := c.node.Readlink()
	if err != nil {
		return "the link cannot be read"
	}
	for _, trees := range [][]*tree.Node{{g.real}, {g.own, g.real}} {
		end, ok := g.follow(path.Dir(g.Home+"/"+c.path), text, trees)
		if !ok || !tree.Within(end, g.Home) {
			return "the link leads out of your home"
		}
		if place := g.offLimits(end); place != "" {
			return "the link leads to " + place
		}
	}
	// The next wake would hand the task whatever the link leads to.
	for _, seed := range g.seeds() {
		if tree.Within(seed.Name, c.path) || tree.Within(seed.Source, g.Home+"/"+c.path) {
			return "a link cannot take the place of settings that tasks start with"
		}
	}
	return ""
}

// follow resolves a link's text from a directory. It fails on a way that leaves
// the home, and on a ".." after a name, which a later link could send anywhere.
func (g *guard) follow(at, text string, trees []*tree.Node) (string, bool) {
	var rest []string
	for range maxLinks {
		if path.IsAbs(text) {
			at = "/"
		}
		names := slices.DeleteFunc(strings.Split(text, "/"), func(name string) bool { return name == "" || name == "." })
		for ; len(names) > 0 && names[0] == ".."; names = names[1:] {
			at = path.Dir(at)
		}
		if slices.Contains(names, "..") {
			return "", false
		}
		for rest, text = append(names, rest...), ""; text == "" && len(rest) > 0; rest = rest[1:] {
			next := path.Join(at, rest[0])
			if text = g.linkAt(next, trees); text == "" {
				at = next
			}
		}
		if text == "" {
			return at, true
		}
	}
	return "", false
}

func (g *guard) linkAt(at string, trees []*tree.Node) (text string) {
	if name, inHome := strings.CutPrefix(at, g.Home+"/"); inHome {
		for _, top := range trees {
			if node, _ := top.Find(name); node.IsSymlink() && text == "" {
				text, _ = node.Readlink()
			}
		}
	}
	return text
}
