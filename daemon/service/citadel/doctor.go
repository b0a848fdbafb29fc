package citadel

import (
	"fmt"
	"slices"
	"strconv"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/sandbox/network"
	"github.com/runeward/runeward/daemon/store"
)

const freeSpaceFix = "roll back or remove a task, then run `runeward gc --discards`"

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

func (s *Service) checkDisk() error {
	space, err := s.Layout.Space()
	if err == nil && space.Low() {
		return api.Errorf(api.KindEnvironment, "the disk of %s is nearly full: %d MiB are free, and %d MiB are kept for commits and records",
			s.StateDir, space.Free>>20, space.Reserve()>>20).WithFix(freeSpaceFix)
	}
	return err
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
		Tier: "container", Protections: s.protections, AcceptWeaker: s.Store.AcceptsWeaker(), Ready: s.checkIsolation() == nil,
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
	checks = slices.Concat(checks, network.Probe(), s.checkStateDir())
	if request.Charter != nil {
		checks = append(checks, s.checkCharter(caller, *request.Charter))
	}
	failed := slices.ContainsFunc(checks, func(check api.Check) bool { return check.Status == api.CheckFail })
	return api.Readiness{Ready: !failed, Checks: checks}, nil
}

func checkOf(name, good string, err error) api.Check {
	if err != nil {
		return api.Check{Name: name, Status: api.CheckFail, Message: err.Error(), Fix: api.AsError(err).Fix}
	}
	return api.Check{Name: name, Status: api.CheckOK, Message: good}
}

func (s *Service) checkStateDir() []api.Check {
	space, err := s.Layout.Space()
	supported := []int64{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC}
	filesystem := checkOf("state directory", s.StateDir+" can hold copies", err)
	if err == nil && !slices.Contains(supported, space.Type) {
		filesystem.Status, filesystem.Fix = api.CheckWarn, "put it on ext4, XFS or Btrfs, with RUNEWARD_STATE_DIR"
		filesystem.Message = s.StateDir + " is on a file system that may not keep or support overlays"
	}
	return []api.Check{filesystem, checkOf("disk space", fmt.Sprintf("%d MiB free", space.Free>>20), s.checkDisk())}
}

func (s *Service) checkCharter(caller Caller, file api.CharterFile) api.Check {
	_, err := charter.Parse(file)
	check := checkOf("policy", file.Path+" is valid", err)
	if err == nil && !s.trusts(caller.UID, file) {
		check.Status, check.Message = api.CheckWarn, file.Path+" is valid but not trusted, so it can only narrow the defaults"
		check.Fix = "read it, then run `runeward trust " + file.Name + "`"
	}
	return check
}
