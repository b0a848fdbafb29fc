package cli

import (
	"context"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/render"
	"github.com/runeward/runeward/client/terminal"
)

func homeVerbs() []*cli.Command { return []*cli.Command{homeVerb(), revealVerb(), toolsVerb()} }

// homeVerb reads its actions as arguments, since the task may stand before or after one.
func homeVerb() *cli.Command {
	command := verb{
		name: "home", summary: "review what the task has written in its home",
		arguments: "[diff|apply|discard|undo|restore] [TASK] [PATH...]", most: math.MaxInt,
		flags: withJSON(
			boolFlag("all", "list, apply or discard every change"),
			boolFlag(noPagerFlag, "write a diff straight to the terminal")),
		run: runHome,
	}.command()
	command.Description = "With no action, it lists the changes. `diff` shows them, with your secrets hidden.\n" +
		"`apply` writes paths, or --all, to your real home, and `undo` takes the last apply back.\n" +
		"`discard` drops paths, or --all, and `restore` brings the last discard back."
	return command
}

func runHome(v *invocation) error {
	edits := map[string]func(context.Context, api.HomeRequest) (api.HomeResult, error){
		"apply": v.daemon.HomeApply, "undo": v.daemon.HomeUndo, "discard": v.daemon.HomeDiscard, "restore": v.daemon.HomeRestore,
	}
	action, words := "", v.arguments
	if at := slices.IndexFunc(words, func(word string) bool { return word == "diff" || edits[word] != nil }); at == 0 || at == 1 {
		action, words = words[at], slices.Delete(slices.Clone(words), at, at+1)
	}
	request := api.HomeRequest{All: v.flags.Bool("all"), Env: os.Environ()}
	takesPaths := action == "diff" || action == "apply" || action == "discard"
	switch {
	case !takesPaths && len(words) > 1:
		return v.usageError("unexpected argument %q", words[1])
	case request.All && (action == "undo" || action == "restore"):
		return v.usageError("home %s takes no --all: repeat it to go further back", action)
	case action == "diff":
		result, err := onHome(v, request, words, takesPaths, v.daemon.HomeDiff)
		if err != nil || v.flags.Bool(jsonFlag) {
			return show(v, result, err, nil)
		}
		return v.showHomeDiff(result)
	case action != "":
		result, err := onHome(v, request, words, takesPaths, edits[action])
		return show(v, result, err, func(result api.HomeResult) { v.stdout.HomeResult(action, result) })
	case !request.All && !v.flags.Bool(jsonFlag):
		request.Limit = render.ListLimit
	}
	home, err := onHome(v, request, words, takesPaths, v.daemon.Home)
	return show(v, home, err, v.stdout.Home)
}

// onHome takes the first word for a task if it names one, and the others for paths.
func onHome[Result any](v *invocation, request api.HomeRequest, words []string, takesPaths bool,
	call func(context.Context, api.HomeRequest) (Result, error),
) (Result, error) {
	on := func(name string, paths []string) (Result, error) {
		return onTask(v, name, func(ctx context.Context, task api.TaskRef) (Result, error) {
			request.Task, request.Paths = task, paths
			return call(ctx, request)
		})
	}
	if len(words) == 0 || takesPaths && (strings.ContainsAny(words[0][:1], ".~") || strings.Contains(words[0], "/")) {
		return on("", words)
	}
	result, err := on(words[0], words[1:])
	if takesPaths && !request.All && api.IsKind(err, api.KindNotFound) {
		if result, pathErr := on("", words); !api.IsKind(pathErr, api.KindNotFound) {
			return result, pathErr
		}
	}
	return result, err
}

func (v *invocation) showHomeDiff(result api.HomeDiff) error {
	defer v.stderr.Omitted(result.Omitted)
	if result.Patch != "" {
		return v.page(func(out *render.Printer) error { return out.Patch(strings.NewReader(result.Patch)) })
	}
	if terminal.Stdout.IsTerminal() && len(result.Omitted) == 0 {
		v.stdout.Home(api.Home{})
	}
	return nil
}
