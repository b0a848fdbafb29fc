package mcp

import (
	"context"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

// These keep an answer within what a client passes to its model whole.
const (
	maxPatchBytes = 64 << 10
	maxListed     = 100
)

type (
	taskArguments struct {
		Folder  string   `json:"folder" jsonschema:"The folder's absolute path on the host."`
		Name    string   `json:"name,omitempty" jsonschema:"A short name, by which the user can find the task."`
		Profile string   `json:"profile,omitempty"`
		Exclude []string `json:"exclude,omitempty" jsonschema:"Patterns, as in .gitignore, for what the copy leaves out."`
	}
	selectionArguments struct {
		inSandbox
		Paths []string `json:"paths,omitempty"`
	}
	diffArguments struct {
		selectionArguments
		Step *int `json:"step,omitempty" jsonschema:"Only what this step changed."`
	}
	stepArguments struct {
		inSandbox
		Title string `json:"title,omitempty" jsonschema:"A few words on what has been done since the last step."`
	}
	rewindArguments struct {
		inSandbox
		Step int `json:"step" jsonschema:"A number from runeward_task_steps, or 0 for the state before the first."`
	}
)

func taskTools() []tool {
	return []tool{
		define("create_task", adds, `Make a task: a sandbox with a private copy of a host folder. Pass task.id as "sandbox" to other tools. The folder itself changes only by runeward_task_commit.`,
			func(ctx context.Context, c *control.Caller, a taskArguments) (any, error) {
				return c.NewTask(ctx, control.NewTask(a))
			}),
		define("task_status", reads, "List what a task has changed, and the ruling that a commit would get. Long lists are cut short; the totals are whole.",
			func(ctx context.Context, c *control.Caller, a inSandbox) (any, error) {
				return c.Daemon.Status(ctx, api.StatusRequest{Task: a.ref(), Limit: maxListed})
			}),
		define("task_diff", reads, `Show a task's changes as a patch. If "truncated" is true, ask again for fewer paths.`,
			func(ctx context.Context, c *control.Caller, a diffArguments) (any, error) {
				diff, err := c.Diff(ctx, api.DiffRequest{Task: a.ref(), Selection: api.Selection{Paths: a.Paths}, Step: a.Step}, maxPatchBytes)
				if len(diff.Omitted) > maxListed {
					diff.Omitted, diff.Truncated = diff.Omitted[:maxListed], true
				}
				return diff, err
			}),
		define("task_save_step", adds, "Save a task's copy as a step, which runeward_task_rewind can return to. Other tools save none, so call this after each piece of work and before anything risky.",
			func(ctx context.Context, c *control.Caller, a stepArguments) (any, error) {
				return c.Daemon.SaveStep(ctx, api.SaveStepRequest{Task: a.ref(), Title: a.Title})
			}),
		define("task_steps", reads, "List a task's steps, oldest first: the saved states of its copy, each with what it changed.",
			func(ctx context.Context, c *control.Caller, a inSandbox) (any, error) {
				steps, err := c.Daemon.Steps(ctx, a.ref())
				return object{"steps": control.List(steps)}, err
			}),
		define("task_rewind", destroys, "Return a task's copy to a step. The present state is first saved as a step, so a rewind can be taken back. The folder is not touched.",
			func(ctx context.Context, c *control.Caller, a rewindArguments) (any, error) {
				return c.Daemon.Rewind(ctx, api.RewindRequest{Task: a.ref(), Step: a.Step})
			}),
		define("task_commit", destroys, "Write a task's changes to the user's real folder, all or nothing. Changes that need approval write nothing and return an approval_id; once the user has approved, call this again without changing more. The user can take a commit back with runeward undo.",
			commit),
	}
}

func commit(ctx context.Context, c *control.Caller, a selectionArguments) (any, error) {
	done, err := c.Commit(ctx, a.Sandbox, control.Commit{Selection: api.Selection{Paths: a.Paths}})
	if err != nil {
		return nil, err
	}
	done.Ruling.Judgements = done.Ruling.Judgements[:min(len(done.Ruling.Judgements), maxListed)]
	if done.Held != nil {
		failed := control.FailureOf(done.Held, c.Daemon.Acting.RequestID)
		held := refusal(failed.Pending, failed.Reason, failed.ApprovalID, failed.Refusal)
		held.Ruling = &done.Ruling
		return held, nil
	}
	return struct {
		Verdict api.Verdict `json:"verdict"`
		api.CommitResult
	}{api.Allow, done}, nil
}
