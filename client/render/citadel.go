package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/runeward/runeward/client/api"
)

// NewCitadel adds its id alone, for a script to take.
func (p *Printer) NewCitadel(citadel api.Citadel) { p.Line("%s", citadel.ID) }

// Slept adds what came of a request to sleep.
func (p *Printer) Slept(slept bool) {
	if slept {
		p.Line("sleeping; the disk is kept")
	} else {
		p.Line("already sleeping")
	}
}

// CitadelStatus adds a line for each thing that is known of a Citadel.
func (p *Printer) CitadelStatus(status api.CitadelStatus) {
	workspace := "not persistent"
	if w := status.Workspace; w != nil {
		workspace = fmt.Sprintf("%s, idle for %v, sleeps after %v", w.State, time.Duration(w.IdleSecs)*time.Second, time.Duration(w.IdleTimeoutSecs)*time.Second)
	}
	var rows [][]string
	for _, row := range [][]string{
		{"id:", status.ID}, {"charter:", status.Profile}, {"status:", status.Status}, {"owner:", status.Owner}, {"image:", status.Image},
		{"isolation:", status.Isolation}, {"capabilities:", cmp.Or(strings.Join(status.Capabilities, ", "), "none known")},
		{"usage:", tokens(status.Usage.Tokens) + ", " + dollars(status.Usage.CostUSD)}, {"limits:", rations(status.Limits)},
		{"workspace:", workspace}, {"forked from:", status.ForkedFrom},
	} {
		if row[1] != "" {
			rows = append(rows, row)
		}
	}
	p.table(rows)
}

func rations(limits api.Rations) string {
	var set []string
	add := func(isSet bool, text string) {
		if isSet {
			set = append(set, text)
		}
	}
	add(limits.MaxTokens > 0, tokens(limits.MaxTokens))
	add(limits.MaxCostUSD > 0, dollars(limits.MaxCostUSD))
	add(limits.MaxExecs > 0, count(limits.MaxExecs, "command"))
	add(limits.EgressRequests > 0, count(limits.EgressRequests, "request"))
	add(limits.WallClock != "", limits.WallClock)
	return strings.Join(set, ", ")
}

// Snapshots adds a table of them.
func (p *Printer) Snapshots(snapshots []api.Snapshot) {
	if len(snapshots) == 0 {
		p.Line("no snapshots")
		return
	}
	rows := [][]string{{"ID", "NAME", "CHARTER", "CREATED"}}
	for _, snapshot := range snapshots {
		rows = append(rows, []string{snapshot.ID, snapshot.Name, cmp.Or(snapshot.Profile, "-"), moment(snapshot.Created)})
	}
	p.table(rows)
}
