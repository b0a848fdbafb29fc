package cli

import (
	"cmp"
	"math"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
)

func charterVerbs() []*cli.Command {
	return []*cli.Command{initVerb(), trustVerb(), listVerb(), printVerb(), validateVerb(), signingVerb(), archiveVerb()}
}

// An unreadCharter is one that was named or listed, but whose file is missing or unusable.
type unreadCharter struct {
	name, path string
	err        error
}

// readCharters reads the named Charters, or with no names every one.
func (v *invocation) readCharters(names []string) (files []api.CharterFile, unread []unreadCharter, err error) {
	path, err := charterPath(v.flags.String(configDirFlag))
	if err != nil {
		return nil, nil, err
	}
	if len(names) == 0 {
		if names = path.Names(); len(names) == 0 {
			return nil, nil, errNoCharters(path)
		}
	}
	for _, name := range names {
		if file, err := path.Find(name); err != nil {
			unread = append(unread, unreadCharter{name, file.Path, err})
		} else {
			files = append(files, file)
		}
	}
	return files, unread, nil
}

func listVerb() *cli.Command {
	return verb{
		name: "list", summary: "list the Charters that can be reached from here",
		flags: withJSON(),
		run: func(v *invocation) error {
			files, unread, err := v.readCharters(nil)
			if api.IsKind(err, api.KindNotFound) {
				return show(v, []api.CharterSummary{}, nil, func([]api.CharterSummary) { v.stdout.Line("%v; %s", err, api.AsError(err).Fix) })
			}
			if err != nil {
				return err
			}
			summaries, err := offline[[]api.CharterSummary](v, api.OfflineList, files)
			for _, file := range unread {
				summaries = append(summaries, api.CharterSummary{Name: file.name, Path: file.path, Error: file.err.Error()})
			}
			slices.SortFunc(summaries, func(a, b api.CharterSummary) int { return cmp.Compare(a.Name, b.Name) })
			return show(v, summaries, err, v.stdout.Charters)
		},
	}.command()
}

func printVerb() *cli.Command {
	return verb{
		name: "print", summary: "print a Charter with its defaults filled in and its secrets redacted",
		arguments: "CHARTER", least: 1, most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			file, err := v.findCharter(v.argument(0))
			if err != nil {
				return err
			}
			resolved, err := offline[api.Resolved](v, api.OfflinePrint, file)
			return show(v, resolved, err, func(resolved api.Resolved) { v.stdout.Data([]byte(resolved.Text)) })
		},
	}.command()
}

func validateVerb() *cli.Command {
	return verb{
		name: "validate", summary: "check Charters for errors and likely slips; by default, every one",
		arguments: "[CHARTER]...", most: math.MaxInt,
		flags: withJSON(boolFlag("strict", "fail on warnings too")),
		run: func(v *invocation) error {
			files, unread, err := v.readCharters(v.arguments)
			if err != nil {
				return err
			}
			results, err := offline[[]api.Validation](v, api.OfflineValidate, files)
			for _, file := range unread {
				results = append(results, api.Validation{Name: file.name, Path: file.path, Findings: []api.Finding{api.FindingOf("", file.err)}})
			}
			if err := show(v, results, err, v.stdout.Validations); err != nil {
				return err
			}
			fails := func(finding api.Finding) bool { return finding.Severity == api.SeverityError || v.flags.Bool("strict") }
			if slices.ContainsFunc(results, func(result api.Validation) bool { return slices.ContainsFunc(result.Findings, fails) }) {
				return exitStatus(1)
			}
			return nil
		},
	}.command()
}
