package citadel

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/sandbox/cgroup"
	"github.com/runeward/runeward/daemon/service/limit"
	"github.com/runeward/runeward/daemon/store"
)

// limitScope is who a record of [store.Limits] is for.
type limitScope struct {
	origin api.LimitOrigin
	name   string
}

func (s limitScope) key() string { return string(s.origin) + " " + s.name }

// limitScopes lists the scopes that apply, the widest first.
func limitScopes(cohort, task string) []limitScope {
	all := []limitScope{{api.FromGlobal, "all"}, {api.FromCohort, cohort}, {api.FromTask, task}}
	return slices.DeleteFunc(all, func(scope limitScope) bool { return scope.name == "" })
}

// limitBook keeps an owner's settings at hand, since every command asks for them.
type limitBook struct {
	mu       sync.Mutex
	settings map[string]map[string]float64 // by scope; nil until it is loaded
	damaged  []string
	changed  chan struct{} // closed by the next change
}

// load needs b.mu.
func (b *limitBook) load(db *store.Store, uid uint32) error {
	if b.settings != nil {
		return nil
	}
	settings, damaged, err := store.Limits.All(db, uid)
	if err == nil {
		b.settings, b.damaged, b.changed = settings, damaged, make(chan struct{})
	}
	return err
}

// resolveLimits returns the limits in force, and a channel that is closed when they may have changed.
func (s *Service) resolveLimits(a *account, scopes []limitScope, rations charter.Rationing) (limit.Set, <-chan struct{}, error) {
	book := &a.limits
	book.mu.Lock()
	defer book.mu.Unlock()
	if err := book.load(s.Store, a.uid); err != nil {
		return nil, nil, err
	}
	set := limit.Defaults()
	for _, scope := range scopes {
		if slices.Contains(book.damaged, scope.key()) {
			return nil, nil, api.Errorf(api.KindEnvironment, "the stored %s limits are damaged", scope.origin).
				WithFix("set them again with `runeward limits`")
		}
		set.Override(book.settings[scope.key()], scope.origin)
	}
	set.Narrow(limit.CPU, rations.CPUs, api.FromCharter)
	set.Narrow(limit.Memory, float64(rations.Memory), api.FromCharter)
	return set, book.changed, nil
}

func (e *execution) limits() (limit.Set, <-chan struct{}, error) {
	c := e.citadel
	return e.resolveLimits(c.account, limitScopes(c.record().Cohort, c.id), e.terms.policy.Rationing())
}

func kernelLimits(set limit.Set) cgroup.Limits {
	return cgroup.Limits{CPUs: set[limit.CPU].Value, Memory: int64(set[limit.Memory].Value)}
}

// Limits stores the settings of a request, which reach the commands that are running, and describes the outcome.
func (s *Service) Limits(caller Caller, request api.LimitsRequest) (result api.Limits, err error) {
	a, err := s.account(caller.UID)
	if err != nil {
		return result, err
	}
	var c *citadel
	record := &store.Task{Cohort: request.Cohort}
	switch {
	case request.Task != "" && request.Cohort != "":
		err = api.Errorf(api.KindRequest, "a task and a cohort were both named").WithFix("drop one")
	case request.Task != "":
		if c, err = s.find(caller, api.TaskRef{Name: request.Task}); err == nil {
			record = c.record()
		}
	case request.Cohort != "":
		err = checkCohort(request.Cohort)
	}
	if err != nil {
		return result, err
	}
	layers, err := s.readLayers(caller, a, record)
	if err != nil {
		return result, err
	}
	scopes, rations := limitScopes(record.Cohort, record.ID), policy.New(layers...).Rationing()
	if len(request.Settings) > 0 {
		if err := s.setLimits(caller, a, scopes[len(scopes)-1], request.Settings); err != nil {
			return result, err
		}
	}
	set, _, err := s.resolveLimits(a, scopes, rations)
	if err != nil {
		return result, err
	}
	return api.Limits{Task: record.ID, Cohort: record.Cohort, Limits: s.describeLimits(a, c, set, rations)}, nil
}

func (s *Service) setLimits(caller Caller, a *account, scope limitScope, words []string) error {
	book := &a.limits
	book.mu.Lock()
	defer book.mu.Unlock()
	if err := book.load(s.Store, a.uid); err != nil {
		return err
	}
	next, err := limit.Settings(book.settings[scope.key()]).With(words, scope.origin)
	if err != nil {
		return err
	}
	if err := s.Sandboxes.CheckLimits(cgroup.Limits{CPUs: next[string(limit.CPU)], Memory: int64(next[string(limit.Memory)])}); err != nil {
		return err
	}
	event := callerEvent(caller, "limits", strings.Join(words, " "), "scope", scope.key())
	if scope.origin == api.FromTask {
		event.Task = scope.name
	}
	if err := s.transact(func(tx *bbolt.Tx) error { return store.Limits.Put(tx, a.uid, scope.key(), next) }, event); err != nil {
		return err
	}
	book.settings[scope.key()] = next
	book.damaged = slices.DeleteFunc(book.damaged, func(key string) bool { return key == scope.key() })
	close(book.changed)
	book.changed = make(chan struct{})
	return nil
}

// describeLimits accepts a nil task.
func (s *Service) describeLimits(a *account, c *citadel, set limit.Set, rations charter.Rationing) (described []api.Limit) {
	config := s.config.Load()
	set.Narrow(limit.Memory, float64(config.MemoryLimit(a.patron())), api.FromAllowance)
	set.Narrow(limit.Disk, float64(config.Allowance(a.patron()).Disk), api.FromAllowance)
	used := map[limit.Field]float64{}
	if c != nil {
		used[limit.Task] = c.tally().AgentTime.Seconds()
	}
	for _, field := range limit.Fields() {
		described = append(described, set.Describe(field, used[field]))
	}
	described = append(described, api.Limit{Field: limit.GPU, Text: "off", Origin: api.FromDefault})
	if c != nil {
		described = append(described, c.describeRations(rations)...)
	}
	return described
}

// forgetLimits deletes what limits and rations keep of a task.
func (c *citadel) forgetLimits(tx *bbolt.Tx) error {
	return errors.Join(
		store.Limits.Delete(tx, c.account.uid, limitScope{api.FromTask, c.id}.key()),
		store.Tallies.Delete(tx, c.account.uid, c.id))
}
