package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/render"
)

func evidenceVerb() *cli.Command {
	return verb{
		name: "evidence", summary: "package a Charter with the signed events that ran under it, or verify such a file",
		arguments: "export [CHARTER] | verify FILE",
		subverbs:  []*cli.Command{exportEvidenceVerb(), verifyRecordVerb("evidence")},
		run:       func(v *invocation) error { return v.usageError("a verb is missing") },
	}.command()
}

func exportEvidenceVerb() *cli.Command {
	return verb{
		parent: "evidence", name: "export", summary: "write the policy and the signed events of a Charter's tasks, or of one task",
		arguments: "[CHARTER]", most: 1,
		flags: recordFlags(&cli.StringFlag{Name: "session", Usage: "only the events of `TASK`"}),
		run: func(v *invocation) error {
			request, task := api.RecordRequest{Charter: v.argument(0), Evidence: true}, v.flags.String("session")
			if v.flags.IsSet("session") && task == "" {
				return v.usageError("--session is empty")
			}
			if request.Charter != "" {
				if err := client.CheckCharterName(request.Charter); err != nil {
					return err
				}
				// The text comes from the record, so the file may be gone. If it is here, it tells this project's tasks from another's.
				if found, err := v.findCharter(request.Charter); err == nil {
					request.Source = found.Path
				}
			}
			return v.exportRecord(request, task)
		},
	}.command()
}

func recordFlags(more cli.Flag) []cli.Flag {
	return withJSON(more,
		&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Value: "-", DefaultText: "stdout", TakesFile: true, Usage: "write to `FILE`"},
		boolFlag("force", "replace the file if it exists"))
}

// exportRecord takes a task that is left out for the current folder's, unless the request selects events already.
func (v *invocation) exportRecord(request api.RecordRequest, task string) error {
	export := func(to io.Writer) error {
		if task == "" && (request.All || request.Charter != "") {
			return v.daemon.ExportRecord(v.ctx, request, to)
		}
		_, err := onTask(v, task, func(ctx context.Context, ref api.TaskRef) (struct{}, error) {
			request.Task = &ref
			return struct{}{}, v.daemon.ExportRecord(ctx, request, to)
		})
		return err
	}
	path := v.flags.String("output")
	if path != "-" {
		return saveRecord(expandHome(path), v.flags.Bool("force"), export)
	}
	if err := export(&lineWriter{to: v.stdout}); v.stdout.Err() == nil {
		return err
	}
	return nil // the lost output is reported as for any verb
}

// lineWriter prints whole lines as they come.
type lineWriter struct {
	to      *render.Printer
	pending []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.pending = append(w.pending, data...)
	end := bytes.LastIndexByte(w.pending, '\n') + 1
	w.to.Data(w.pending[:end])
	w.to.Flush()
	w.pending = append(w.pending[:0], w.pending[end:]...)
	return len(data), w.to.Err()
}

// saveRecord leaves a whole file that only its owner can read, or else changes nothing.
func saveRecord(path string, force bool, export func(io.Writer) error) error {
	staged, flags := filepath.Join(filepath.Dir(path), ".runeward-"+rand.Text()), os.O_CREATE|os.O_EXCL
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // such as /dev/null or a pipe
		staged, flags = path, 0
	} else if _, err := os.Lstat(path); err == nil && !force {
		return api.Errorf(api.KindRequest, "%s already exists", path).WithFix("pass --force to replace it, or name another file with -o")
	}
	if target, err := filepath.EvalSymlinks(path); err == nil && staged != path {
		path, staged = target, filepath.Join(filepath.Dir(target), filepath.Base(staged)) // a link stays a link
	}
	file, err := os.OpenFile(staged, os.O_WRONLY|flags, 0o600)
	if err == nil && staged == path {
		err = errors.Join(export(file), file.Close())
	} else if err == nil {
		defer os.Remove(staged)
		if err = errors.Join(export(file), file.Sync(), file.Close()); err == nil {
			err = os.Rename(staged, path)
		}
	}
	if _, explained := errors.AsType[*api.Error](err); err == nil || explained || errors.As(err, new(exitStatus)) {
		return err
	}
	return api.Errorf(api.KindEnvironment, "cannot write %s: %v", path, reason(err)).WithFix("name another file with -o")
}
