package client

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
)

// HistoryEntry is a commit or an undo, as the Chronicle has it.
type HistoryEntry struct {
	Action     string    `json:"action"` // "commit" or "undo"
	Checkpoint int       `json:"checkpoint"`
	Changes    *int      `json:"changes,omitempty"`
	Snapshot   string    `json:"snapshot,omitempty"`
	Digest     string    `json:"digest,omitempty"`
	Time       time.Time `json:"time"`
}

const snapshotDigits = 12

// History lists a task's commits and undos from its record, which it verifies.
func (c *Client) History(ctx context.Context, task api.TaskRef) ([]HistoryEntry, error) {
	data, err := c.Chronicle(ctx, task)
	if err != nil {
		return nil, err
	}
	entries, err := readHistory(data)
	if err != nil {
		return nil, api.Errorf(api.KindInternal, "the task's record does not verify: %v", err).
			WithFix("do not rely on it; `runeward chronicle export` writes it out as it is")
	}
	return entries, nil
}

func readHistory(data []byte) ([]HistoryEntry, error) {
	bundle, err := evidence.Verify(data, nil)
	if err != nil {
		return nil, err
	}
	var entries []HistoryEntry
	for _, event := range bundle.Events {
		if event.Tool != "workspace" || event.Action != "committed" && event.Action != "undone" {
			continue
		}
		entry, err := historyEntryOf(event)
		if err != nil {
			return nil, fmt.Errorf("event with seq %d: %w", event.Seq, err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func historyEntryOf(event evidence.Event) (HistoryEntry, error) {
	checkpoint, err := strconv.Atoi(event.Meta["checkpoint"])
	entry := HistoryEntry{Action: "undo", Checkpoint: checkpoint, Time: event.Time}
	if event.Action == "undone" {
		return entry, err
	}
	changes, countErr := strconv.Atoi(event.Meta["changes"])
	entry.Action, entry.Changes, entry.Digest = "commit", &changes, event.Meta["digest"]
	entry.Snapshot = entry.Digest[:min(len(entry.Digest), snapshotDigits)]
	return entry, errors.Join(err, countErr)
}
