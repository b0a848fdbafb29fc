package rest

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/offline"
	"github.com/runeward/runeward/daemon/policy"
)

const maxSimulated = 1000

type simulationRequest struct {
	ProfileName string            `json:"profile_name,omitempty"`
	Profile     json.RawMessage   `json:"profile,omitempty"`
	Actions     []simulatedAction `json:"actions"`
}

type simulatedAction struct {
	Name    string   `json:"name,omitempty"`
	Tool    string   `json:"tool"`
	Arg     string   `json:"arg,omitempty"`
	Command string   `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
}

type simulation struct {
	Profile struct {
		Name   string `json:"name"`
		Source string `json:"source"`
	} `json:"profile"`
	Results []simulatedVerdict `json:"results"`
}

type simulatedVerdict struct {
	Name    string              `json:"name"`
	Tool    string              `json:"tool"`
	Arg     string              `json:"arg"`
	Args    []string            `json:"args"`
	Verdict policy.Verdict      `json:"verdict"`
	Reason  string              `json:"reason"`
	Matched *policy.MatchedRule `json:"matched_rule"`
	Trace   []policy.Step       `json:"trace"`
}

func simulate(r *request, wanted simulationRequest) (report simulation, _ error) {
	if len(wanted.Actions) == 0 || len(wanted.Actions) > maxSimulated ||
		slices.ContainsFunc(wanted.Actions, func(action simulatedAction) bool { return action.Tool == "" }) {
		return report, api.Errorf(api.KindRequest, "cannot judge these actions").WithFix("give 1 to %d, each with its tool", maxSimulated)
	}
	file, parsed, err := wanted.charter(r)
	if err != nil {
		return report, err
	}
	rules, stop, err := offline.EvaluatorOf(file, parsed)
	if err != nil {
		return report, err
	}
	defer stop()
	report.Profile.Name, report.Profile.Source = file.Name, cmp.Or(file.Path, file.Name)
	if !r.caller.Admin {
		report.Profile.Source = filepath.Base(file.Path)
	}
	for _, action := range wanted.Actions {
		if err := r.Context().Err(); err != nil {
			return report, err
		}
		text := cmp.Or(action.Arg, action.Command, strings.Join(action.Args, " "))
		found := rules.Explain(policy.Action{Tool: action.Tool, Text: text, Argv: action.Args})
		report.Results = append(report.Results, simulatedVerdict{
			Name: action.Name, Tool: action.Tool, Arg: text, Args: list(action.Args),
			Verdict: found.Verdict, Reason: found.Reason, Matched: found.Matched, Trace: list(found.Trace),
		})
	}
	return report, nil
}

// charter returns a file with no path for one that is inline.
func (wanted simulationRequest) charter(r *request) (api.CharterFile, *charter.Charter, error) {
	file := api.CharterFile{Name: "inline"}
	switch {
	case slices.Contains([]string{"", "null", `""`}, string(wanted.Profile)):
		return r.caller.ParsedCharter(wanted.ProfileName)
	case !r.caller.Admin:
		return file, nil, api.Errorf(api.KindPermission, "only an administrator may give a profile inline").WithFix("give profile_name")
	case wanted.ProfileName != "":
		return file, nil, api.Errorf(api.KindRequest, "both profile and profile_name are given").WithFix("keep one")
	}
	parsed, err := charter.Parse(api.CharterFile{Name: file.Name, Path: "inline.json", Content: wanted.Profile})
	if err == nil && parsed.Rego.File != "" {
		err = parsed.Blame("rego.file", "would read a file of the server").WithFix("put the module in rego.module")
	}
	return file, parsed, err
}
