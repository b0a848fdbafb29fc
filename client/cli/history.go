package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client"
)

func historyVerb() *cli.Command {
	return verb{
		name: "history", summary: "list the task's commits and undos from its verified record",
		arguments: "[TASK]", most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			entries, err := onTask(v, v.argument(0), v.daemon.History)
			return show(v, entries, err, v.printHistory)
		},
	}.command()
}

func (v *invocation) printHistory(entries []client.HistoryEntry) {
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
