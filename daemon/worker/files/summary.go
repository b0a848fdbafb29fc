package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/git"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// summarize shortens each list to limit, unless that is 0.
func summarize(changes []change, limit int) api.Changes {
	summary := api.Changes{Effects: []api.Effect{}}
	var repository api.Repository
	for _, c := range changes {
		switch {
		case c.ignored:
			summary.Ignored = append(summary.Ignored, effectOf(c.Pair))
		case c.part == git.Outside:
			summary.Effects = append(summary.Effects, effectOf(c.Pair))
		case c.part == git.Held:
			repository.Held = append(repository.Held, c.Path)
		case !c.Old.IsFile() && !c.New.IsFile():
		case c.part == git.Object:
			repository.Objects++
		case c.part == git.Ref:
			repository.Refs = append(repository.Refs, c.Path)
		case c.part == git.Index:
			repository.Index = true
		}
	}
	for _, effect := range summary.Effects {
		switch effect.Change {
		case api.Created:
			summary.Created++
		case api.Deleted:
			summary.Deleted++
		case api.Modified:
			summary.Modified++
		}
	}
	summary.IgnoredCount = len(summary.Ignored)
	summary.Effects, summary.Ignored = shortenEffects(summary.Effects, limit), shortenEffects(summary.Ignored, limit)
	if repository.Objects > 0 || repository.Index || len(repository.Refs)+len(repository.Held) > 0 {
		repository.Refs, repository.Held = shortenPaths(repository.Refs, limit), shortenPaths(repository.Held, limit)
		for i, path := range repository.Refs {
			repository.Refs[i] = strings.TrimPrefix(path, ".git/")
		}
		summary.Repository = &repository
	}
	return summary
}

func effectOf(pair tree.Pair) api.Effect {
	switch {
	case pair.Old == nil:
		return api.Effect{Path: pair.Path, Change: api.Created, Kind: kindOf(pair.New)}
	case pair.New == nil:
		return api.Effect{Path: pair.Path, Change: api.Deleted, Kind: kindOf(pair.Old)}
	}
	effect := api.Effect{Path: pair.Path, Change: api.Modified, Kind: kindOf(pair.New)}
	before, after := pair.Old.Stat.Mode&tree.Permissions, pair.New.Stat.Mode&tree.Permissions
	if was := kindOf(pair.Old); was != effect.Kind {
		effect.Was = was
	} else if before != after {
		effect.OldMode, effect.Mode = fmt.Sprintf("%04o", before), fmt.Sprintf("%04o", after)
	}
	return effect
}

func kindOf(node *tree.Node) api.EntryKind {
	switch {
	case node.IsDir():
		return api.Dir
	case node.IsFile():
		return api.File
	case node.IsSymlink():
		return api.Symlink
	}
	return api.Special
}

// shortenEffects keeps first what a reader can least afford to miss.
func shortenEffects(effects []api.Effect, limit int) []api.Effect {
	byPath := func(a, b api.Effect) int { return strings.Compare(a.Path, b.Path) }
	slices.SortFunc(effects, byPath)
	if limit <= 0 || len(effects) <= limit {
		return effects
	}
	var urgent, other []api.Effect
	for _, effect := range effects {
		if effect.Change == api.Deleted || effect.Mode != "" {
			urgent = append(urgent, effect)
		} else if len(other) < limit {
			other = append(other, effect)
		}
	}
	kept := slices.Concat(urgent, other)[:limit]
	slices.SortFunc(kept, byPath)
	return kept
}

func shortenPaths(paths []string, limit int) []string {
	slices.Sort(paths)
	if limit > 0 && len(paths) > limit {
		return paths[:limit]
	}
	return paths
}
