package citadel

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/service/budget"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/internal/lexical"
)

// account is one owner's share of the service.
type account struct {
	uid, slot uint32
	tenancy   store.Tenancy
	damaged   []string // ids of tasks whose records cannot be read

	// creating is held from finding that a folder has no task to making one.
	creating sync.Mutex
	// admitting is held from checking a new task's name and allowance to recording it. It is that of shared.
	admitting *sync.Mutex
	// collecting keeps two collections from deleting the same tree.
	collecting sync.Mutex
	// renewing is held while an agent's login is renewed.
	renewing sync.Mutex
	// layers is read-locked while a layer exists that no record names yet.
	layers sync.RWMutex

	shared     *allowance
	ledger     *budget.Ledger
	limits     limitBook
	counts     counts
	secrets    keyring
	registries registryBook
	images     imageLocks

	mu      sync.Mutex
	tasks   map[string]*citadel // removed ones too
	folders map[string]*sync.Mutex
}

func (s *Service) loadAccount(uid, slot uint32) (*account, error) {
	records, damaged, err := store.Tasks.All(s.Store, uid)
	if err != nil {
		return nil, fmt.Errorf("read the tasks of uid %d: %w", uid, err)
	}
	if len(damaged) > 0 {
		slog.Error("task records are unreadable; their files are kept", "uid", uid, "tasks", damaged)
	}
	a := &account{uid: uid, slot: slot, damaged: damaged, tasks: map[string]*citadel{}, folders: map[string]*sync.Mutex{}}
	if a.ledger, err = budget.Open(s.Store, uid); err != nil {
		return nil, err
	}
	for id, record := range records {
		a.tasks[id] = s.newCitadel(a, &record)
	}
	return a, nil
}

// account returns the caller's account, which its first call makes.
func (s *Service) account(uid uint32) (*account, error) {
	if a := s.knownAccount(uid); a != nil {
		return a, nil
	}
	s.enrolling.Lock()
	defer s.enrolling.Unlock()
	if a := s.knownAccount(uid); a != nil {
		return a, nil
	}
	slot, err := s.Store.AddOwner(uid)
	if err != nil {
		return nil, err
	}
	return s.openAccount(uid, slot, store.Tenancy{})
}

// openAccount makes a stored owner known.
func (s *Service) openAccount(uid, slot uint32, tenancy store.Tenancy) (*account, error) {
	a, err := s.loadAccount(uid, slot)
	if err != nil {
		return nil, err
	}
	a.tenancy = tenancy
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.allowances[a.patron()] == nil {
		s.allowances[a.patron()] = &allowance{}
	}
	a.shared = s.allowances[a.patron()]
	s.accounts[uid], a.admitting = a, &a.shared.admitting
	if a.tenant() != "" {
		s.tenants[tenancy] = a
	}
	return a, nil
}

func (s *Service) knownAccount(uid uint32) *account {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.accounts[uid]
}

func (a *account) owner(user identity.User) identity.Owner {
	return identity.Owner{User: user, Slot: a.slot}
}

// list returns every task, removed ones too, in no order.
func (a *account) list() []*citadel {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.tasks))
}

func (a *account) byID(id string) *citadel {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tasks[id]
}

func (a *account) live() []*citadel { return slices.DeleteFunc(a.list(), (*citadel).removed) }

// lockFolder keeps other scans and commits of the owner's off a folder.
func (a *account) lockFolder(path string) (unlock func()) {
	a.mu.Lock()
	lock := a.folders[path]
	if lock == nil {
		lock = &sync.Mutex{}
		a.folders[path] = lock
	}
	a.mu.Unlock()
	lock.Lock()
	a.layers.RLock()
	return func() {
		a.layers.RUnlock()
		lock.Unlock()
	}
}

// match returns the tasks that a reference can mean.
func match(tasks []*citadel, ref api.TaskRef) []*citadel {
	var best []*citadel
	bestRank := 0
	for _, c := range tasks {
		rank := matchRank(c.record(), ref)
		if rank > bestRank {
			best, bestRank = nil, rank
		}
		if rank > 0 && rank == bestRank {
			best = append(best, c)
		}
	}
	return best
}

// matchRank prefers an id to a name to a prefix, and a nearer folder to a farther one.
func matchRank(record *store.Task, ref api.TaskRef) int {
	switch folder := record.Folder.Path; {
	case ref.Name == "" && folder != "" && lexical.Within(ref.Cwd, folder):
		return len(folder)
	case ref.Name == "":
		return 0
	case ref.Name == record.ID:
		return 3
	case ref.Name == record.Name:
		return 2
	case strings.HasPrefix(record.ID, strings.ToLower(ref.Name)):
		return 1
	}
	return 0
}

// find returns the one live task of the caller's that ref means.
func (s *Service) find(caller Caller, ref api.TaskRef) (*citadel, error) {
	a, err := s.account(caller.UID)
	if err != nil {
		return nil, err
	}
	if c := a.byID(ref.Name); c != nil && !c.removed() {
		return c, nil
	}
	switch found := match(a.live(), ref); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		ambiguous := api.Errorf(api.KindAmbiguous, "%d tasks fit", len(found)).WithFix("name one by its id")
		ambiguous.Choices = describeAll(found)
		return nil, ambiguous
	case ref == api.TaskRef{}:
		return nil, api.Errorf(api.KindRequest, "no task was named").WithFix("give its id")
	case ref.Name == "":
		return nil, api.Errorf(api.KindNotFound, "no task on %s", ref.Cwd).
			WithFix("make one with `runeward new`, or name one from `runeward tasks`")
	case len(match(a.list(), ref)) > 0:
		return nil, errRemoved(ref.Name)
	case slices.Contains(a.damaged, ref.Name):
		return nil, api.Errorf(api.KindEnvironment, "the record of task %s is damaged; its files are kept", ref.Name).
			WithFix("ask an administrator to restore state.db from a backup")
	}
	return nil, api.Errorf(api.KindNotFound, "no task %s", ref.Name).WithFix("`runeward tasks` lists yours")
}

func errRemoved(name string) error {
	return api.Errorf(api.KindNotFound, "task %s was removed", name).WithFix("`runeward restore %s` brings it back", name)
}

// findAsAdmin is find, except that an administrator can name anyone's task by its full id.
func (s *Service) findAsAdmin(caller Caller, ref api.TaskRef) (*citadel, error) {
	c, err := s.find(caller, ref)
	if !api.IsKind(err, api.KindNotFound) || !caller.IsAdmin() {
		return c, err
	}
	if c := s.anyonesTask(ref.Name); c != nil && !c.removed() {
		return c, nil
	}
	return nil, err
}

func (s *Service) anyonesTask(id string) *citadel {
	for _, a := range s.everyAccount() {
		if c := a.byID(id); c != nil {
			return c
		}
	}
	return nil
}

// seesAll reports whether the caller may list every task and read every Chronicle.
func (s *Service) seesAll(caller Caller) bool {
	return caller.IsAdmin() || !caller.IsTenant() && s.config.Load().IsAuditor(caller.User)
}

func describeAll(tasks []*citadel) []api.Task {
	described := make([]api.Task, len(tasks))
	for i, c := range tasks {
		described[i] = c.describe()
	}
	slices.SortFunc(described, func(x, y api.Task) int {
		return cmp.Or(x.Created.Compare(y.Created), cmp.Compare(x.ID, y.ID))
	})
	return described
}

// Tasks lists the caller's tasks, oldest first.
func (s *Service) Tasks(caller Caller, request api.TasksRequest) ([]api.Task, error) {
	if caller.IsTenant() {
		var live []*citadel
		for _, a := range s.reachable(caller) {
			live = append(live, a.live()...)
		}
		return describeAll(live), nil
	}
	if request.All {
		if !s.seesAll(caller) {
			return nil, errNotAdmin("list other users' tasks")
		}
		return describeAll(slices.DeleteFunc(s.everyTask(), (*citadel).removed)), nil
	}
	a, err := s.account(caller.UID)
	if err != nil {
		return nil, err
	}
	for _, id := range a.damaged {
		caller.notice("the record of task %s is damaged; its files are kept", id)
	}
	return describeAll(a.live()), nil
}

func errNotAdmin(action string) error {
	return api.Errorf(api.KindPermission, "only an administrator may %s", action).
		WithFix("use sudo, or join the group %s", identity.AdminGroup)
}
