package citadel

import (
	"reflect"
	"time"

	"github.com/runeward/runeward/daemon/worker/hostview"
)

// planLife is how long calls go without looking whether the owner's tools have changed.
const planLife = time.Second

// recentPlan is the view that a task's latest call was given.
type recentPlan struct {
	user    string
	request hostview.Request
	plan    hostview.Plan
	made    time.Time
}

// planView spares the worker a run of equal calls, unless they have a folder, whose Charters count at once.
func (e *execution) planView(view hostview.Request) error {
	c := e.citadel
	if e.call == nil || view.Folder != "" {
		return e.ask(e.caller, c.account, hostview.CallPlan, view, &e.layout.plan)
	}
	user := e.caller.Key()
	if last := c.planned.Load(); last != nil && c.awake.Load() && time.Since(last.made) < planLife && last.user == user && reflect.DeepEqual(last.request, view) {
		e.layout.plan = last.plan
		return nil
	}
	err := e.ask(e.caller, c.account, hostview.CallPlan, view, &e.layout.plan)
	if err == nil {
		c.planned.Store(&recentPlan{user: user, request: view, plan: e.layout.plan, made: time.Now()})
	}
	return err
}
