package chronicle

import (
	"maps"
	"slices"
	"strconv"

	"github.com/runeward/runeward/client/evidence"
)

const (
	maxBacklogBytes = 16 << 20
	// maxTaskBacklogBytes keeps one noisy task from crowding out the others.
	maxTaskBacklogBytes = maxBacklogBytes / 8
	// witnessesPerCommit bounds how long a record waits behind witnesses.
	witnessesPerCommit = 32
)

// A source is whom a lost witness belonged to.
type source struct {
	owner         uint32
	task, charter string
}

// A backlog holds witnesses until they are stored, and counts those it has no room for.
type backlog struct {
	events    []evidence.Event
	bytes     int
	taskBytes map[string]int
	lost      map[source]int
}

// A share is the part of a backlog that one commit takes.
type share struct {
	events []evidence.Event
	lost   map[source]int
}

func newBacklog() backlog {
	return backlog{taskBytes: map[string]int{}, lost: map[source]int{}}
}

func (b *backlog) add(event evidence.Event, from source) {
	size := footprint(event)
	if b.bytes+size > maxBacklogBytes || b.taskBytes[event.SessionID]+size > maxTaskBacklogBytes {
		b.lost[from]++
		return
	}
	b.events = append(b.events, event)
	b.bytes += size
	b.taskBytes[event.SessionID] += size
}

func (b *backlog) peek() share {
	return share{slices.Clone(b.events[:min(len(b.events), witnessesPerCommit)]), maps.Clone(b.lost)}
}

func (b *backlog) remove(stored share) {
	for _, event := range stored.events {
		size := footprint(event)
		b.bytes -= size
		subtract(b.taskBytes, event.SessionID, size)
	}
	clear(b.events[:len(stored.events)])
	b.events = b.events[len(stored.events):]
	for from, count := range stored.lost {
		subtract(b.lost, from, count)
	}
}

func subtract[K comparable](counts map[K]int, key K, n int) {
	if counts[key] -= n; counts[key] == 0 {
		delete(counts, key)
	}
}

func (s share) toEvents() []evidence.Event {
	events := slices.Clip(s.events)
	for from, count := range s.lost {
		events = append(events, lossEntry(from, strconv.Itoa(count)).event())
	}
	return events
}

func lossEntry(from source, count string) Entry {
	return Entry{
		Owner: from.owner, Task: from.task, Charter: from.charter,
		Tool: evidence.LossTool, Action: evidence.LossAction, Verdict: "error", ExitCode: -1,
		Meta: map[string]string{"count": count},
	}
}

// footprint estimates the memory that an event holds.
func footprint(event evidence.Event) int {
	const fixed, perString = 512, 16
	size := fixed + len(event.Action)
	for _, arg := range event.Args {
		size += perString + len(arg)
	}
	for key, value := range event.Meta {
		size += 2*perString + len(key) + len(value)
	}
	return size
}
