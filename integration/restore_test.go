package integration

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/integration/harness"
)

// editState restarts the daemon, and changes its database while it is down.
func editState(t *testing.T, d *harness.Daemon, edit func(*store.Store) error) {
	t.Helper()
	d.Stop()
	database, err := store.Open(d.StateDir)
	harness.Check(t, err)
	failure := edit(database)
	harness.Check(t, database.Close())
	harness.Check(t, failure)
	d.Restart()
}

func TestDiscardedWorkComesBack(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, d *harness.Daemon, s *harness.Session) {
		s.Write(".gitignore", "*.log\n")
		task := s.NewTask()
		s.Inside("echo the work > work; echo ignored > build.log; echo home > ~/note")
		inside := copyTree(t, s)
		for _, verb := range []string{"rollback", "rm"} {
			s.Must(verb).WantStdout("runeward restore " + task)
			s.Must("gc")
			d.Restart()
			s.Must("restore", "--list").WantStdout(task, verb)
			s.Must("restore", task).WantStdout("restored")
			wantEqual(t, "the copy after "+verb+" and restore", copyTree(t, s), inside)
		}
		s.Inside("grep -q home ~/note")

		// Control: this is the one way to lose it.
		s.Must("rollback")
		s.Run("gc", "--discards").WantCode(1).WantStderr("--yes")
		wantEqual(t, "the work is stored", storedAnywhere(d.StateDir, "the work\n"), true)
		s.Must("gc", "--discards", "--yes").WantStdout("1 discard")
		wantEqual(t, "the work is stored", storedAnywhere(d.StateDir, "the work\n"), false)
		s.Run("restore").WantCode(1).WantStderr("nothing to restore")
	})
}

func TestRestoreKeepsWhatItDisplaces(t *testing.T) {
	_, s := memberProject(t, harness.Options{})
	for _, name := range []string{"first", "second"} {
		s.Inside("touch " + name)
		s.Must("rollback")
	}
	s.Inside("touch third")
	for _, name := range []string{"second", "first", "third"} {
		s.Must("restore")
		wantChanges(t, s, "+ "+name)
	}
}

func TestDiscardsLastSevenDays(t *testing.T) {
	const week = 7 * 24 * time.Hour
	d, s := memberProject(t, harness.Options{})
	task := s.NewTask()
	s.Inside("touch work")
	s.Must("rollback")
	s.Must("rm")
	keptAt := func(age time.Duration) int {
		editState(t, d, func(database *store.Store) error {
			record, _ := store.Tasks.Get(database, s.User.UID, task)
			record.Removed = time.Now().Add(-age)
			record.Discards[0].Time = record.Removed
			return database.Update(func(tx *bbolt.Tx) error { return store.Tasks.Put(tx, s.User.UID, task, record) })
		})
		s.Must("gc")
		var kept []api.Discard
		s.JSON(&kept, "restore", "--list")
		return len(kept)
	}
	wantEqual(t, "discards just under a week old", keptAt(week-time.Hour), 2)
	wantEqual(t, "discards just over a week old", keptAt(week+time.Hour), 0)
}

func TestGCSparesAnOwnerWithAnUnreadableRecord(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	other := d.As(harness.Other).In("project")
	for _, owner := range []*harness.Session{s.In("../removed"), other} {
		owner.Inside("echo discarded by " + owner.User.Name + " > file")
		owner.Must("rm")
	}
	task := s.NewTask()
	s.Inside("touch work")
	swapRecord := func(replacement []byte) (old []byte) {
		editState(t, d, func(database *store.Store) error {
			return database.Update(func(tx *bbolt.Tx) error {
				tasks := tx.Bucket([]byte("owners")).Bucket(binary.BigEndian.AppendUint32(nil, s.User.UID)).Bucket([]byte(store.Tasks))
				old = slices.Clone(tasks.Get([]byte(task)))
				return tasks.Put([]byte(task), replacement)
			})
		})
		return old
	}

	record := swapRecord([]byte("\xffdamaged"))
	s.Run("status", task).WantCode(1).WantStderr("damaged", "files are kept")
	s.Must("gc", "--discards", "--yes").WantStderr("nothing was deleted")
	other.Must("gc", "--discards", "--yes")
	wantEqual(t, "this owner's discard is stored", storedAnywhere(d.StateDir, "discarded by member\n"), true)
	wantEqual(t, "the other's discard is stored", storedAnywhere(d.StateDir, "discarded by other\n"), false)

	swapRecord(record)
	wantChanges(t, s, "+ work")
}
