package rest

import (
	"context"
	"math"
	"net/http"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

const maxPatchBytes = 4 << 20

type (
	taskList struct {
		Tasks []api.Task `json:"tasks"`
	}
	stepList struct {
		Steps []api.Step `json:"steps"`
	}
	commitList struct {
		History []client.HistoryEntry `json:"history"`
	}
)

func taskRoutes() []Route {
	return []Route{
		jsonRoute("GET /v1/tasks", Authenticated, "List tasks", listTasks),
		jsonRoute("POST /v1/tasks", Admin, "Make a task: a private copy of a host folder", newTask).answering(http.StatusCreated),
		jsonRoute("GET /v1/tasks/{id}", Authenticated, "List a task's changes, with their outline and ruling", taskStatus).withQuery("limit", "drift"),
		jsonRoute("DELETE /v1/tasks/{id}", Authenticated, "Set a whole task aside", onTask((*client.Client).Remove)),
		jsonRoute("GET /v1/tasks/{id}/diff", Authenticated, "Get a task's changes as a patch", taskDiff).withQuery("step", "path"),
		jsonRoute("GET /v1/tasks/{id}/steps", Authenticated, "List a task's steps", taskSteps),
		jsonRoute("GET /v1/tasks/{id}/history", Authenticated, "List commits and undos from the verified record", taskHistory),
		jsonRoute("GET /v1/tasks/{id}/log", Authenticated, "List a task's latest events", taskLog).withQuery("tail", "kind"),
		rawRoute("GET /v1/tasks/{id}/log/stream", Authenticated, "Follow a task's events", mediaEvents, followLog).withQuery("tail", "kind"),
		jsonRoute("GET /v1/tasks/{id}/spending", Authenticated, "Get a task's spending, over time and against its budgets", taskSpending),
		jsonRoute("POST /v1/tasks/{id}/run", Authenticated, "Give an agent a prompt", runAgent).answering(http.StatusAccepted),
		jsonRoute("POST /v1/tasks/{id}/commit", Authenticated, "Write a task's changes to its folder", commitTask),
		jsonRoute("POST /v1/tasks/{id}/undo", Authenticated, "Take back the newest commit", onTask((*client.Client).Undo)),
		jsonRoute("POST /v1/tasks/{id}/rollback", Authenticated, "Set a task's changes aside", onTask((*client.Client).Rollback)),
		jsonRoute("POST /v1/tasks/{id}/restore", Authenticated, "Bring back what was last set aside", onTask((*client.Client).Restore)),
		jsonRoute("POST /v1/tasks/{id}/sync", Authenticated, "Bring the folder's changes into the copy", syncTask),
		jsonRoute("POST /v1/tasks/{id}/rewind", Authenticated, "Return the copy to a step", rewindTask),
		jsonRoute("POST /v1/tasks/{id}/stop", Authenticated, "End a task's processes", onTask((*client.Client).Stop)),
		jsonRoute("POST /v1/tasks/{id}/fork", Authenticated, "Make a task with this one's copy", forkTask).answering(http.StatusCreated),
		rawRoute("GET /v1/conclave/stream", Approver, "Follow questions and answers, and have actions held meanwhile", mediaEvents, followQuestions),
	}
}

// onTask serves a verb that takes nothing but a task.
func onTask[Out any](verb func(*client.Client, context.Context, api.TaskRef) (Out, error)) func(*request, none) (Out, error) {
	return func(r *request, _ none) (Out, error) { return verb(r.caller.Daemon, r.Context(), r.task()) }
}

// optionalCount reads a query parameter for which zero and absence differ.
func (r *request) optionalCount(name string) (*int, error) {
	if r.query(name) == "" {
		return nil, nil
	}
	number, err := r.number(name)
	return new(int(min(number, math.MaxInt32))), err
}

func listTasks(r *request, _ none) (taskList, error) {
	tasks, err := r.caller.Daemon.Tasks(r.Context(), api.TasksRequest{})
	return taskList{list(tasks)}, err
}

func newTask(r *request, wanted control.NewTask) (api.NewResult, error) {
	return r.caller.NewTask(r.Context(), wanted)
}

func forkTask(r *request, wanted control.ForkTask) (api.ForkResult, error) {
	return r.caller.ForkTask(r.Context(), r.PathValue("id"), wanted)
}

func taskStatus(r *request, _ none) (api.Status, error) {
	limit, err := r.number("limit")
	if err != nil {
		return api.Status{}, err
	}
	drift := r.query("drift")
	if drift != "" && drift != "true" && drift != "false" {
		return api.Status{}, api.Errorf(api.KindRequest, "drift is %.40q", drift).WithFix("give true or false")
	}
	return r.caller.Daemon.Status(r.Context(), api.StatusRequest{Task: r.task(), Limit: int(limit), Drift: drift == "true"})
}

func taskDiff(r *request, _ none) (control.Diff, error) {
	step, err := r.optionalCount("step")
	if err != nil {
		return control.Diff{}, err
	}
	selection := api.Selection{Paths: r.URL.Query()["path"]}
	return r.caller.Diff(r.Context(), api.DiffRequest{Task: r.task(), Selection: selection, Step: step}, maxPatchBytes)
}

func taskSteps(r *request, _ none) (stepList, error) {
	steps, err := r.caller.Daemon.Steps(r.Context(), r.task())
	return stepList{list(steps)}, err
}

func taskHistory(r *request, _ none) (commitList, error) {
	entries, err := r.caller.Daemon.History(r.Context(), r.task())
	return commitList{list(entries)}, err
}

type agentPrompt struct {
	Prompt  string `json:"prompt"`
	Agent   string `json:"agent,omitempty"`
	Model   string `json:"model,omitempty"`
	Budget  string `json:"budget,omitempty"`
	Session string `json:"session,omitempty"`
	Fresh   bool   `json:"fresh,omitempty"`
}

func runAgent(r *request, wanted agentPrompt) (api.Session, error) {
	result, err := r.caller.Daemon.Run(r.Context(), api.RunRequest{
		Task: r.task(), Prompt: wanted.Prompt, Agent: wanted.Agent, Model: wanted.Model, Budget: wanted.Budget,
		Session: wanted.Session, Fresh: wanted.Fresh, Detach: true, Env: r.caller.Plane.Env, Umask: 0o022,
	}, client.Follower{})
	if err == nil && result.Failure != nil {
		err = result.Failure
	}
	return result.Session, err
}

// commitAnswer has the fields of a governed call's result, so clients read a held commit as they do a held call.
type commitAnswer struct {
	Verdict    api.Verdict  `json:"verdict"`
	Reason     string       `json:"reason,omitempty"`
	ApprovalID string       `json:"approval_id,omitempty"`
	Pending    bool         `json:"pending,omitempty"`
	Refusal    *api.Grounds `json:"refusal,omitempty"`
	api.CommitResult
}

func commitTask(r *request, wanted control.Commit) (commitAnswer, error) {
	result, err := r.caller.Commit(r.Context(), r.PathValue("id"), wanted)
	if err != nil || result.Held == nil {
		return commitAnswer{Verdict: api.Allow, CommitResult: result}, err
	}
	held := control.FailureOf(result.Held, r.id)
	r.status = held.Status
	return commitAnswer{held.Verdict, held.Reason, held.ApprovalID, held.Pending, held.Refusal, result}, nil
}

type syncOptions struct {
	Markers bool `json:"markers,omitempty"`
}

func syncTask(r *request, wanted syncOptions) (api.SyncResult, error) {
	return r.caller.Daemon.Sync(r.Context(), api.SyncRequest{Task: r.task(), Markers: wanted.Markers})
}

type rewindTarget struct {
	Step *int `json:"step"`
}

func rewindTask(r *request, wanted rewindTarget) (api.RewindResult, error) {
	if wanted.Step == nil {
		return api.RewindResult{}, api.Errorf(api.KindRequest, "no step was given").WithFix("give its number, or 0 for the state before the first")
	}
	return r.caller.Daemon.Rewind(r.Context(), api.RewindRequest{Task: r.task(), Step: *wanted.Step})
}
