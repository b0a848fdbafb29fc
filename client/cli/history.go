package cli

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
)

// historyEntry is a commit or an undo, as the Chronicle has it.
type historyEntry struct {
	Action     string    `json:"action"` // "commit" or "undo"
	Checkpoint int       `json:"checkpoint"`
	Changes    *int      `json:"changes,omitempty"`
	Snapshot   string    `json:"snapshot,omitempty"`
	Digest     string    `json:"digest,omitempty"`
	Time       time.Time `json:"time"`
}

const snapshotDigits = 12

func historyVerb() *cli.Command {
	return verb{
		name: "history", summary: "list the task's commits and undos from its verified record",
		arguments: "[TASK]", most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			data, err := onTask(v, v.argument(0), v.daemon.Chronicle)
			if err != nil {
				return err
			}
			entries, err := readHistory(data)
			if err != nil {
				return api.Errorf(api.KindInternal, "the task's record does not verify: %v", err).
					WithFix("do not rely on it; `runeward chronicle export` writes it out as it is")
			}
			return show(v, entries, nil, v.printHistory)
		},
	}.command()
}

func readHistory(data []byte) ([]historyEntry, error) {
	bundle, err := evidence.Verify(data, nil)
	if err != nil {
		return nil, err
	}
	var entries []historyEntry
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

func historyEntryOf(event evidence.Event) (historyEntry, error) {
	checkpoint, err := strconv.Atoi(event.Meta["checkpoint"])
	entry := historyEntry{Action: "undo", Checkpoint: checkpoint, Time: event.Time}
	if event.Action == "undone" {
		return entry, err
	}
	changes, countErr := strconv.Atoi(event.Meta["changes"])
	entry.Action, entry.Changes, entry.Digest = "commit", &changes, event.Meta["digest"]
	entry.Snapshot = entry.Digest[:min(len(entry.Digest), snapshotDigits)]
	return entry, errors.Join(err, countErr)
}

func (v *invocation) printHistory(entries []historyEntry) {
	if len(entries) == 0 {
		v.stdout.Line("no commits")
	}
	for i, entry := range entries {
		if entry.Changes == nil {
			v.stdout.Line("%d. undo %d", i+1, entry.Checkpoint)
		} else {
			v.stdout.Line("%d. commit %d · %d changes · snapshot %s", i+1, entry.Checkpoint, *entry.Changes, entry.Snapshot)
		}
	}
}
