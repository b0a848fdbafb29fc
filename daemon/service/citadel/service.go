// Package citadel is what every door calls: it makes tasks, runs commands in
// them, and commits or discards their work.
//
// A record reaches disk before the caller hears of it, and names only layers
// that are already durable. A verdict is in the Chronicle before its action starts.
//
// Lock order: account.creating or collecting, citadel.mu, the folder's lock, account.layers,
// account.admitting, then Service.mu or account.mu, which are held only briefly.
package citadel

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/chronicle/sink"
	"github.com/runeward/runeward/daemon/hostconfig"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/sandbox/cgroup"
	"github.com/runeward/runeward/daemon/secret"
	"github.com/runeward/runeward/daemon/service/approval"
	"github.com/runeward/runeward/daemon/service/session"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker"
	"github.com/runeward/runeward/daemon/workspace"
)

// Parts are the mechanisms that the service directs.
type Parts struct {
	StateDir  string
	Socket    string
	Store     *store.Store
	Chronicle *chronicle.Chronicle
	Sinks     *sink.Set
	Layout    *workspace.Layout
	Sandboxes *sandbox.Manager
	Workers   *worker.Pool
	SecretKey *secret.Key
	Signer    []byte // the public key by which every Charter must be signed, if any
}

// Service is safe for concurrent use.
type Service struct {
	Parts
	Approvals   *approval.Queue
	Sessions    *session.Book
	config      atomic.Pointer[hostconfig.Config]
	protections []api.Check
	started     time.Time
	charters    policy.Cache

	// stopping ends when the daemon is told to stop; background counts what must finish first.
	stopping   context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
	turns      sync.WaitGroup
	tidyDue    chan struct{}

	// enrolling is held while an account is stored, so that mu never waits for the disk.
	enrolling sync.Mutex

	mu         sync.Mutex
	accounts   map[uint32]*account
	tenants    map[store.Tenancy]*account
	allowances map[uint32]*allowance // by patron
}

// Caller is who asks, and the way back to them.
type Caller struct {
	// User is the account that the call acts in. Visitor, if set, is the other one that it came as.
	identity.User
	visitor *identity.User
	// Acting is for whom a door speaks.
	Acting    api.Acting
	RequestID string
	// Signer is the public key by which the caller wants every Charter signed, if any.
	Signer []byte
	// Context ends when the caller hangs up.
	Context context.Context
	// Emit sends an event. It must tolerate a caller that has gone.
	Emit func(kind string, body any)

	// These answer the worker's [files.EventHold] and [files.EventJudge].
	holdCopy func() bool
	judge    func(api.Facts) api.Verdict
}

func (c Caller) notice(format string, args ...any) {
	c.Emit(api.EventNotice, fmt.Sprintf(format, args...))
}

// New loads the records and settles every commit that a crash interrupted.
func New(parts Parts, config *hostconfig.Config) (*Service, error) {
	s := &Service{
		Parts: parts, protections: parts.Sandboxes.Protections(), started: time.Now(),
		tidyDue: make(chan struct{}, 1), accounts: map[uint32]*account{}, tenants: map[store.Tenancy]*account{},
		allowances: map[uint32]*allowance{},
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	slots, err := s.Store.Slots()
	if err != nil {
		return nil, fmt.Errorf("read the owners: %w", err)
	}
	tenants, err := s.Store.Tenants()
	if err != nil {
		return nil, fmt.Errorf("read the tenants: %w", err)
	}
	for uid, slot := range slots {
		if _, err = s.openAccount(uid, slot, tenants[uid]); err != nil {
			return nil, err
		}
	}
	if err := s.Configure(config); err != nil {
		return nil, err
	}
	if s.Approvals, err = approval.Open(s.Store, s.Chronicle, slices.Collect(maps.Keys(slots))); err != nil {
		return nil, err
	}
	if s.Sessions, err = session.Open(s.Store, slices.Collect(maps.Keys(slots))); err != nil {
		return nil, err
	}
	s.settleInterrupted()
	s.background.Go(s.tidyForever)
	return s, nil
}

// settleInterrupted waits only so long: one owner's folder may be on a disk that hangs.
func (s *Service) settleInterrupted() {
	const patience = 20 * time.Second
	var settling sync.WaitGroup
	for _, c := range s.everyTask() {
		if c.record().Pending == nil {
			continue
		}
		c.mu.Lock()
		settling.Go(func() {
			defer c.mu.Unlock()
			c.logFailure("settle an interrupted commit", s.settlePending(s.onBehalfOf(c), c))
		})
	}
	s.settleHomes(&settling)
	waiting, done := context.WithTimeout(context.Background(), patience)
	go func() {
		settling.Wait()
		done()
	}()
	<-waiting.Done()
}

// Configure applies the administrator's settings.
func (s *Service) Configure(config *hostconfig.Config) error {
	if err := s.Sandboxes.LimitAll(config.Host); err != nil {
		return err
	}
	s.config.Store(config)
	return s.Sandboxes.LimitOwners(func(uid uint32) cgroup.Limits { return config.Allowance(uid).Limits })
}

// Ping returns once the service and its database have shown that they are not stuck.
func (s *Service) Ping() {
	s.everyAccount()
	s.Store.AcceptsWeaker()
}

// onBehalfOf is the caller for work that the daemon does on a task by itself.
func (s *Service) onBehalfOf(c *citadel) Caller {
	return Caller{User: c.record().User, Context: context.Background(), Emit: func(_ string, body any) {
		if notice, ok := body.(string); ok {
			slog.Warn(notice, "task", c.id)
		}
	}}
}

func (s *Service) everyAccount() []*account {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.accounts))
}

func (s *Service) everyTask() (all []*citadel) {
	for _, owner := range s.everyAccount() {
		all = append(all, owner.list()...)
	}
	return all
}

// Interrupt ends running commands, telling their callers why, and refuses new
// ones. Commits go on.
func (s *Service) Interrupt() { s.stop() }

// Close puts every task to sleep. The doors have closed, and their calls have returned.
func (s *Service) Close() {
	s.stop()
	s.turns.Wait()
	var sleeping sync.WaitGroup
	for _, c := range s.everyTask() {
		sleeping.Go(func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.shutDown()
			c.disk.Wait()
		})
	}
	sleeping.Wait()
	s.background.Wait()
	s.Approvals.Close()
}
