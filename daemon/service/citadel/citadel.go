package citadel

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/authority"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/workspace"
)

const reasonStopped = "the task was stopped"

// citadel is a task as it lives in memory.
type citadel struct {
	actors  principals
	service *Service
	account *account
	id      string
	untried bool // it was made with what only its sandbox can show to work

	// These change under mu, and can be read without it.
	stored  atomic.Pointer[store.Task] // never modified in place
	running atomic.Int32               // commands
	awake   atomic.Bool
	sealDue atomic.Bool // steps wait to be synced

	issuer atomic.Pointer[authority.Authority] // set once
	ports  ports
	probed atomic.Pointer[[]string] // capabilities

	engaged atomic.Bool                // an agent has claimed the task
	agent   atomic.Pointer[engagement] // while its command runs
	turn    atomic.Pointer[turn]

	regime  atomic.Pointer[regime] // nil until its Charters are first read
	planned atomic.Pointer[recentPlan]
	cuts    atomic.Int32 // of steps

	fetched fetched
	calls   callCounts
	rations rationBook
	rest    rest

	conversation conversation
	commandTurns commandTurns

	mu       sync.Mutex
	disk     *workspace.Disk
	resident *room   // the sandbox that stays between commands
	rooms    []*room // every sandbox, the resident one included
	idle     *time.Timer
	idleAt   time.Time
	// idleAfter is what the latest command's Charters make of the host's timeout.
	idleAfter time.Duration
	// pinned keeps the copy exposed for an owner who has asked for its path.
	pinned bool
	// touched says that the copy may have strays.
	touched      bool
	nextAdoption time.Time
	unconfined   int // commands that run without the sandbox
	veiling      veiling
}

func (s *Service) mountHost() workspace.Host {
	return workspace.Host{Stage: s.Sandboxes.Stage, IDMap: s.Sandboxes.IDMap}
}

func (s *Service) newCitadel(a *account, record *store.Task) *citadel {
	c := &citadel{service: s, account: a, id: record.ID, disk: s.Layout.Disk(s.mountHost(), a.uid, record.ID)}
	c.stored.Store(record)
	c.touched = !record.Created.After(s.started) // an earlier daemon may have exposed it
	if c.rest.activeAt = time.Now(); !record.Created.After(s.started) {
		c.rest.asleep, c.rest.sleptAt = true, s.started
	}
	return c
}

func (c *citadel) record() *store.Task { return c.stored.Load() }
func (c *citadel) removed() bool       { return !c.record().Removed.IsZero() }

func (c *citadel) describe() api.Task {
	record := c.record()
	task := api.Task{
		ID: c.id, Name: record.Name, Cohort: record.Cohort, Owner: c.account.uid, Folder: record.Folder.Path, Exclude: record.Folder.Exclude,
		Created: record.Created, Awake: c.awake.Load(), Running: int(c.running.Load()),
	}
	if record.Charter != nil {
		task.Charter = record.Charter.Name
	}
	return task
}

// lock takes c.mu for a task that is still there.
func (c *citadel) lock() error {
	c.mu.Lock()
	if c.removed() {
		c.mu.Unlock()
		return errRemoved(c.id)
	}
	return nil
}

// refuseIfBusy guards whatever changes the copy's layers. It needs c.mu.
func (c *citadel) refuseIfBusy(action string) error {
	if c.running.Load() == 0 {
		return nil
	}
	busy := api.Errorf(api.KindBusy, "cannot %s: a command is running in task %s", action, c.id)
	if c.unconfined > 0 {
		return busy.WithFix("wait for it, or end it where you started it: it runs without the sandbox")
	}
	return busy.WithFix("wait for it, or end it with `runeward stop %s`", c.id)
}

// event starts a Chronicle entry about the task, for something that is allowed.
func (c *citadel) event(caller Caller, tool, action string, meta ...string) chronicle.Entry {
	entry := callerEvent(caller, tool, action, meta...)
	entry.Owner, entry.Task = c.account.uid, c.id
	if tenant := c.account.tenant(); tenant != "" {
		entry.Meta["tenant"] = tenant
		c.actors.add(caller)
	}
	entry.Secrets = c.fetched.secrets()
	if regime := c.regime.Load(); regime != nil {
		entry.Regime = regime.Regime
	}
	if tool == "workspace" {
		addMeta(&entry, "steps", c.record().Copy.Steps.Layer) // what leads from a commit to the steps that it takes
	}
	if labels := c.record().Origin.Labels; labels != (api.Labels{}) {
		labelEvent(&entry, labels)
	}
	if charter := c.record().Charter; charter != nil {
		entry.Charter = charter.Name
	}
	return entry
}

// update changes the record and notes why, in one transaction. It needs c.mu.
// Edit gets a copy whose slices it may append to.
func (c *citadel) update(edit func(*bbolt.Tx, *store.Task) error, events ...chronicle.Entry) error {
	next := *c.record()
	next.Checkpoints, next.Discards = slices.Clone(next.Checkpoints), slices.Clone(next.Discards)
	err := c.service.transact(func(tx *bbolt.Tx) error {
		if err := edit(tx, &next); err != nil {
			return err
		}
		return store.Tasks.Put(tx, c.account.uid, c.id, next)
	}, events...)
	if err == nil {
		c.stored.Store(&next)
	}
	return err
}

func (c *citadel) restartIdleTimer() {
	timeout := cmp.Or(c.idleAfter, c.service.config.Load().IdleTimeout)
	c.idleAt = time.Now().Add(timeout)
	c.rest.touch()
	if c.idle == nil {
		c.idle = time.AfterFunc(timeout, c.sleepIfIdle)
	} else {
		c.idle.Reset(timeout)
	}
}

func (c *citadel) sleepIfIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running.Load() > 0 || time.Now().Before(c.idleAt) || c.service.stopping.Err() != nil {
		return
	}
	if c.commandTurns.busy() { // one waits for approval
		c.restartIdleTimer()
		return
	}
	c.logFailure("sleep", c.sleep())
	if c.record().Persists && c.rest.lieDown() {
		c.service.Chronicle.Witness(c.sleepEvent(c.service.onBehalfOf(c), reasonIdle))
	}
	if !c.pinned && c.disk.Unmount(false) != nil {
		c.restartIdleTimer() // someone is inside the exposed copy
	}
}

// sleep ends every process of the task. It needs c.mu.
func (c *citadel) sleep() error {
	defer c.disk.UnmountCaches()
	for _, r := range c.rooms {
		if r.commands == 0 {
			r.endBecause("the task went to sleep") // for the record of its host.command
		}
	}
	return c.closeRooms()
}

// shutDown leaves nothing of the task in the kernel, but for overlays that
// [workspace.Disk.Wait] awaits, since unmounting one syncs the disk. It needs c.mu.
func (c *citadel) shutDown() {
	if c.idle != nil {
		c.idle.Stop()
	}
	c.pinned = false
	c.closePorts(c.service.onBehalfOf(c), "the task was shut down")
	c.conversation.announce()
	c.service.Chronicle.Rouse(c.id) // its followers end if it was removed
	c.logFailure("shut down", errors.Join(c.sleep(), c.disk.Unmount(true)))
}

func (c *citadel) logFailure(action string, err error) {
	if err != nil {
		slog.Error(action, "task", c.id, "error", err)
	}
}

// Stop ends a task's commands and puts it to sleep.
func (s *Service) Stop(caller Caller, ref api.TaskRef) (api.Task, error) {
	c, err := s.findAsAdmin(caller, ref)
	if err != nil {
		return api.Task{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.rooms {
		r.endBecause(reasonStopped)
	}
	if t := c.turn.Load(); t != nil {
		t.cancel() // its command may be about to start
	}
	c.commandTurns.cancelAll()
	c.closePorts(caller, "the task was stopped")
	if c.record().Persists && c.rest.lieDown() || c.awake.Load() {
		s.Chronicle.Witness(c.sleepEvent(caller, reasonManual))
	}
	if c.unconfined > 0 {
		caller.notice("a command that runs without the sandbox goes on; end it where you started it")
	}
	err = c.sleep()
	c.fetched.forget()
	c.pinned = false
	c.restartIdleTimer()
	return c.describe(), err
}

// acquire finds a task and locks it, with no commit left unsettled.
func (s *Service) acquire(caller Caller, ref api.TaskRef) (*citadel, error) {
	c, err := s.find(caller, ref)
	if err != nil {
		return nil, err
	}
	return c, s.lockSettled(caller, c)
}

// findLocked returns with c.mu held, unless it fails.
func (s *Service) findLocked(caller Caller, ref api.TaskRef) (*citadel, error) {
	c, err := s.find(caller, ref)
	if err != nil {
		return nil, err
	}
	return c, c.lock()
}

// acquireToRead is acquire, except that a commit which cannot be settled does not hide the work.
func (s *Service) acquireToRead(caller Caller, ref api.TaskRef) (*citadel, error) {
	c, err := s.findLocked(caller, ref)
	if err != nil {
		return nil, err
	}
	if err := s.settlePending(caller, c); err != nil {
		caller.notice("%v; the copy is read-only until then", err)
	}
	return c, nil
}

func (s *Service) lockSettled(caller Caller, c *citadel) error {
	if err := c.lock(); err != nil {
		return err
	}
	err := s.settlePending(caller, c)
	if err != nil {
		c.mu.Unlock()
	}
	return err
}
