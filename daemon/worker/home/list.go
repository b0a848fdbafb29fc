package home

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// listedInNewDir is how many changes a new directory may have in a short list before it becomes one.
const listedInNewDir = 20

func (l *layer) list(request Request) (api.HomeChanges, error) {
	foldAbove := neverFold
	if request.Limit > 0 {
		foldAbove = listedInNewDir
	}
	changes, err := l.scan(request, foldAbove)
	result := api.HomeChanges{Count: len(changes), Effects: []api.HomeEffect{}}
	if err != nil || len(changes) == 0 {
		return result, err
	}
	if room := request.Limit; room > 0 {
		changes = slices.DeleteFunc(changes, func(c change) bool {
			room--
			return room < 0 && !isStartup(c.path)
		})
	}
	var g *guard
	if request.View != nil {
		if g, err = l.newGuard(*request.View); err != nil {
			return result, err
		}
		defer g.close()
	}
	for _, c := range changes {
		result.Effects = append(result.Effects, c.held(g))
	}
	return result, nil
}

func (c change) effect() api.HomeEffect {
	effect, given := api.Effect{Path: c.path}, c.was.Given
	switch {
	case c.deletes():
		effect.Change, effect.Kind = api.Deleted, kindOf(given.Mode)
	case !given.exists() && c.was.RealSum == "":
		effect.Change, effect.Kind = api.Created, kindOf(c.node.Stat.Mode)
	default:
		mode := c.node.Stat.Mode
		effect.Change, effect.Kind = api.Modified, kindOf(mode)
		if was := kindOf(given.Mode); was != effect.Kind {
			effect.Was = was
		} else if mode != given.Mode && !c.was.seeded() {
			effect.OldMode, effect.Mode = fmt.Sprintf("%o", given.Mode&tree.Permissions), fmt.Sprintf("%o", mode&tree.Permissions)
		}
	}
	return api.HomeEffect{Effect: effect, Startup: isStartup(c.path)}
}

// held is effect with the reason, if a guard is given and has one.
func (c change) held(g *guard) api.HomeEffect {
	effect := c.effect()
	if g != nil {
		effect.Held = g.holds(c)
	}
	return effect
}

func (c change) deletes() bool { return c.node == nil || c.node.IsSpecial() }

func kindOf(mode uint32) api.EntryKind {
	switch mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return api.Dir
	case unix.S_IFLNK:
		return api.Symlink
	}
	return api.File
}
