package control

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/internal/lexical"
)

// NewTask asks for a private copy of a host folder.
type NewTask struct {
	Folder  string   `json:"folder"`
	Name    string   `json:"name,omitempty"`
	Profile string   `json:"profile,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

// NewTask makes a task. The daemon holds a tenant to the door's roots.
func (c *Caller) NewTask(ctx context.Context, wanted NewTask) (api.NewResult, error) {
	if !c.Admin {
		return api.NewResult{}, api.Errorf(api.KindPermission, "only an administrator may name a folder of the host").
			WithFix("make a Citadel from a Charter that names the folder")
	}
	if !filepath.IsAbs(wanted.Folder) {
		return api.NewResult{}, api.Errorf(api.KindRequest, "the folder %.200q is no absolute path", wanted.Folder).WithFix("give its whole path")
	}
	folder, err := filepath.EvalSymlinks(wanted.Folder)
	if c.Tenant != "" && (err != nil || !slices.ContainsFunc(c.Plane.Roots, func(root string) bool { return lexical.Within(folder, root) })) {
		folder = filepath.Clean(wanted.Folder) // the daemon's refusal tells neither what exists nor where a link leads
	} else if err != nil {
		return api.NewResult{}, api.Errorf(api.KindRequest, "cannot use %.200q as a folder", wanted.Folder).
			WithFix("name a directory that exists, and that the server's user can read")
	}
	file, err := c.otherCharter(wanted.Profile)
	if err != nil {
		return api.NewResult{}, err
	}
	return c.Daemon.New(ctx, api.NewRequest{Folder: folder, Name: wanted.Name, Exclude: wanted.Exclude, Charter: file, Env: c.Plane.Env})
}

// Diff is a task's changes as text.
type Diff struct {
	api.DiffResult
	Patch string `json:"patch"`
	// Truncated says that Patch holds only the first lines.
	Truncated bool `json:"truncated"`
}

// Diff returns as many whole lines of a patch as fit in limit bytes.
func (c *Caller) Diff(ctx context.Context, request api.DiffRequest, limit int) (Diff, error) {
	result, file, err := c.Daemon.Diff(ctx, request)
	if err != nil {
		return Diff{}, err
	}
	defer file.Close()
	patch, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	truncated := len(patch) > limit
	if truncated {
		patch = patch[:bytes.LastIndexByte(patch[:limit], '\n')+1]
	}
	return Diff{DiffResult: result, Patch: string(patch), Truncated: truncated}, err
}

// Commit asks for a task's changes to be written to its folder.
type Commit struct {
	api.Selection
	// Approved admits what waits for approval, if it is the digest of the changes.
	Approved string `json:"approved,omitempty"`
	Remember bool   `json:"remember,omitempty"`
}

// Commit writes a task's changes. One that a ruling holds is no error; see the result's Held.
func (c *Caller) Commit(ctx context.Context, id string, wanted Commit) (api.CommitResult, error) {
	if wanted.Approved != "" || wanted.Remember {
		if err := c.mayApproveIn(ctx, id); err != nil {
			return api.CommitResult{}, err
		}
	}
	return c.Daemon.Commit(ctx, api.CommitRequest{Task: Ref(id), Selection: wanted.Selection, Approved: wanted.Approved, Remember: wanted.Remember})
}

func (c *Caller) mayApproveIn(ctx context.Context, id string) error {
	citadel, err := c.Citadel(ctx, id)
	if err != nil {
		return err
	}
	inScope := len(c.ApprovalProfiles) == 0 || Principal{Profiles: c.ApprovalProfiles}.MayLaunch(citadel.Profile)
	if c.Daemon.Acting.Channel != api.ChannelMCP && (c.Admin || c.CanApprove && inScope) {
		return nil
	}
	return api.Errorf(api.KindPermission, "you may not approve this commit").WithFix("commit without an approval, and have an approver answer")
}

// ForkTask asks for a task with another's copy, as it is or as it was at a step.
type ForkTask struct {
	Step *int   `json:"step,omitempty"`
	Name string `json:"name,omitempty"`
}

// ForkTask makes the task, if the caller may launch the other's Charter.
func (c *Caller) ForkTask(ctx context.Context, id string, wanted ForkTask) (api.ForkResult, error) {
	source, err := c.Citadel(ctx, id)
	if err == nil {
		err = c.checkLaunch(source.Profile)
	}
	if err != nil {
		return api.ForkResult{}, err
	}
	return c.Daemon.Fork(ctx, api.ForkRequest{Task: Ref(source.ID), Step: wanted.Step, Name: wanted.Name, Env: c.Plane.Env})
}
