package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// verb is a program or one of its verbs, as the templates need it.
type verb struct {
	Name, Path                            string // Path starts with the program's name
	Summary, Usage, Description, Category string
	Options                               []option // its own
	Accepted                              []option // its own and the global ones
	Arguments                             []string // the kind of each
	TakesCommand, TakesPaths              bool     // after `--`
	Verbs                                 []*verb
}

type option struct {
	Names             []string // with their dashes
	Placeholder, Kind string   // empty if it takes no value
	Summary, Default  string
	Variables         []string
	Repeats           bool
}

// kindOf says what completes a placeholder of a usage line.
func kindOf(placeholder string) string {
	kinds := map[string]string{
		"AGENT": "agent", "TASK": "task", "CHARTER": "charter", "DIR": "directory",
		"FILE": "file", "PATH": "file", "CAST": "file", "KEY": "file",
	}
	return cmp.Or(kinds[placeholder], "text")
}

func describeApp(app *cli.App) *verb {
	global := describeFlags(append(slices.Clone(app.Flags), cli.HelpFlag))
	options := slices.Concat(global, describeFlags([]cli.Flag{cli.VersionFlag}))
	return &verb{
		Name: app.Name, Path: app.Name, Summary: app.Usage, Usage: app.UsageText, Description: app.Description,
		Options: options, Accepted: options, Verbs: describeCommands(app.Commands, app.Name, global),
	}
}

func describeCommands(commands []*cli.Command, parent string, global []option) (verbs []*verb) {
	for _, command := range commands {
		if command.Hidden {
			continue
		}
		v := &verb{
			Name: command.Name, Path: parent + " " + command.Name, Options: describeFlags(command.Flags),
			Summary: command.Usage, Usage: command.UsageText, Description: command.Description, Category: command.Category,
		}
		v.Accepted, v.Verbs = slices.Concat(v.Options, global), describeCommands(command.Subcommands, v.Path, global)
		arguments, tail, _ := strings.Cut(command.ArgsUsage, "-- ")
		v.TakesCommand, v.TakesPaths = strings.HasPrefix(tail, "COMMAND"), strings.HasPrefix(tail, "PATH")
		if len(v.Verbs) == 0 {
			for _, placeholder := range strings.FieldsFunc(arguments, func(r rune) bool { return strings.ContainsRune(" [].", r) }) {
				v.Arguments = append(v.Arguments, kindOf(placeholder))
			}
		}
		verbs = append(verbs, v)
	}
	return verbs
}

func describeFlags(flags []cli.Flag) (options []option) {
	for _, flag := range flags {
		if visible, ok := flag.(cli.VisibleFlag); ok && !visible.IsVisible() {
			continue
		}
		documented := flag.(cli.DocGenerationFlag)
		o := option{Summary: strings.ReplaceAll(documented.GetUsage(), "`", ""), Variables: documented.GetEnvVars()}
		for _, name := range flag.Names() {
			o.Names = append(o.Names, strings.Repeat("-", min(len(name), 2))+name)
		}
		if documented.TakesValue() {
			o.Placeholder = "VALUE"
			if marked := codeSpan.FindStringSubmatch(documented.GetUsage()); marked != nil {
				o.Placeholder = marked[1]
			}
			o.Kind, o.Default = kindOf(o.Placeholder), strings.Trim(documented.GetDefaultText(), `"`)
		}
		if slice, ok := flag.(cli.DocGenerationSliceFlag); ok {
			o.Repeats = slice.IsSliceFlag()
		}
		options = append(options, o)
	}
	return options
}

// All lists v and every verb beneath it, parents first.
func (v *verb) All() []*verb {
	all := []*verb{v}
	for _, child := range v.Verbs {
		all = append(all, child.All()...)
	}
	return all
}

// Function names v's part of a completion script.
func (v *verb) Function() string {
	return "_" + strings.NewReplacer(" ", "_", "-", "_").Replace(v.Path)
}
