package citadel

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/store"
)

// maxTenants keeps a user who is no administrator from using up the host's ranges of ids.
const maxTenants = 64

// Act returns the caller as whom a door speaks. A tenant's first call makes its account.
func (s *Service) Act(caller Caller, acting api.Acting) (Caller, error) {
	caller.Acting, caller.RequestID = acting, cmp.Or(acting.RequestID, caller.RequestID)
	if acting.Tenant == "" {
		return caller, nil
	}
	a, err := s.tenantAccount(caller.User, acting.Tenant)
	if err != nil {
		return caller, err
	}
	caller.User = caller.AsTenant(acting.Tenant, a.uid)
	return caller, nil
}

func (s *Service) tenantAccount(patron identity.User, name string) (*account, error) {
	tenancy := store.Tenancy{Patron: patron.UID, Name: name}
	known := func() *account {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.tenants[tenancy]
	}
	if a := known(); a != nil {
		return a, nil
	}
	if _, err := s.account(patron.UID); err != nil {
		return nil, err
	}
	s.enrolling.Lock()
	defer s.enrolling.Unlock()
	if a := known(); a != nil {
		return a, nil
	}
	if len(s.household(patron.UID)) > maxTenants && !patron.IsAdmin() {
		return nil, api.Errorf(api.KindCapacity, "uid %d has %d tenants, which is the limit", patron.UID, maxTenants).
			WithFix("give the principal a tenant that exists, or serve as an administrator")
	}
	uid, slot, err := s.Store.AddTenant(tenancy)
	if err != nil {
		return nil, err
	}
	return s.openAccount(uid, slot, tenancy)
}

// tenant is the name of the account's tenant, or empty for a Unix user's own.
func (a *account) tenant() string { return a.tenancy.Name }

// patron is the Unix user that the account is, or lies beneath.
func (a *account) patron() uint32 {
	if a.tenant() == "" {
		return a.uid
	}
	return a.tenancy.Patron
}

// household returns a Unix user's account and its tenants', which share one allowance.
func (s *Service) household(patron uint32) []*account {
	return slices.DeleteFunc(s.everyAccount(), func(a *account) bool { return a.patron() != patron })
}

// allowance is what the accounts of a household keep together.
type allowance struct {
	meter     diskMeter
	admitting sync.Mutex
}

// householdTasks returns the live tasks of an account's household.
func (s *Service) householdTasks(a *account) (live []*citadel) {
	for _, member := range s.household(a.patron()) {
		live = append(live, member.live()...)
	}
	return live
}

// asker is who the call came as, whichever account it has been switched to.
func (c Caller) asker() identity.User {
	if c.visitor != nil {
		return *c.visitor
	}
	return c.User
}

// actor names who asks, for records.
func (c Caller) actor() string {
	return cmp.Or(c.Acting.Name, c.asker().Tenant, fmt.Sprintf("uid:%d", c.asker().UID))
}

// via names the Unix user whose door has named the actor, if one has: it could choose any name.
func (c Caller) via() string {
	if c.Acting.Name == "" && c.Acting.Tenant == "" {
		return ""
	}
	return fmt.Sprintf("uid:%d", c.asker().Unix().UID)
}

// reaches reports whether the caller may act in an account. No token reaches a Unix user's own, and nobody
// another patron's tenant: its Charters and workers would be handed the caller's environment.
func (c Caller) reaches(a *account) bool {
	switch who := c.asker(); {
	case a.uid == who.UID:
		return true
	case a.tenant() == "":
		return false
	case !who.IsTenant():
		return a.patron() == who.UID
	default:
		return c.Acting.Admin && a.patron() == who.Patron
	}
}

// audits reports whether the caller may read an account's records, short of seeing everyone's.
func (c Caller) audits(a *account) bool {
	who := c.asker()
	return c.reaches(a) || who.IsTenant() && c.Acting.Auditor && a.tenant() != "" && a.patron() == who.Patron
}

// reachable returns the accounts that the caller may act in, by uid.
func (s *Service) reachable(caller Caller) []*account { return s.accountsWhere(caller.reaches) }

// auditable returns the accounts whose records the caller may read, by uid.
func (s *Service) auditable(caller Caller) []*account { return s.accountsWhere(caller.audits) }

func (s *Service) accountsWhere(wanted func(*account) bool) []*account {
	found := slices.DeleteFunc(s.everyAccount(), func(a *account) bool { return !wanted(a) })
	slices.SortFunc(found, func(x, y *account) int { return cmp.Compare(x.uid, y.uid) })
	return found
}

// reach returns the live task that ref means, with the caller switched to its owner's account.
// Another account's task is found only by its full id.
func (s *Service) reach(caller Caller, ref api.TaskRef) (Caller, *citadel, error) {
	caller = s.Toward(caller, ref)
	c, err := s.find(caller, ref)
	return caller, c, err
}

// Toward switches the caller to the account of the task whose full id ref is, if it reaches that.
func (s *Service) Toward(caller Caller, ref api.TaskRef) Caller {
	if own := s.knownAccount(caller.UID); ref.Name == "" || own != nil && own.byID(ref.Name) != nil {
		return caller
	}
	c := s.anyonesTask(ref.Name)
	if c == nil || !caller.reaches(c.account) {
		return caller
	}
	return caller.visiting(c.account)
}

// visiting is the caller in an account that it reaches; the actor stays.
func (c Caller) visiting(a *account) Caller {
	who := c.asker()
	if c.User, c.visitor = who, nil; a.uid != who.UID {
		c.User, c.visitor = who.Unix().AsTenant(a.tenant(), a.uid), &who
	}
	return c
}
