// Package sink copies the Chronicle to a file, a webhook or a collector.
//
// A sink has no queue. It reads the stored chain from a cursor, which moves
// only past what has been delivered, so no call waits for it and no outage or
// crash drops an event. The cursors are files, to keep off the database's write lock.
package sink

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/internal/durable"
	"github.com/runeward/runeward/internal/failpoint"
)

const (
	firstPause, longestPause = 100 * time.Millisecond, 10 * time.Second
	// gathering lets a command's events share a delivery, which then does not compete with it.
	gathering = 50 * time.Millisecond
	// parting is how long a daemon that stops goes on delivering.
	parting = 2 * time.Second
	// tolerableLag is how many events a working sink may be behind.
	tolerableLag = 1024
)

// Destination is where one sink leads.
type Destination struct {
	name, variable string
	// deliver returns how many of the events have arrived for good. That is all, unless it fails.
	deliver func(context.Context, []chronicle.Stored) (int, error)
}

// Set is the running sinks.
type Set struct {
	sinks   []*sink
	closing chan struct{}
	abandon context.CancelFunc
	running sync.WaitGroup
}

type sink struct {
	Destination
	record     *chronicle.Chronicle
	cursorPath string
	cursor     atomic.Uint64 // the last event delivered
	failure    atomic.Pointer[error]
}

// Start sends each destination all that it has not had.
func Start(record *chronicle.Chronicle, stateDir string, destinations []Destination) (*Set, error) {
	set := &Set{closing: make(chan struct{})}
	for _, destination := range destinations {
		s := &sink{Destination: destination, record: record, cursorPath: filepath.Join(stateDir, "sink-"+destination.name+".cursor")}
		if err := s.loadCursor(); err != nil {
			return nil, err
		}
		set.sinks = append(set.sinks, s)
	}
	var ctx context.Context
	ctx, set.abandon = context.WithCancel(context.Background())
	for _, s := range set.sinks {
		set.running.Go(func() { s.run(ctx, set.closing) })
	}
	return set, nil
}

// Close gives the sinks a moment to catch up. The next start does the rest.
func (set *Set) Close() {
	close(set.closing)
	defer time.AfterFunc(parting, set.abandon).Stop()
	set.running.Wait()
	set.abandon()
}

func (s *sink) loadCursor() error {
	text, err := os.ReadFile(s.cursorPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	head, err := s.record.Head()
	if err != nil {
		return err
	}
	cursor, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil || cursor > head {
		return fmt.Errorf("%s does not fit the Chronicle, which has %d events; remove it, and the sink gets them all again", s.cursorPath, head)
	}
	s.cursor.Store(cursor)
	return nil
}

func (s *sink) run(ctx context.Context, closing <-chan struct{}) {
	pause := firstPause
	for last := false; ; {
		grown := s.record.Grown()
		err := s.catchUp(ctx)
		if last {
			return
		}
		wait := gathering
		if err != nil {
			if s.failure.Swap(&err) == nil {
				slog.Warn("an audit sink fails; its events wait", "sink", s.name, "error", err)
			}
			wait, pause = pause, min(2*pause, longestPause)
		} else {
			pause = firstPause
			select {
			case <-grown:
			case <-closing:
			}
		}
		select {
		case <-time.After(wait):
		case <-closing:
			last = true
			_ = s.record.Flush() // what it cannot store is no event yet
		}
	}
}

func (s *sink) catchUp(ctx context.Context) error {
	for ctx.Err() == nil {
		events, err := s.record.Since(s.cursor.Load())
		if len(events) == 0 {
			return err
		}
		delivered, err := s.deliver(ctx, events)
		if delivered > 0 {
			failpoint.Hit("sink-delivered")
			s.failure.Store(nil)
			s.cursor.Store(events[delivered-1].Seq)
			err = errors.Join(err, durable.WriteFile(s.cursorPath, fmt.Appendln(nil, s.cursor.Load()), 0o600))
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Checks says of each sink whether it keeps up.
func (set *Set) Checks() (checks []api.Check) {
	for _, s := range set.sinks {
		cursor := s.cursor.Load()
		head, _ := s.record.Head() // fails only once the database is closed
		check := api.Check{Name: "audit " + s.name, Status: api.CheckOK, Message: fmt.Sprintf("it has had %d of %d events", cursor, head)}
		if failure := s.failure.Load(); failure != nil || head > cursor+tolerableLag {
			check.Status, check.Message = api.CheckWarn, fmt.Sprintf("it is %d events behind", head-cursor)
			check.Fix = "check what the daemon's " + s.variable + " names; the events are kept until it takes them"
			if failure != nil {
				check.Message += ": " + (*failure).Error()
			}
		}
		checks = append(checks, check)
	}
	return checks
}
