package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/integration/harness"
)

const (
	largeChronicle = 1_000_000
	ownEvents      = 1000
	otherTasks     = 1000
	verifiedEvents = 50_000
	// bulkTask is one of the others, whose export is verified.
	bulkTask = "b0000000"
)

// chronicleRows reads the same task from two daemons. In one Chronicle its events lie evenly among the other tasks'.
func chronicleRows(l *lab) []row {
	large, bulk := largeChronicle, verifiedEvents
	if l.quick {
		large, bulk = large/50, bulk/50
	}
	crowded, alone := l.withChronicle(large, bulk), l.withChronicle(ownEvents, 0)
	var rows []row
	for _, verb := range [][]string{{"log"}, {"chronicle", "export"}} {
		read := func(p place, name string) *contender {
			argv := append(append([]string{"runeward"}, verb...), "history")
			if count := strings.Count(p.output(argv...), "go test"); count < ownEvents {
				l.Fatalf("%q shows only %d commands", argv, count)
			}
			return p.contender(name, argv...)
		}
		ours, small := read(crowded, ""), read(alone, "a Chronicle of that task alone")
		l.race(40, ours, small)
		work := fmt.Sprintf("`%s`, a task's %d events among %d", strings.Join(verb, " "), ownEvents, large)
		rows = append(rows, timeRow(work, ours, small).atMost(1.1, "1.1"))
	}

	crowded.output("runeward", "chronicle", "export", bulkTask, "-o", "bulk.json")
	verify := func(name string, cores int) *contender {
		return &contender{name: name, run: func() time.Duration {
			return crowded.expect(fmt.Sprint("verified ", bulk), "env", fmt.Sprint("GOMAXPROCS=", cores), "runeward", "chronicle", "verify", "bulk.json")
		}}
	}
	cores := runtime.NumCPU()
	all, one := verify("", cores), verify("one core", 1)
	l.race(5, all, one)
	wanted := 0.8 * float64(cores)
	work := fmt.Sprintf("`chronicle verify`, %d events on %d cores", bulk, cores)
	return append(rows, rateRow(work, float64(bulk), " events/s", all, one).atLeast(wanted, fmt.Sprintf("%.1f", wanted)))
}

// withChronicle starts a daemon with so many events. Root has a task called history there, which has ownEvents of them.
func (l *lab) withChronicle(events, bulk int) place {
	daemon := harness.Start(l.T, harness.Options{})
	p := place{l, daemon.As(harness.Root).In("project")}
	cached := filepath.Join(l.tools.cache, fmt.Sprintf("chronicle-%d-format-%d", events, store.Format))
	if _, err := os.Stat(cached); err != nil {
		id := p.taskID(p.output("runeward", "new", "--name", "history"))
		daemon.Stop()
		l.check(fillChronicle(daemon.StateDir, id, events, bulk))
		l.check(errors.Join(os.RemoveAll(cached+".new"), copyRecords(daemon.StateDir, cached+".new")))
		l.check(os.Rename(cached+".new", cached))
	} else {
		daemon.Stop()
	}
	l.check(copyRecords(cached, daemon.StateDir))
	daemon.Restart()
	return p
}

func copyRecords(from, to string) error {
	err := os.MkdirAll(to, 0o755)
	for _, name := range []string{store.FileName, "ledger.key"} {
		err = errors.Join(err, copyPrivately(filepath.Join(from, name), filepath.Join(to, name)))
	}
	return err
}

func copyPrivately(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

func fillChronicle(stateDir, own string, events, bulk int) error {
	const perTransaction = 5000
	db, err := store.Open(stateDir)
	if err != nil {
		return err
	}
	defer db.Close()
	record, err := chronicle.Open(db.DB, stateDir)
	if err != nil {
		return err
	}
	db.AllocSize = 64 << 20
	for done := 0; done < events && err == nil; done += perTransaction {
		entries := make([]chronicle.Entry, min(perTransaction, events-done))
		for i := range entries {
			n := done + i
			task := fmt.Sprintf("a%07x", n*otherTasks/events)
			if n%(events/ownEvents) == 0 {
				task = own
			} else if bulk > 0 {
				task, bulk = bulkTask, bulk-1
			}
			argv := []string{"go", "test", "./package" + strconv.Itoa(n%10)}
			entries[i] = chronicle.Entry{
				Task: task, Tool: "shell", Action: strings.Join(argv, " "), Args: argv, Verdict: "allow", ExitCode: -1,
				Meta: map[string]string{"actor": "uid:0", "request_id": fmt.Sprintf("%016x", n), "rule": "default"},
			}
		}
		err = db.Update(func(tx *bbolt.Tx) error { return record.RecordIn(tx, entries...) })
	}
	return errors.Join(err, record.Close())
}
