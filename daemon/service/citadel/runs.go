package citadel

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/workspace"
)

const (
	// keptRuns is how many runs of deleted tasks an owner keeps.
	keptRuns      = 1000
	maxLabelBytes = 256
)

func checkText(what string, texts ...string) error {
	for _, text := range texts {
		if len(text) > maxLabelBytes || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return api.Errorf(api.KindRequest, "%.40q cannot be %s", text, what).WithFix("use one line of up to %d bytes", maxLabelBytes)
		}
	}
	return nil
}

// checkLabels also gives the run an id, if it has none.
func checkLabels(labels api.Labels) (api.Labels, error) {
	labels.RunID = cmp.Or(labels.RunID, workspace.NewName(16))
	return labels, checkText("a label", labels.RunID, labels.Agent, labels.Provider, labels.Model)
}

// labelEvent leaves an event's own agent and model alone.
func labelEvent(entry *chronicle.Entry, labels api.Labels) {
	addMeta(entry, "run_id", labels.RunID, "provider", labels.Provider,
		"agent", cmp.Or(entry.Meta["agent"], labels.Agent), "model", cmp.Or(entry.Meta["model"], labels.Model))
}

func (c *citadel) runID() string { return cmp.Or(c.record().Origin.RunID, "run-"+c.id) }

// run is read off the task's record, so the two cannot disagree.
func (c *citadel) run() api.CitadelRun {
	record := c.record()
	origin := record.Origin
	run := api.CitadelRun{
		ID: c.runID(), CitadelID: c.id, Charter: charterName(record.Charter), Status: api.RunRunning, CreatedAt: record.Created,
		Tenant: c.account.tenant(), Actor: origin.Actor, Agent: origin.Agent, Provider: origin.Provider, Model: origin.Model,
		ParentRunID: origin.ParentRun, CharterProof: origin.Proof,
	}
	if origin.Forked {
		run.ForkedFrom = origin.ParentRun
	}
	if above := origin.Lineage; len(above) > 0 {
		run.ParentCharter, run.CharterLineage = above[len(above)-1], append(slices.Clone(above), run.Charter)
	}
	switch {
	case c.removed() && origin.Failure != "":
		run.Status, run.FinishedAt, run.Error = api.RunFailed, record.Removed, origin.Failure
	case c.removed():
		run.Status, run.FinishedAt = api.RunCompleted, record.Removed
	case !record.Persists && c.rest.isAsleep(): // which only a restart makes it
		run.Status, run.FinishedAt = api.RunInterrupted, c.service.started
	}
	return run
}

// failRun notes why a task is about to be removed.
func (c *citadel) failRun(why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.logFailure("store why a run failed", c.update(func(_ *bbolt.Tx, next *store.Task) error {
		next.Origin.Failure = c.regime.Load().Scrub(api.AsError(why).Cause, c.fetched.secrets())
		return nil
	}))
}

// retireRun keeps the run of a task that is being deleted.
func (c *citadel) retireRun(tx *bbolt.Tx) error {
	return store.PastRuns.Append(tx, c.account.uid, "", keptRuns, func(int64) api.CitadelRun { return c.run() })
}

// Runs returns those with an id, or with none all that the caller may read, oldest first.
func (s *Service) Runs(caller Caller, id string) ([]api.CitadelRun, error) {
	runs := []api.CitadelRun{}
	add := func(run api.CitadelRun) bool {
		if id == "" || run.ID == id {
			runs = append(runs, run)
		}
		return true
	}
	for _, a := range s.auditable(caller) {
		if err := store.PastRuns.Each(s.Store, a.uid, "", "", add); err != nil {
			return nil, err
		}
		for _, c := range a.list() {
			add(c.run())
		}
	}
	if id != "" && len(runs) == 0 {
		return nil, api.Errorf(api.KindNotFound, "no run %.80q", id)
	}
	slices.SortFunc(runs, func(x, y api.CitadelRun) int { return x.CreatedAt.Compare(y.CreatedAt) })
	return runs, nil
}
