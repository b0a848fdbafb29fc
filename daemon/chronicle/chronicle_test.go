package chronicle

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDB(t *testing.T, dir string) *bbolt.DB {
	t.Helper()
	db, err := bbolt.Open(filepath.Join(dir, "state.db"), 0o600, nil)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func open(t *testing.T, dir string) *Chronicle {
	t.Helper()
	c, err := Open(openDB(t, dir), dir)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func run(task string, argv ...string) Entry {
	return Entry{Owner: 1000, Task: task, Tool: "shell", Action: strings.Join(argv, " "), Args: argv, Verdict: "allow"}
}

// exported returns a task's bundle, read back from JSON and verified.
func exported(t *testing.T, c *Chronicle, task string) *evidence.Bundle {
	t.Helper()
	data, err := exportTask(c, task)
	must(t, err)
	file, err := evidence.Verify(data, c.PublicKey())
	must(t, err)
	return &file.Bundle
}

func exportTask(c *Chronicle, task string) ([]byte, error) {
	return export(c, api.RecordRequest{Task: &api.TaskRef{Name: task}})
}

func export(c *Chronicle, request api.RecordRequest) ([]byte, error) {
	var file bytes.Buffer
	err := c.Export(&file, Reader{SeesAll: true}, request)
	return file.Bytes(), err
}

func wantActions(t *testing.T, c *Chronicle, task, want string) {
	t.Helper()
	var actions []string
	for _, event := range exported(t, c, task).Events {
		actions = append(actions, event.Action)
	}
	if got := strings.Join(actions, ","); got != want {
		t.Errorf("task %s has %q, want %q", task, got, want)
	}
}

func lastTransaction(t *testing.T, db *bbolt.DB) (id int) {
	must(t, db.View(func(tx *bbolt.Tx) error { id = tx.ID(); return nil }))
	return id
}

func TestExportHoldsOneTaskInOrder(t *testing.T) {
	c := open(t, t.TempDir())
	for i, task := range []string{"a", "ab", "a", "", "a", "ab"} {
		must(t, c.Record(run(task, strconv.Itoa(i))))
	}
	c.Witness(run("a", "seen"))
	wantActions(t, c, "a", "0,2,4,seen")
	wantActions(t, c, "ab", "1,5")

	if _, err := exportTask(c, "b"); !api.IsKind(err, api.KindNotFound) {
		t.Errorf("unknown task: %v", err)
	}
	if _, err := exportTask(c, ""); !api.IsKind(err, api.KindRequest) {
		t.Errorf("no task: %v", err)
	}
	visits := 0
	must(t, c.Each("a", func(evidence.Event) bool { visits++; return false }))
	if visits != 1 {
		t.Errorf("%d visits after a stop", visits)
	}
}

func TestConcurrentWritersMakeOneChain(t *testing.T) {
	const writers, rounds = 8, 40
	c := open(t, t.TempDir())
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for range rounds {
				c.Witness(run("a", "witness"))
				inTx := c.db.Update(func(tx *bbolt.Tx) error { return c.RecordIn(tx, run("a", "in")) })
				if err := errors.Join(inTx, c.Record(run("a", "record"))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	bundle := exported(t, c, "a")
	_, err := c.Verify(t.Context())
	must(t, err)
	if len(bundle.Events) != 3*writers*rounds {
		t.Errorf("%d events, want %d", len(bundle.Events), 3*writers*rounds)
	}
}

func TestWaitingRecordsShareACommit(t *testing.T) {
	const writers = 16
	c := open(t, t.TempDir())
	before := lastTransaction(t, c.db)
	c.turn <- struct{}{}
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			if err := c.Record(run("a", "x")); err != nil {
				t.Error(err)
			}
		})
	}
	for waiting := 0; waiting < writers; {
		c.mu.Lock()
		waiting = len(c.next.events)
		c.mu.Unlock()
	}
	<-c.turn
	group.Wait()
	if commits := lastTransaction(t, c.db) - before; commits != 1 {
		t.Errorf("%d commits, want 1", commits)
	}
}

func TestRolledBackEventLeavesNoGap(t *testing.T) {
	c := open(t, t.TempDir())
	tx, err := c.db.Begin(true)
	must(t, err)
	must(t, c.RecordIn(tx, run("a", "undone")))
	must(t, tx.Rollback())
	must(t, c.Record(run("a", "kept")))
	if events := exported(t, c, "a").Events; len(events) != 1 || events[0].Seq != 1 {
		t.Errorf("events %+v", events)
	}
}

func TestFloodIsCountedAndSparesOtherTasks(t *testing.T) {
	const sent = 600
	c := open(t, t.TempDir())
	blocking, err := c.db.Begin(true)
	must(t, err)
	for range sent {
		c.Witness(run("noisy", strings.Repeat("word ", 1000)))
	}
	c.Witness(run("quiet", "seen"))
	must(t, blocking.Rollback())

	stored, lost := 0, 0
	for _, event := range exported(t, c, "noisy").Events {
		if event.Action != "witnesses-lost" {
			stored++
			continue
		}
		count, err := strconv.Atoi(event.Meta["count"])
		must(t, err)
		lost += count
	}
	if lost == 0 || stored+lost != sent {
		t.Errorf("%d stored and %d lost of %d", stored, lost, sent)
	}
	wantActions(t, c, "quiet", "seen")
}

func TestFullDatabaseFailsRecordsAndKeepsWitnesses(t *testing.T) {
	c := open(t, t.TempDir())
	limit := func(size int) {
		must(t, c.db.Update(func(*bbolt.Tx) error { c.db.MaxSize = size; return nil }))
	}
	limit(1 << 20)
	stored := 0
	for c.Record(run("a", strings.Repeat("word ", 1000))) == nil {
		if stored++; stored > 1000 {
			t.Fatal("the database never filled")
		}
	}
	const witnesses = 100 // more than the database's free pages could take
	for range witnesses {
		c.Witness(run("a", strings.Repeat("seen ", 1500)))
	}
	c.Witness(run("b", "seen"))
	if _, err := exportTask(c, "b"); err == nil {
		t.Error("exported although witnesses could not be stored")
	}
	limit(0)
	wantActions(t, c, "b", "seen")
	if got := len(exported(t, c, "a").Events); got != stored+witnesses {
		t.Errorf("%d events after %d records and %d witnesses", got, stored, witnesses)
	}
}

func TestReopenContinuesTheChainAndMarksACrash(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	first.Witness(run("a", "one"))
	must(t, first.Close())
	first.Witness(run("a", "late"))
	if first.Record(run("a", "late")) == nil {
		t.Error("recorded after Close")
	}
	must(t, first.db.Close())

	crashed := open(t, dir)
	must(t, crashed.Record(run("a", "two")))
	must(t, crashed.db.Close())
	if crashed.Record(run("a", "late")) == nil {
		t.Error("recorded with no database")
	}

	last := open(t, dir)
	wantActions(t, last, "a", "one,two")
	var marks []uint64
	must(t, last.Each("", func(e evidence.Event) bool { marks = append(marks, e.Seq); return true }))
	if len(marks) != 1 || marks[0] != 3 {
		t.Errorf("crash marks at %v, want one at 3", marks)
	}
}

func TestOpenNeedsTheKeyThatSigned(t *testing.T) {
	dir := t.TempDir()
	c := open(t, dir)
	must(t, c.Record(run("a", "x")))
	must(t, c.Close())
	path := filepath.Join(dir, privateKeyFile)
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode() != 0o600 || info.Size() != ed25519.PrivateKeySize {
		t.Errorf("the key has mode %v and %d bytes", info.Mode(), info.Size())
	}

	must(t, os.Remove(path))
	for _, wrong := range []struct {
		key  []byte
		want string
	}{
		{nil, "is missing"},
		{c.key[:10], "is damaged"},
		{make([]byte, ed25519.PrivateKeySize), "is damaged"},
		{ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "not the one"},
	} {
		if wrong.key != nil {
			must(t, os.WriteFile(path, wrong.key, 0o600))
		}
		if _, err := Open(c.db, dir); !api.IsKind(err, api.KindEnvironment) || !strings.Contains(err.Error(), wrong.want) {
			t.Errorf("got %v, want %q", err, wrong.want)
		}
	}

	must(t, os.WriteFile(path, c.key, 0o600))
	must(t, os.Remove(filepath.Join(dir, api.PublicKeyFile)))
	must(t, c.db.Close())
	wantActions(t, open(t, dir), "a", "x")
	public, err := os.ReadFile(filepath.Join(dir, api.PublicKeyFile))
	must(t, err)
	if want := base64.StdEncoding.EncodeToString(c.key[ed25519.SeedSize:]); strings.TrimSpace(string(public)) != want {
		t.Errorf("public key %q, want %q", public, want)
	}
}

func TestOddAndHugeTextStaysBoundedAndVerifies(t *testing.T) {
	c := open(t, t.TempDir())
	many := run("a", strings.Fields(strings.Repeat("\xfe\x01 ", 100_000))...)
	many.Meta = map[string]string{}
	for i := range 1000 {
		many.Meta["\xff"+strconv.Itoa(i)] = strings.Repeat("é ", 5000)
	}
	entries := []Entry{run("a", "cat", "caf\xe9\u2028<\x00"), run("a", strings.Repeat("x", 2<<20)), many}
	for _, entry := range entries {
		entry.Charter = strings.Repeat("€", 1000)
		must(t, c.Record(entry))
	}
	events := exported(t, c, "a").Events
	if want := "cat caf\\xe9\u2028<\x00"; events[0].Action != want {
		t.Errorf("action %q, want %q", events[0].Action, want)
	}
	for i, event := range events {
		original := evidence.PayloadDigest(entries[i].Action, entries[i].Args, entries[i].Meta)
		if !event.Redacted || event.PayloadHash != original || footprint(event) > 64<<10 {
			t.Errorf("event %d: redacted %v, payload %q, %d bytes", i, event.Redacted, event.PayloadHash, footprint(event))
		}
	}
}
