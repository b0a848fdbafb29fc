package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
)

func chronicleVerb() *cli.Command {
	return verb{
		name: "chronicle", summary: "export a task's signed record, verify one, or print the key that signs them",
		arguments: "export [TASK] | verify FILE | key",
		subverbs:  []*cli.Command{exportChronicleVerb(), verifyRecordVerb("chronicle"), publicKeyVerb()},
		run:       func(v *invocation) error { return v.usageError("a verb is missing") },
	}.command()
}

func exportChronicleVerb() *cli.Command {
	return verb{
		parent: "chronicle", name: "export", summary: "write a task's signed record as JSON",
		arguments: "[TASK]", most: 1,
		flags: recordFlags(boolFlag("all", "write the whole Chronicle; for administrators and auditors")),
		run: func(v *invocation) error {
			all := v.flags.Bool("all")
			if all && v.argument(0) != "" {
				return v.usageError("--all takes no task")
			}
			return v.exportRecord(api.RecordRequest{All: all}, v.argument(0))
		},
	}.command()
}

func publicKeyVerb() *cli.Command {
	return verb{
		parent: "chronicle", name: "key", summary: "print the public key that verifies this host's records", flags: withJSON(),
		run: func(v *invocation) error {
			key, err := v.daemon.PublicKey(v.ctx)
			return show(v, key, err, func(key api.PublicKey) { v.stdout.Line("%s", key.Key) })
		},
	}.command()
}
