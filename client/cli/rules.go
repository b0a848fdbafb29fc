package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/render"
)

func policyVerbs() []*cli.Command {
	return []*cli.Command{initVerb(), trustVerb(), rulesVerb(), chronicleVerb()}
}

func rulesVerb() *cli.Command {
	return verb{
		name: "rules", summary: "list, add and forget the connections that you allow",
		arguments: "[allow HOST:PORT | forget ID]", flags: withJSON(),
		subverbs: []*cli.Command{allowVerb(), forgetVerb()},
		run: func(v *invocation) error {
			rules, err := v.daemon.Rules(v.ctx)
			return show(v, rules, err, v.stdout.Rules)
		},
	}.command()
}

func allowVerb() *cli.Command {
	return verb{
		parent: "rules", name: "allow", summary: "let the tasks of a folder reach a host",
		arguments: "HOST:PORT", least: 1, most: 1,
		flags: withJSON(
			&cli.StringFlag{Name: "folder", TakesFile: true, Usage: "apply to the tasks of `DIR`", DefaultText: "the current directory"},
			boolFlag("everywhere", "apply to all your tasks"),
			boolFlag("yes", "save the rule without asking", "y")),
		run: allowHost,
	}.command()
}

func allowHost(v *invocation) (err error) {
	request := api.AllowHostRequest{Target: v.argument(0), Save: v.flags.Bool("yes")}
	if !v.flags.Bool("everywhere") {
		if request.Folder, err = resolveFolder(v.flags.String("folder")); err != nil {
			return err
		}
	} else if v.flags.IsSet("folder") {
		return v.usageError("--folder and --everywhere contradict each other")
	}
	result, err := v.daemon.AllowHost(v.ctx, request)
	if err := show(v, result, err, v.stdout.AllowHost); err != nil || result.Saved {
		return err
	}
	v.flush()
	if canAsk() && !v.flags.Bool(jsonFlag) {
		if request.Save, err = v.confirm("Save this rule?"); err != nil {
			return err
		}
	}
	if !request.Save {
		v.stderr.Notice("not saved; --yes saves it")
		return nil
	}
	result, err = v.daemon.AllowHost(v.ctx, request)
	return show(v, result, err, func(result api.AllowHostResult) { v.stdout.Line("saved rule %s", result.Rule.ID) })
}

func forgetVerb() *cli.Command {
	return verb{
		parent: "rules", name: "forget", summary: "delete a rule",
		arguments: "ID", least: 1, most: 1, flags: withJSON(),
		run: func(v *invocation) error {
			rule, err := v.daemon.ForgetRule(v.ctx, v.argument(0))
			return show(v, rule, err, func(rule api.Rule) { v.stdout.Line("forgot rule %s: %s", rule.ID, render.Rule(rule)) })
		},
	}.command()
}
