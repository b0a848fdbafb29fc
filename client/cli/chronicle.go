package cli

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/client/terminal"
)

// maxBundleSize bounds the file that verify reads, in bytes.
const maxBundleSize = 1 << 30

func chronicleVerb() *cli.Command {
	return verb{
		name: "chronicle", summary: "export a task's signed record, or verify one",
		arguments: "export [TASK] | verify FILE",
		subverbs:  []*cli.Command{exportVerb(), verifyVerb()},
		run:       func(v *invocation) error { return v.usageError("a verb is missing") },
	}.command()
}

func exportVerb() *cli.Command {
	return verb{
		parent: "chronicle", name: "export", summary: "write a task's signed record as JSON",
		arguments: "[TASK]", most: 1,
		flags: withJSON(&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Value: "-", DefaultText: "stdout", TakesFile: true, Usage: "write to `FILE`"}),
		run: func(v *invocation) error {
			bundle, err := onTask(v, v.argument(0), v.daemon.Chronicle)
			if err != nil {
				return err
			}
			bundle = append(bytes.TrimRight(bundle, "\n"), '\n')
			file := v.flags.String("output")
			if file == "-" {
				v.stdout.Data(bundle)
			} else if err := os.WriteFile(file, bundle, 0o600); err != nil {
				return api.Errorf(api.KindEnvironment, "cannot write %s: %v", file, reason(err)).WithFix("name another file with -o")
			}
			return nil
		},
	}.command()
}

type verification struct {
	Verified bool   `json:"verified"`
	Events   int    `json:"events"`
	KeyID    string `json:"key_id,omitempty"`
	Error    string `json:"error,omitempty"`
}

func verifyVerb() *cli.Command {
	return verb{
		parent: "chronicle", name: "verify", summary: "check every hash, link and signature of an exported record, offline",
		arguments: "FILE", least: 1, most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			file := v.argument(0)
			data, err := readBundle(file)
			if err != nil {
				return api.Errorf(api.KindRequest, "cannot read %s: %v", file, reason(err)).WithFix("name a file that `runeward chronicle export` wrote")
			}
			bundle, err := verifyBundle(data)
			if err != nil && v.flags.Bool(jsonFlag) {
				return errors.Join(v.stdout.JSON(verification{Error: err.Error()}), exitStatus(1))
			}
			if err != nil {
				return api.Errorf(api.KindRequest, "%s does not verify: %v", file, err).WithFix("do not rely on it; export the record again")
			}
			return show(v, verification{Verified: true, Events: len(bundle.Events), KeyID: bundle.KeyID}, nil, func(found verification) {
				v.stdout.Line("verified %d events · signed by key %s", found.Events, found.KeyID)
			})
		},
	}.command()
}

// readBundle reads a file, or stdin for "-".
func readBundle(path string) ([]byte, error) {
	var source io.Reader = terminal.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, maxBundleSize+1))
	if len(data) > maxBundleSize {
		return nil, errors.New("it is larger than 1 GiB")
	}
	return data, err
}

func verifyBundle(data []byte) (*evidence.Bundle, error) {
	bundle, err := evidence.ParseBundle(data)
	if err != nil {
		return nil, err
	}
	return bundle, bundle.Verify()
}
