package cli

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/client/wire"
)

// flawedDaemon keeps the promises that quickstart checks, but for one.
type flawedDaemon struct {
	flaw string

	mu           sync.Mutex
	folder, copy string
	events       []evidence.Event
}

func locked[Request, Result any](d *flawedDaemon, answer func(*wire.Conn, Request) (Result, error)) wire.Handler {
	return wire.Handle(func(conn *wire.Conn, request Request) (Result, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		return answer(conn, request)
	})
}

func (w *world) serveFlawed(flaw string) {
	d := &flawedDaemon{flaw: flaw, copy: w.TempDir()}
	w.reply(api.VerbTrust, nil)
	w.reply(api.VerbRemove, api.Discard{})
	w.handle(api.VerbNew, locked(d, d.create))
	w.handle(api.VerbExec, locked(d, d.exec))
	w.handle(api.VerbStatus, locked(d, d.status))
	w.handle(api.VerbRollback, locked(d, d.rollback))
	w.handle(api.VerbChronicle, locked(d, d.chronicle))
}

func (d *flawedDaemon) reset() error {
	return os.WriteFile(filepath.Join(d.copy, noteName), []byte(noteText), 0o644)
}

func (d *flawedDaemon) create(_ *wire.Conn, request api.NewRequest) (api.NewResult, error) {
	if d.folder = request.Folder; d.flaw == "no copy" {
		d.copy = d.folder
	}
	return api.NewResult{Task: api.Task{ID: someTask.ID, Folder: d.folder}}, d.reset()
}

func (d *flawedDaemon) exec(conn *wire.Conn, request api.ExecRequest) (api.ExecResult, error) {
	event := evidence.Event{Tool: "shell", Action: strings.Join(request.Argv, " "), Verdict: "allow"}
	if request.Argv[0] != "rm" || d.flaw == "no policy" {
		d.events = append(d.events, event)
		return runOnHost(conn, request, d.copy)
	}
	if event.Verdict = "deny"; d.flaw != "unrecorded denial" {
		d.events = append(d.events, event)
	}
	if d.flaw == "late denial" {
		_, _ = runOnHost(conn, request, d.copy)
	}
	return api.ExecResult{}, api.Errorf(api.KindPolicy, "denied by policy")
}

func (d *flawedDaemon) status(*wire.Conn, any) (status api.Status, _ error) {
	if note, _ := os.ReadFile(filepath.Join(d.copy, noteName)); string(note) != noteText && d.flaw != "blind status" {
		status.Changes.Modified = 1
	}
	return status, nil
}

func (d *flawedDaemon) rollback(*wire.Conn, any) (any, error) {
	d.events = append(d.events, evidence.Event{Tool: "task", Action: "rollback", Verdict: "allow"})
	if d.flaw == "idle rollback" {
		return nil, nil
	}
	return nil, d.reset()
}

func (d *flawedDaemon) chronicle(*wire.Conn, any) ([]byte, error) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public := key.Public().(ed25519.PublicKey)
	previous := ""
	for i := range d.events {
		d.events[i].Seq, d.events[i].PrevHash = uint64(i+1), previous
		d.events[i].Sign(key)
		previous = d.events[i].Hash
	}
	if d.flaw == "altered record" {
		d.events[0].ExitCode++
	}
	bundle, err := json.Marshal(evidence.Bundle{KeyID: evidence.KeyID(public), PublicKey: base64.StdEncoding.EncodeToString(public), Events: d.events})
	return append(bundle, '\n'), err
}

func TestQuickstartAndItsRecord(t *testing.T) {
	w := newWorld(t)
	w.serveFlawed("")
	w.expect(`runeward quickstart --no-run`, 0, `wrote .*\n`, "")
	w.expect(`runeward quickstart`, 0, `kept .*\nok +allow: .*\nok +deny: .*\nok +rollback: .*\nok +record: .*\nRuneward works.*\n`, "")
	w.expect(`runeward chronicle export -o log.json && runeward chronicle export | cmp - log.json`, 0, "", "")
	w.expect(`runeward chronicle verify log.json --socket absent`, 0, `verified 7 events · signed by key \w+\ncompleteness is not proved.*\nthe signer was not checked.*\n`, "")
	w.expect(`sed s/deny/allow/ log.json | runeward chronicle verify -`, 1, "", `runeward: - does not verify: .*\nhint: .*\n`)
	w.expect(`echo '{' | runeward chronicle verify - --json`, 1, anything+`"verified": false`+anything, "")
}

func TestQuickstartNoticesEachBrokenPromise(t *testing.T) {
	for flaw, step := range map[string]string{
		"no policy": "deny", "late denial": "deny", "no copy": "rollback", "blind status": "rollback",
		"idle rollback": "rollback", "unrecorded denial": "record", "altered record": "record",
	} {
		t.Run(flaw, func(t *testing.T) {
			w := newWorld(t)
			w.serveFlawed(flaw)
			w.expect(`runeward quickstart`, 1, `wrote .*\n(ok .*\n)+fail +`+step+`: .*\n`, `runeward: .*\nhint: .*\n`)
			left, _ := filepath.Glob(w.bin + "/runeward-quickstart-*")
			if len(left) > 0 || len(asked[any](w, api.VerbRemove)) != 1 {
				t.Errorf("the task or its folder was left: %q", left)
			}
		})
	}
}
