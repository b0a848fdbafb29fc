// Package cli is the runeward command line.
//
// Verbs only translate: arguments into a request, and the answer into text.
// During a command, stdout is that command's alone. Nothing after `--` is
// interpreted. Start-up is part of every exec, so nothing here or in its
// imports may do work in package init.
package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
)

const (
	socketFlag    = "socket"
	socketEnv     = "RUNEWARD_SOCKET"
	configDirFlag = "config-dir"
	configDirEnv  = "RUNEWARD_CONFIG_DIR"
	jsonFlag      = "json"
)

// App describes every verb and flag, for help, manual pages and completions.
// Use [Main] to run it: App alone wants flags before arguments.
func App() *cli.App {
	return &cli.App{
		Name:      "runeward",
		Usage:     "run an agent or any command in a private copy of a folder, then commit or roll back",
		UsageText: "runeward VERB [OPTIONS] [ARGUMENTS]\nruneward CHARTER [--keep] [-- COMMAND...]",
		Description: "TASK is an id, a unique prefix of one, or a name. Left out, it is the current folder's task.\n" +
			"Options may stand anywhere before `--`.",
		Version:  api.Version,
		Compiled: time.Unix(0, 0), // spares a stat of the program
		Flags: []cli.Flag{
			&cli.StringFlag{Name: socketFlag, Value: api.DefaultSocket, EnvVars: []string{socketEnv}, TakesFile: true, Usage: "the daemon's socket, at `PATH`"},
			&cli.StringFlag{Name: configDirFlag, Aliases: []string{"c"}, EnvVars: []string{configDirEnv}, TakesFile: true, Usage: "look for Charters in `DIR` alone"},
		},
		Commands: slices.Concat(
			inCategory("Agents", runVerb(), agentVerb(), agentsVerb(), sessionVerb()),
			inCategory("Commands in a sandbox", execVerb(), shellVerb(), enterVerb(), replayVerb(), portVerb()),
			inCategory("Review", reviewVerbs()...),
			inCategory("Home and view", homeVerbs()...),
			inCategory("Tasks", newVerb(), tasksVerb(), pathVerb(), exportVerb(), stopVerb(), removeVerb(), imagesVerb(), gcVerb()),
			inCategory("Budgets and limits", budgetVerb(), dailyBudgetVerb(), pricesVerb(), limitsVerb()),
			inCategory("Approvals and secrets", approvalsVerb(), approveVerb(), denyVerb(), secretsVerb()),
			inCategory("Charters", charterVerbs()...),
			inCategory("Policy and record", policyVerbs()...),
			inCategory("API, MCP and dashboard", doorVerbs()...),
			inCategory("Setup", quickstartVerb(), doctorVerb(), isolationVerb(), versionVerb()),
		),
		DisableSliceFlagSeparator: true,
		OnUsageError:              onUsageError,
		ExitErrHandler:            func(*cli.Context, error) {}, // Main reports
	}
}

// Main runs a command line, program name first, and returns its exit status.
func Main(args []string) int {
	v := newInvocation()
	app := App()
	arranged, err := arrange(app, args[1:])
	if err == nil {
		err = app.RunContext(context.WithValue(context.Background(), invocationKey{}, v), append([]string{app.Name}, arranged...))
	}
	return v.finish(err)
}

// exitStatus ends the program with a status that needs no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func signalStatus(signal syscall.Signal) exitStatus { return exitStatus(128 + int(signal)) }

// notRunnable is the shell's status for a program that cannot be run.
const notRunnable = 127

func (v *invocation) finish(err error) int {
	v.flush()
	if lost := v.stdout.Err(); err == nil && errors.Is(lost, syscall.EPIPE) {
		err = signalStatus(syscall.SIGPIPE)
	} else if err == nil && lost != nil {
		err = lostOutput(lost)
	}
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	failure := api.AsError(err)
	v.stderr.Error(failure)
	v.stderr.Flush()
	if failure.Kind == api.KindNoProgram {
		return notRunnable
	}
	return failure.ExitCode()
}

func lostOutput(err error) error {
	return api.Errorf(api.KindEnvironment, "output was lost: %v", err).WithFix("check where stdout and stderr lead")
}

// verb is a command of ours, with what urfave/cli leaves to each of them.
type verb struct {
	name, summary string
	parent        string
	arguments     string // as the usage line shows them
	least, most   int    // of the arguments before any command or paths
	takesCommand  bool
	takesPaths    bool
	flags         []cli.Flag
	subverbs      []*cli.Command
	run           func(*invocation) error
}

func (d verb) command() *cli.Command {
	path := d.name
	if d.parent != "" {
		path = d.parent + " " + d.name
	}
	usage := "runeward " + path + " [OPTIONS]"
	if d.arguments != "" {
		usage += " " + d.arguments
	}
	return &cli.Command{
		Name: d.name, Usage: d.summary, UsageText: usage, ArgsUsage: d.arguments,
		Flags: d.flags, Subcommands: d.subverbs,
		HideHelpCommand: true, // or else a task could not be called help
		OnUsageError:    onUsageError,
		Action: func(c *cli.Context) error {
			v, ok := c.Context.Value(invocationKey{}).(*invocation)
			if !ok {
				return errors.New("the application must be run through Main")
			}
			if err := v.bind(c, d); err != nil {
				return err
			}
			return d.run(v)
		},
	}
}

func inCategory(category string, commands ...*cli.Command) []*cli.Command {
	for _, command := range commands {
		command.Category = category
	}
	return commands
}

func onUsageError(c *cli.Context, err error, _ bool) error {
	return usageError(c.Command, "%v", err)
}

func usageError(command *cli.Command, format string, args ...any) *api.Error {
	failure := api.Errorf(api.KindRequest, format, args...)
	if command.Name == "runeward" {
		return failure.WithFix("see `runeward --help`")
	}
	return failure.WithFix("usage: %s", command.UsageText)
}

func boolFlag(name, usage string, aliases ...string) cli.Flag {
	return &cli.BoolFlag{Name: name, Aliases: aliases, Usage: usage, DisableDefaultText: true}
}

func repeatedFlag(name, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true}
}

func withJSON(flags ...cli.Flag) []cli.Flag {
	return append(flags, boolFlag(jsonFlag, "print the result as JSON"))
}
