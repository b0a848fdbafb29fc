package cli

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/client/wire"
)

// holdCommits holds every commit that does not approve what digest returns.
func (w *world) holdCommits(digest func() string) {
	w.handle(api.VerbCommit, wire.Handle(func(_ *wire.Conn, request api.CommitRequest) (api.CommitResult, error) {
		result := api.CommitResult{Task: someTask, Changes: api.Changes{Modified: 1}, Digest: digest()}
		if request.Approved == result.Digest {
			result.Checkpoint = 1
			return result, nil
		}
		result.Ruling = api.Ruling{Verdict: api.Ask, Judgements: []api.Judgement{{Subject: "go.mod", Verdict: api.Ask, Rules: []string{"manifests"}}}}
		result.Held = &api.Error{Kind: api.KindApproval, Cause: "1 change waits", RequestID: "5f"}
		return result, nil
	}))
}

const (
	heldItems = `policy: waits for approval\n  go.mod · waits for approval \(manifests\)\n`
	heldLine  = `refused \(approval, retryable=false, request_id=5f\): 1 change waits · hint: .*runeward commit 0a1b2c3d --approve --reviewed d1`
)

func TestAHeldCommitGivesTheCommandThatApprovesIt(t *testing.T) {
	w := newWorld(t)
	w.holdCommits(func() string { return "d1" })
	w.expect(`runeward commit`, 3, heldItems, heldLine+`\n`)
	w.expect(`echo y | runeward commit --approve`, 3, heldItems, heldLine+`\n`)
	w.expect(`runeward commit --approve --reviewed stale`, 3, heldItems, heldLine+`\n`)
	w.expect(`runeward commit --json`, 3, `\{`+anything+`"digest": "d1"\n\}\n`, heldLine+` --json\n`)

	w.expect(`hint=$(RUNEWARD_SOCKET=absent runeward commit --socket ../daemon.sock --remember --include-ignored -- "it's" '$(a) *' '~/b' $'c\n\xff1' -d 2>&1 >/dev/null)
		RUNEWARD_SOCKET=absent eval "${hint#*run: }"`, 0, `committed 1 changes · checkpoint 1\n`, "")
	requests := asked[api.CommitRequest](w, api.VerbCommit)
	want := api.CommitRequest{
		Task: api.TaskRef{Name: someTask.ID, Cwd: w.dir}, Approved: "d1", Remember: true,
		Selection: api.Selection{IncludeIgnored: true, Paths: []string{"it's", "$(a) *", w.bin + "/b", "c\n\xff1", "-d"}},
	}
	if diff := cmp.Diff(want, requests[len(requests)-1]); diff != "" {
		t.Error(diff)
	}
}

func TestASlipCommitsNothing(t *testing.T) {
	w := newWorld(t)
	for arguments, cause := range map[string]string{
		`--reviewed d1`:           `--reviewed goes with --approve`,
		`--approve --reviewed ''`: `--reviewed needs a value`,
		`-- $UNSET`:               `no path after .--.`,
		`-- a "$UNSET"`:           `an argument is empty`,
		`task file`:               `unexpected argument "file"; paths go after .--.`,
	} {
		w.expect("runeward commit "+arguments, 1, "", "runeward: "+cause+`\nhint: usage.*\n`)
	}
	if requests := asked[api.CommitRequest](w, api.VerbCommit); len(requests) > 0 {
		t.Errorf("the daemon was asked: %+v", requests)
	}
}

func TestApprovalOnATerminal(t *testing.T) {
	w := newWorld(t)
	var edited atomic.Bool
	w.holdCommits(func() string {
		if edited.Load() {
			return "d2"
		}
		return "d1"
	})
	answer := func(keys string, meanwhile func(), outcome string, status int) {
		c := w.console(`runeward commit --approve`)
		c.await("go.mod · waits for approval (manifests)")
		c.await("[y/N]")
		meanwhile()
		c.press(keys, outcome)
		c.end(status)
	}
	answer("\n", func() {}, "refused (approval", 3)
	answer("y\n", func() {}, "committed 1 changes", 0)
	answer("y\n", func() { edited.Store(true) }, "--reviewed d2", 3)

	var sent []string
	for _, request := range asked[api.CommitRequest](w, api.VerbCommit) {
		sent = append(sent, request.Task.Name+":"+request.Approved)
	}
	if got := strings.Join(sent, " "); got != ": : 0a1b2c3d:d1 : 0a1b2c3d:d1" {
		t.Errorf("sent %s", got)
	}

	w.reply(api.VerbCommit, api.CommitResult{Ruling: api.Ruling{Verdict: api.Deny}, Held: &api.Error{Kind: api.KindPolicy, Cause: "a hook"}})
	c := w.console(`runeward commit --approve`)
	c.await("a hook\r\n")
	c.end(3)
}

func TestSyncAndUndo(t *testing.T) {
	w := newWorld(t)
	w.reply(api.VerbSync, api.SyncResult{})
	w.reply(api.VerbUndo, api.UndoResult{})
	w.expect(`runeward sync --markers; runeward undo`, 0, `already up to date\nnothing to undo\n`, "")
	if !asked[api.SyncRequest](w, api.VerbSync)[0].Markers {
		t.Error("--markers was not sent")
	}
	w.reply(api.VerbUndo, api.UndoResult{Checkpoint: 2, Changes: 5})
	w.expect(`runeward undo`, 0, `undid checkpoint 2 \(5 changes\)\n`, "")
}

func TestHistoryShowsOnlyAVerifiedRecord(t *testing.T) {
	w := newWorld(t)
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public := key.Public().(ed25519.PublicKey)
	bundle := evidence.Bundle{KeyID: evidence.KeyID(public), PublicKey: base64.StdEncoding.EncodeToString(public), Events: []evidence.Event{
		{Tool: "shell", Action: "committed"},
		{Tool: "workspace", Action: "committed", Meta: map[string]string{"checkpoint": "1", "changes": "3", "digest": "0123456789abcdef"}},
		{Tool: "workspace", Action: "undone", Meta: map[string]string{"checkpoint": "1"}},
	}}
	previous := ""
	for i := range bundle.Events {
		event := &bundle.Events[i]
		event.Seq, event.PrevHash = uint64(i+1), previous
		event.Sign(key)
		previous = event.Hash
	}
	serve := func() {
		data, err := json.Marshal(bundle)
		w.must(err)
		w.reply(api.VerbChronicle, data)
	}
	serve()
	w.expect(`runeward history`, 0, `1\. commit 1 · 3 changes · snapshot 0123456789ab\n2\. undo 1\n`, "")
	w.expect(`runeward history --json | tr -d ' \n'`, 0, `\[\{"action":"commit","checkpoint":1,"changes":3,"snapshot":"0123456789ab",.*\{"action":"undo",.*\]`, "")
	bundle.Events[1].Meta["changes"] = "2"
	serve()
	w.expect(`runeward history`, 1, "", `runeward: the task's record does not verify: event 2 .*\nhint: .*\n`)
}
