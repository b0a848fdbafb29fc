package citadel

import (
	"cmp"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/files"
	"github.com/runeward/runeward/daemon/workspace"
)

const toolSnapshot = "snapshot"

func describeSnapshot(snapshot store.Snapshot) api.Snapshot {
	return api.Snapshot{
		ID: snapshot.ID, Name: snapshot.Name, Profile: charterName(snapshot.Of.Charter), Backend: backend,
		Location: "layer:" + snapshot.Of.Copy.Upper, Created: snapshot.Created,
	}
}

// Snapshot freezes a copy of a workspace, at the cost of its changes.
func (s *Service) Snapshot(caller Caller, request api.SnapshotRequest) (api.Snapshot, error) {
	caller, c, err := s.reach(caller, request.Task)
	if err != nil {
		return api.Snapshot{}, err
	}
	a := c.account
	if err := cmp.Or(checkText("a snapshot's name", request.Name), s.checkAllowance(a)); err != nil {
		return api.Snapshot{}, err
	}
	if err := s.lockSettled(caller, c); err != nil {
		return api.Snapshot{}, err
	}
	defer c.mu.Unlock()
	snapshot := store.Snapshot{ID: workspace.NewName(8), Name: cmp.Or(request.Name, c.id), Created: time.Now()}
	err = c.revisit(caller, "take a snapshot", files.CallFork, nil, func(frozen files.Revisited) error {
		from := c.record()
		snapshot.Of = store.Task{
			ID: c.id, User: from.User, Folder: from.Folder, Workdir: from.Workdir, Charter: from.Charter, Marked: from.Marked, Copy: frozen.Copy,
			Origin: store.Origin{Ancestors: from.Origin.Ancestors, Untrusted: from.Origin.Untrusted},
		}
		a.admitting.Lock()
		defer a.admitting.Unlock()
		if err := s.checkAllowance(a); err != nil {
			return err
		}
		return s.transact(func(tx *bbolt.Tx) error { return store.Snapshots.Put(tx, a.uid, snapshot.ID, snapshot) },
			c.event(caller, toolSnapshot, "create", "snapshot", snapshot.ID, "name", snapshot.Name))
	})
	if err != nil {
		return api.Snapshot{}, err
	}
	c.noteUse(caller)
	return describeSnapshot(snapshot), nil
}

// snapshotsOf leaves out what cannot be read.
func (s *Service) snapshotsOf(a *account) (all []api.Snapshot) {
	_ = store.Snapshots.Each(s.Store, a.uid, "", "", func(snapshot store.Snapshot) bool { // fails only once the store is closed
		all = append(all, describeSnapshot(snapshot))
		return true
	})
	return all
}

// Snapshots lists all that the caller reaches, oldest first.
func (s *Service) Snapshots(caller Caller, _ struct{}) ([]api.Snapshot, error) {
	all := []api.Snapshot{}
	for _, a := range s.reachable(caller) {
		all = append(all, s.snapshotsOf(a)...)
	}
	slices.SortFunc(all, func(x, y api.Snapshot) int { return x.Created.Compare(y.Created) })
	return all, nil
}

// reachSnapshot is [Service.reach] for a snapshot.
func (s *Service) reachSnapshot(caller Caller, id string) (Caller, *account, store.Snapshot, error) {
	for _, a := range s.reachable(caller) {
		if snapshot, found := store.Snapshots.Get(s.Store, a.uid, id); found {
			return caller.visiting(a), a, snapshot, nil
		}
	}
	return caller, nil, store.Snapshot{}, api.Errorf(api.KindNotFound, "no snapshot %.40q", id).WithFix("`runeward citadel snapshots` lists yours")
}

// RestoreSnapshot makes a Citadel with a copy of a snapshot, in the account that has it.
func (s *Service) RestoreSnapshot(caller Caller, request api.RestoreSnapshotRequest) (api.Citadel, error) {
	caller, a, snapshot, err := s.reachSnapshot(caller, request.ID)
	if err != nil {
		return api.Citadel{}, err
	}
	from := &snapshot.Of
	admission := api.NewRequest{Folder: from.Folder.Path, Charter: cmp.Or(request.Charter, from.Charter), Env: request.Env}
	if err := s.admit(a, admission); err != nil {
		return api.Citadel{}, err
	}
	from.Origin.RunID = workspace.NewName(16)
	record, err := s.successor(caller, from, admission, from.Origin)
	if err != nil {
		return api.Citadel{}, err
	}
	c := s.newCitadel(a, record)
	if err := c.startFrom(caller, snapshot, admission); err != nil {
		return api.Citadel{}, err
	}
	return s.launched(caller, c, request.Env)
}

// startFrom completes and records a draft.
func (c *citadel) startFrom(caller Caller, snapshot store.Snapshot, admission api.NewRequest) error {
	s, a, from := c.service, c.account, snapshot.Of
	plan, release, err := c.outfitAnew(caller, admission)
	defer release()
	if err != nil {
		return err
	}
	a.layers.RLock()
	defer a.layers.RUnlock()
	defer s.tidySoon()
	// If it is still there, no collection can take its layers from here on.
	if _, _, _, err := s.reachSnapshot(caller, snapshot.ID); err != nil {
		return err
	}
	build, err := s.boundedBuildRequest(a, from.Folder)
	if err != nil {
		return err
	}
	var copied files.Revisited
	request := files.RevisitRequest{CopyRequest: files.CopyRequest{Folder: from.Folder, Copy: from.Copy, Reserve: build.Reserve}}
	if err := s.ask(caller, a, files.CallFork, request, &copied); err != nil {
		return err
	}
	if err := s.makeHome(caller, c, plan); err != nil {
		return err
	}
	return s.enrol(c, admission, func(_ *bbolt.Tx, next *store.Task) error {
		next.Copy = copied.Copy
		return nil
	}, c.creation(caller, from.Folder.Path, "snapshot", snapshot.ID))
}

// RemoveSnapshot lets a snapshot go, for good.
func (s *Service) RemoveSnapshot(caller Caller, id string) (api.Snapshot, error) {
	caller, a, snapshot, err := s.reachSnapshot(caller, id)
	if err != nil {
		return api.Snapshot{}, err
	}
	defer s.tidySoon()
	return describeSnapshot(snapshot), s.transact(func(tx *bbolt.Tx) error { return store.Snapshots.Delete(tx, a.uid, id) },
		callerEvent(caller, toolSnapshot, "remove", "snapshot", id))
}
