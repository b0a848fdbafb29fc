package hostview

import (
	"path/filepath"
	"sync"
	"time"
)

const (
	maxMemos = 64
	// manyMisses is how many absent names make it worth watching their
	// directory instead, which also changes for unrelated reasons.
	manyMisses = 6
)

// witness is one stat on which a result depends.
type witness struct {
	path string
	stamp
	watched bool
}

func (w witness) stands() bool {
	now := stampAt(w.path)
	if w.watched {
		return now == w.stamp
	}
	return now.mode == w.mode && now.dev == w.dev
}

// witnesses returns the fewest stats that vouch for all that the probe saw.
func (p *probe) witnesses() []witness {
	misses := map[string]int{}
	for path, found := range p.seen {
		if dir := filepath.Dir(path); !found.exists() {
			if misses[dir]++; misses[dir] == manyMisses {
				p.watched[dir] = true
			}
		}
	}
	var witnesses []witness
	for path, found := range p.seen {
		if p.watched[path] || !p.watched[filepath.Dir(path)] {
			witnesses = append(witnesses, witness{path: path, stamp: found, watched: p.watched[path]})
		}
	}
	return witnesses
}

// settled reports whether a change after start would have moved the ctime,
// which advances only in ticks, and on some file systems in whole seconds.
func (w witness) settled(start time.Time) bool {
	tick := 20 * time.Millisecond
	if w.ctime.Nsec == 0 {
		tick = 2 * time.Second
	}
	return !w.watched || start.Sub(time.Unix(w.ctime.Unix())).Abs() > tick
}

// memo keeps results for as long as their witnesses stand. Results are shared,
// so nobody may change one.
type memo[Result any] struct {
	mu      sync.Mutex
	entries map[string]memoEntry[Result]
}

type memoEntry[Result any] struct {
	result    Result
	witnesses []witness
}

func (m *memo[Result]) get(key string) (result Result, ok bool) {
	m.mu.Lock()
	entry, ok := m.entries[key]
	m.mu.Unlock()
	for _, w := range entry.witnesses {
		if !w.stands() {
			return result, false
		}
	}
	return entry.result, ok
}

// put keeps a result that was computed from p, beginning at start.
func (m *memo[Result]) put(key string, result Result, p *probe, start time.Time) {
	witnesses := p.witnesses()
	for _, w := range witnesses {
		if !w.settled(start) {
			return
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil || len(m.entries) >= maxMemos {
		m.entries = map[string]memoEntry[Result]{}
	}
	m.entries[key] = memoEntry[Result]{result: result, witnesses: witnesses}
}
