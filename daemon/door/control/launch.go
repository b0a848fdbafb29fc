package control

import (
	"context"
	"slices"

	"github.com/runeward/runeward/client/api"
)

// checkLaunch also guards copies of a sandbox, whose Charter may be none.
func (c *Caller) checkLaunch(charter string) error {
	switch {
	case c.MayLaunch(charter):
		return nil
	case charter == "":
		return api.Errorf(api.KindPermission, "%s may not make a sandbox that has no Charter", c.Name).WithFix("ask an administrator")
	}
	return api.Errorf(api.KindPermission, "%s may not launch the Charter %.80q", c.Name, charter).WithFix("ask for it to be added to your allowed_profiles")
}

// Charter reads one that the caller may launch.
func (c *Caller) Charter(name string) (api.CharterFile, error) {
	if name == "" {
		return api.CharterFile{}, api.Errorf(api.KindRequest, "no profile was given").WithFix("name a Charter")
	}
	if err := c.checkLaunch(name); err != nil {
		return api.CharterFile{}, err
	}
	file, err := c.Plane.Charters.Find(name)
	if api.IsKind(err, api.KindNotFound) && !c.Admin {
		// The original names directories, and Charters that are not the caller's to know of.
		return file, api.Errorf(api.KindNotFound, "no Charter %.80q", name)
	}
	return file, err
}

// otherCharter is [Caller.Charter], except that no name gives nil.
func (c *Caller) otherCharter(name string) (*api.CharterFile, error) {
	if name == "" {
		return nil, nil
	}
	file, err := c.Charter(name)
	return &file, err
}

// Launch asks for a Citadel.
type Launch struct {
	Profile  string `json:"profile"`
	CopyFrom string `json:"copy_from,omitempty"`
	Parent   string `json:"parent_citadel,omitempty"`
	api.Labels
}

// Launch makes a Citadel.
func (c *Caller) Launch(ctx context.Context, wanted Launch) (api.Citadel, error) {
	if wanted.CopyFrom != "" && !c.Admin {
		return api.Citadel{}, api.Errorf(api.KindPermission, "only an administrator may give copy_from").WithFix("name the folder in the Charter")
	}
	file, err := c.Charter(wanted.Profile)
	if api.IsKind(err, api.KindNotFound) {
		api.AsError(err).Kind = api.KindRequest // what is not found is in the body, not the path
	}
	if err != nil {
		return api.Citadel{}, err
	}
	return c.Daemon.Launch(ctx, api.LaunchRequest{Charter: file, CopyFrom: wanted.CopyFrom, Parent: wanted.Parent, Labels: wanted.Labels, Env: c.Plane.Env})
}

// Fork asks for a copy of a Citadel.
type Fork struct {
	Profile string `json:"profile,omitempty"`
	api.Labels
	NanoCPUs    int64 `json:"nano_cpus,omitempty"`
	MemoryBytes int64 `json:"memory_bytes,omitempty"`
}

// Fork copies a Citadel's workspace into a new one.
func (c *Caller) Fork(ctx context.Context, id string, wanted Fork) (api.Citadel, error) {
	source, err := c.Citadel(ctx, id)
	if err == nil && wanted.Profile == "" {
		err = c.checkLaunch(source.Profile)
	}
	if err != nil {
		return api.Citadel{}, err
	}
	file, err := c.otherCharter(wanted.Profile)
	if err != nil {
		return api.Citadel{}, err
	}
	return c.Daemon.ForkCitadel(ctx, api.ForkCitadelRequest{
		Task: Ref(source.ID), Charter: file, Labels: wanted.Labels, NanoCPUs: wanted.NanoCPUs, MemoryBytes: wanted.MemoryBytes, Env: c.Plane.Env,
	})
}

// RestoreSnapshot makes a Citadel from a snapshot, under its Charter as that reads now.
func (c *Caller) RestoreSnapshot(ctx context.Context, id string) (api.Citadel, error) {
	all, err := c.Daemon.Snapshots(ctx)
	if err != nil {
		return api.Citadel{}, err
	}
	at := slices.IndexFunc(all, func(snapshot api.Snapshot) bool { return snapshot.ID == id })
	if at < 0 {
		return api.Citadel{}, api.Errorf(api.KindNotFound, "no snapshot %.80q", id)
	}
	if err := c.checkLaunch(all[at].Profile); err != nil {
		return api.Citadel{}, err
	}
	file, err := c.otherCharter(all[at].Profile)
	if err != nil {
		return api.Citadel{}, err
	}
	return c.Daemon.RestoreSnapshot(ctx, api.RestoreSnapshotRequest{ID: id, Charter: file, Env: c.Plane.Env})
}

// Ref names a Citadel. A door has no working directory, so no id means none.
func Ref(id string) api.TaskRef { return api.TaskRef{Name: id} }

// Citadel describes one that the caller reaches.
func (c *Caller) Citadel(ctx context.Context, id string) (api.CitadelStatus, error) {
	return c.Daemon.Citadel(ctx, api.SandboxRequest{Task: Ref(id), Env: c.Plane.Env})
}

// Call makes a governed call in a Citadel.
func (c *Caller) Call(ctx context.Context, id string, request api.CallRequest) (api.CallResult, error) {
	request.Task, request.Env = Ref(id), c.Plane.Env
	return c.Daemon.Call(ctx, request)
}
