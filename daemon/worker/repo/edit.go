package repo

import (
	"maps"
	"slices"
)

// values maps refs, index paths or config keys to text. Empty text is absence.
type values map[string]string

// move is a change of one value.
type move struct{ Old, New string }

type moves map[string]move

// edit is a change to a repository, by meaning.
type edit struct {
	Refs    moves              // HEAD included
	Logs    map[string]logEdit // by ref
	Index   moves
	Config  map[string]moves // by file, relative to the common directory
	Shallow moves
}

// empty overlooks logs, which only ever come along with something else.
func (e edit) empty() bool { return len(e.Refs)+len(e.Index)+len(e.Config)+len(e.Shallow) == 0 }

func (e edit) inverse() edit {
	back := edit{
		Refs: e.Refs.inverse(), Index: e.Index.inverse(), Shallow: e.Shallow.inverse(),
		Logs: map[string]logEdit{}, Config: map[string]moves{},
	}
	for name, log := range e.Logs {
		back.Logs[name] = logEdit{Old: log.New, New: log.Old}
	}
	for file, keys := range e.Config {
		back.Config[file] = keys.inverse()
	}
	return back
}

func (m moves) inverse() moves {
	back := moves{}
	for name, change := range m {
		back[name] = move{change.New, change.Old}
	}
	return back
}

func difference(before, after values) moves {
	changes := moves{}
	for _, side := range []values{before, after} {
		for name := range side {
			if before[name] != after[name] {
				changes[name] = move{before[name], after[name]}
			}
		}
	}
	return changes
}

func (v values) with(changes moves) values {
	result := values{}
	maps.Copy(result, v)
	for name, change := range changes {
		if result[name] = change.New; change.New == "" {
			delete(result, name)
		}
	}
	return result
}

// onto returns the moves that are still to make from the present values. It
// also names those among them whose value has meanwhile become a third one.
func (m moves) onto(now values) (pending moves, contested []string) {
	pending = moves{}
	for _, name := range sortedKeys(m) {
		if change := m[name]; now[name] != change.New {
			pending[name] = move{now[name], change.New}
			if now[name] != change.Old {
				contested = append(contested, name)
			}
		}
	}
	return pending, contested
}

func sortedKeys[M ~map[string]V, V any](m M) []string { return slices.Sorted(maps.Keys(m)) }
