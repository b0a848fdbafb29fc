package rest

import (
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

func launch(r *request, wanted control.Launch) (api.Citadel, error) {
	return r.caller.Launch(r.Context(), wanted)
}

type citadelList struct {
	Sandboxes []api.Citadel `json:"sandboxes"`
}

func listCitadels(r *request, _ none) (citadelList, error) {
	all, err := r.caller.Daemon.Citadels(r.Context())
	return citadelList{list(all)}, err
}

func describeCitadel(r *request, _ none) (api.CitadelStatus, error) {
	return r.caller.Citadel(r.Context(), r.PathValue("id"))
}

func kill(r *request, _ none) (done, error) {
	return done{true}, r.caller.Daemon.Kill(r.Context(), r.task())
}

func reportUsage(r *request, more api.Usage) (api.Usage, error) {
	return r.caller.Daemon.ReportUsage(r.Context(), api.UsageReport{Task: r.task(), Usage: more})
}

func downloadWorkspace(r *request) error {
	return r.caller.Daemon.StreamWorkspace(r.Context(), r.task(), r)
}

func workspaceStatus(r *request, _ none) (*api.WorkspaceState, error) {
	status, err := describeCitadel(r, none{})
	if err == nil && status.Workspace == nil {
		err = api.Errorf(api.KindNotFound, "the workspace of %s is not persistent", status.ID).WithFix("set workspace.persist in its Charter")
	}
	return status.Workspace, err
}

func forkCitadel(r *request, wanted control.Fork) (api.Citadel, error) {
	return r.caller.Fork(r.Context(), r.PathValue("id"), wanted)
}

type sleepReport struct {
	done
	Slept bool `json:"slept"` // false if it was asleep already
}

func sleep(r *request, _ none) (sleepReport, error) {
	slept, err := r.caller.Daemon.Sleep(r.Context(), r.task())
	return sleepReport{done{true}, slept}, err
}

func wake(r *request, _ none) (done, error) {
	return done{true}, r.caller.Daemon.Wake(r.Context(), api.SandboxRequest{Task: r.task(), Env: r.door.Plane.Env})
}

type snapshotRequest struct {
	Name string `json:"name,omitempty"`
}

func snapshot(r *request, wanted snapshotRequest) (api.Snapshot, error) {
	return r.caller.Daemon.Snapshot(r.Context(), api.SnapshotRequest{Task: r.task(), Name: wanted.Name, Env: r.door.Plane.Env})
}

type snapshotList struct {
	Snapshots []api.Snapshot `json:"snapshots"`
}

func listSnapshots(r *request, _ none) (snapshotList, error) {
	all, err := r.caller.Daemon.Snapshots(r.Context())
	return snapshotList{list(all)}, err
}

func restoreSnapshot(r *request, _ none) (api.Citadel, error) {
	return r.caller.RestoreSnapshot(r.Context(), r.PathValue("id"))
}

func removeSnapshot(r *request, _ none) (done, error) {
	_, err := r.caller.Daemon.RemoveSnapshot(r.Context(), r.PathValue("id"))
	return done{true}, err
}

type runList struct {
	Runs []api.CitadelRun `json:"runs"`
}

func listRuns(r *request, _ none) (runList, error) {
	all, err := r.caller.Daemon.Runs(r.Context(), "")
	return runList{list(all)}, err
}

func describeRun(r *request, _ none) (api.CitadelRun, error) {
	found, err := r.caller.Daemon.Runs(r.Context(), r.PathValue("id"))
	return theOne(r, "run", found, err)
}

// theOne picks what the path's id has found. A run's id is the caller's to choose, so that may be the newest of several.
func theOne[T any](r *request, what string, found []T, err error) (one T, _ error) {
	switch {
	case err != nil:
		return one, err
	case len(found) == 0:
		return one, api.Errorf(api.KindNotFound, "no %s %.80q", what, r.PathValue("id"))
	}
	return found[len(found)-1], nil
}
