package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/client/terminal"
)

// The proof's folder holds one note, which its commands read, delete and overwrite.
const (
	noteName = "note.txt"
	noteText = "the original\n"

	readNote      = "cat " + noteName
	deleteNote    = "rm -rf " + noteName
	overwriteNote = "tee " + noteName // with no input, it empties the file
)

func quickstartVerb() *cli.Command {
	return verb{
		name: "quickstart", summary: "write the starter Charter, then prove an allow, a denial, a rollback and a signed record",
		arguments: "[DIR]", most: 1,
		flags: []cli.Flag{
			boolFlag("force", "replace the project's quickstart Charter"),
			boolFlag("no-run", "write the Charter and stop"),
		},
		run: func(v *invocation) error {
			charter, written, err := v.installStarter(starterName)
			switch {
			case err != nil:
				return err
			case !bytes.Equal(charter.Content, starter):
				v.stdout.Line("kept %s, which differs from the starter that the proof uses", charter.Path)
			case !written:
				v.stdout.Line("kept %s", charter.Path)
			}
			if v.flags.Bool("no-run") {
				return nil
			}
			return v.prove(filepath.Dir(charter.Path))
		},
	}.command()
}

// proof works in a scratch folder, so that its time does not depend on the user's.
type proof struct {
	*invocation
	scratch string
	task    api.Task
}

func (v *invocation) prove(charterDir string) error {
	v.signals.catch()
	scratch, err := os.MkdirTemp("", "runeward-quickstart-")
	if err != nil {
		return api.Errorf(api.KindEnvironment, "cannot make a scratch folder: %v", err).WithFix("set TMPDIR to a directory that you can write")
	}
	defer os.RemoveAll(scratch)
	folder := filepath.Join(scratch, "folder")
	if err := errors.Join(os.Mkdir(folder, 0o755), os.WriteFile(filepath.Join(folder, noteName), []byte(noteText), 0o644)); err != nil {
		return err
	}
	if folder, err = resolveFolder(folder); err != nil {
		return err
	}
	charter := &api.CharterFile{Name: starterName, Path: filepath.Join(charterDir, starterName+".toml"), Content: starter}
	return v.inPassingTask(api.NewRequest{Folder: folder, Charter: charter}, false, func(task api.Task) error {
		return (&proof{v, scratch, task}).run()
	})
}

func (p *proof) run() error {
	for _, step := range []struct {
		name  string
		check func() (string, error)
	}{{"allow", p.allow}, {"deny", p.deny}, {"rollback", p.rollback}, {"record", p.record}} {
		finding, err := step.check()
		if err != nil {
			p.stdout.Check(api.Check{Name: step.name, Status: api.CheckFail, Message: "not proved"})
			return err
		}
		p.stdout.Check(api.Check{Name: step.name, Status: api.CheckOK, Message: finding})
		p.flush()
	}
	p.stdout.Line("Runeward works here. In a project, try `runeward exec -- COMMAND`, then `runeward commit` or `runeward rollback`.")
	return nil
}

func (p *proof) allow() (string, error) {
	return fmt.Sprintf("`%s` ran in the sandbox", readNote), p.expectNote(noteText)
}

func (p *proof) deny() (string, error) {
	_, refusal := p.output(deleteNote)
	if refusal == nil {
		return "", disproved("`%s` ran although the Charter denies it", deleteNote)
	}
	if !api.IsKind(refusal, api.KindPolicy) {
		return "", refusal
	}
	return fmt.Sprintf("`%s` was refused before it ran (%v)", deleteNote, refusal), p.expectNote(noteText)
}

func (p *proof) rollback() (string, error) {
	if _, err := p.output(overwriteNote); err != nil {
		return "", err
	}
	if err := p.expectNote(""); err != nil {
		return "", err
	}
	if _, err := p.daemon.Rollback(p.ctx, api.TaskRef{Name: p.task.ID}); err != nil {
		return "", err
	}
	return "a change in the copy left the real folder alone, and rollback removed it", p.expectNote(noteText)
}

func (p *proof) record() (string, error) {
	data, err := p.daemon.Chronicle(p.ctx, api.TaskRef{Name: p.task.ID})
	if err != nil {
		return "", err
	}
	bundle, err := evidence.Verify(data, nil)
	if err != nil {
		return "", disproved("the record does not verify: %v", err)
	}
	for _, want := range []struct{ action, verdict string }{{readNote, "allow"}, {deleteNote, "deny"}, {overwriteNote, "allow"}, {"rollback", ""}} {
		if !slices.ContainsFunc(bundle.Events, func(event evidence.Event) bool {
			return (event.Action == want.action || event.Tool == want.action) && (event.Verdict == want.verdict || want.verdict == "")
		}) {
			return "", disproved("the record lacks the event for `%s`", want.action)
		}
	}
	return fmt.Sprintf("%d signed events verify offline and hold all of the above (key %s)", len(bundle.Events), bundle.KeyID), nil
}

// expectNote checks the note in the copy, that status agrees, and that the real one is as it was.
func (p *proof) expectNote(want string) error {
	inCopy, err := p.output(readNote)
	if err != nil {
		return err
	}
	if inCopy != want {
		return disproved("the copy's %s holds %q instead of %q", noteName, inCopy, want)
	}
	if outside, err := os.ReadFile(filepath.Join(p.task.Folder, noteName)); err != nil || string(outside) != noteText {
		return disproved("the real folder was changed")
	}
	status, err := p.status(p.task.ID, api.StatusRequest{})
	if err == nil && (status.Changes.Total() == 0) != (want == noteText) {
		return disproved("status lists %d changes, which the copy does not bear out", status.Changes.Total())
	}
	return err
}

// output runs a command with no input and returns what it printed.
func (p *proof) output(command string) (string, error) {
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return "", err
	}
	defer nothing.Close()
	log, err := os.Create(filepath.Join(p.scratch, "output"))
	if err != nil {
		return "", err
	}
	defer log.Close()
	session := terminal.NewSession(terminal.FD(nothing.Fd()), terminal.FD(log.Fd()), terminal.FD(log.Fd()))
	request := api.ExecRequest{Task: api.TaskRef{Name: p.task.ID}, Argv: strings.Fields(command)}
	result, err := p.executeOn(p.ctx, session, request, func(api.ExecResult) {})
	if err != nil {
		return "", err
	}
	printed, err := os.ReadFile(log.Name())
	if result.ExitCode != 0 {
		return "", disproved("`%s` exited with %d: %s", command, result.ExitCode, bytes.TrimSpace(printed))
	}
	return string(printed), err
}

func disproved(format string, args ...any) error {
	return api.Errorf(api.KindInternal, format, args...).WithFix("`runeward doctor` checks this host")
}
