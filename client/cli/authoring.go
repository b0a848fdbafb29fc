package cli

import (
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
)

func policyTestVerb() *cli.Command {
	return verb{
		parent: "policy", name: "test", summary: "judge actions by a Charter, and compare with what you expect",
		arguments: "CHARTER", least: 1, most: 1,
		flags: withJSON(
			fileFlag("cases", "read [[case]] tables from `FILE`"),
			repeatedFlag("case", "add the `CASE` tool=TOOL,action=ACTION,expect=VERDICT")),
		run: func(v *invocation) error {
			file, err := v.findCharter(v.argument(0))
			if err != nil {
				return err
			}
			request := api.TestRequest{Charter: *file, Inline: v.flags.StringSlice("case")}
			if path := v.flags.String("cases"); path != "" {
				if request.File, err = readPolicyFile(path); err != nil {
					return err
				}
			}
			report, err := offline[api.TestReport](v, api.OfflineTest, request)
			if err = show(v, report, err, v.stdout.TestReport); err == nil && report.Failed > 0 {
				return exitStatus(1)
			}
			return err
		},
	}.command()
}

func scaffoldVerb() *cli.Command {
	return verb{
		parent: "policy", name: "scaffold", summary: "print ready-made rules, or list the templates",
		arguments: "[TEMPLATE]", most: 1, flags: withJSON(boolFlag("list", "list the templates")),
		run: func(v *invocation) error {
			templates, err := offline[[]api.Template](v, api.OfflineScaffold, v.argument(0))
			if err != nil || v.argument(0) == "" || v.flags.Bool("list") {
				return show(v, templates, err, v.stdout.Templates)
			}
			return show(v, templates[0], nil, func(template api.Template) { v.stdout.Data([]byte(template.Text)) })
		},
	}.command()
}

func learnVerb() *cli.Command {
	return verb{
		parent: "policy", name: "learn", summary: "propose rules from a record, once it has verified",
		arguments: "FILE", least: 1, most: 1,
		flags: withJSON(signerOption(), boolFlag("include-allowed", "also propose rules for what was allowed")),
		run: func(v *invocation) error {
			record, _, err := v.verifiedRecord("chronicle")
			if err != nil {
				return err
			}
			request := api.LearnRequest{Actions: pastActions(record.Events, v.flags.Bool("include-allowed"))}
			proposals, err := offline[api.Proposals](v, api.OfflineLearn, request)
			return show(v, proposals, err, func(proposals api.Proposals) { v.stdout.Data([]byte(proposals.Text)) })
		},
	}.command()
}

// pastActions keeps one of each, since a record may be far larger than a call can be.
func pastActions(events []evidence.Event, includeAllowed bool) []api.PastAction {
	distinct := map[api.PastAction]bool{}
	for _, event := range events {
		if !event.Redacted && (includeAllowed || event.Verdict != "allow") {
			ofRequest := event.Meta["method"] != "" || event.Meta["request"] != ""
			distinct[api.PastAction{Tool: event.Tool, Action: event.Action, Verdict: event.Verdict, OfRequest: ofRequest}] = true
		}
	}
	return slices.Collect(maps.Keys(distinct))
}
