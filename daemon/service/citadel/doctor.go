package citadel

import (
	"slices"
	"strconv"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/sandbox/network"
	"github.com/runeward/runeward/daemon/store"
)

// Version describes the daemon.
func (s *Service) Version(Caller, struct{}) (api.VersionInfo, error) {
	return api.VersionInfo{Version: api.Version, StateFormat: store.Format}, nil
}

// checkIsolation refuses to build a sandbox that lacks a layer, unless an administrator has accepted that.
func (s *Service) checkIsolation() error {
	for _, check := range s.protections {
		switch {
		case check.Status == api.CheckFail:
			return api.Errorf(api.KindIsolation, "this host cannot build a sandbox: %s: %s", check.Name, check.Message).WithFix("%s", check.Fix)
		case check.Status == api.CheckWarn && !s.Store.AcceptsWeaker():
			return api.Errorf(api.KindIsolation, "this host lacks a protection: %s; see `runeward isolation`", check.Message).
				WithFix("%s, or have an administrator run `runeward isolation --accept-weaker on`", check.Fix)
		}
	}
	return nil
}

// Isolation lists the host's protections, and lets an administrator accept its gaps.
func (s *Service) Isolation(caller Caller, request api.IsolationRequest) (api.Isolation, error) {
	if accept := request.AcceptWeaker; accept != nil {
		if !caller.IsAdmin() {
			return api.Isolation{}, errNotAdmin("accept weaker isolation")
		}
		err := s.transact(func(tx *bbolt.Tx) error { return store.SetAcceptsWeaker(tx, *accept) },
			callerEvent(caller, "isolation", "accept-weaker", "value", strconv.FormatBool(*accept)))
		if err != nil {
			return api.Isolation{}, err
		}
	}
	return api.Isolation{
		Tier: string(deliveredTier), Protections: s.protections, AcceptWeaker: s.Store.AcceptsWeaker(), Ready: s.checkIsolation() == nil,
	}, nil
}

// Doctor checks that the caller could run a command here, under the given Charter.
func (s *Service) Doctor(caller Caller, request api.DoctorRequest) (api.Readiness, error) {
	checks := slices.Clone(s.protections)
	for i, check := range checks {
		if check.Status == api.CheckWarn && !s.Store.AcceptsWeaker() {
			checks[i].Status = api.CheckFail
			checks[i].Fix += ", or accept the gap with `runeward isolation --accept-weaker on`"
		}
	}
	a, err := s.account(caller.UID)
	if err != nil {
		return api.Readiness{}, err
	}
	patron := caller // whose rights a tenant's files are handled with
	patron.User = caller.Unix()
	host := []api.Check{checkKernel(), checkGroup(patron.User), checkSecurityModule()}
	checks = slices.Concat(host, checks, []api.Check{s.Sandboxes.CheckProcessor()}, network.Probe(), []api.Check{s.Sandboxes.CheckWitness()}, s.checkOwner(patron, s.knownAccount(patron.UID)), s.Sinks.Checks())
	if request.Charter != nil {
		checks = append(checks, s.checkCharter(caller, a, *request.Charter, request.Env)...)
	}
	failed := slices.ContainsFunc(checks, func(check api.Check) bool { return check.Status == api.CheckFail })
	return api.Readiness{Ready: !failed, Checks: checks}, nil
}
