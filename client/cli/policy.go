package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/runeward/runeward/client/api"
)

func policyVerbs() []*cli.Command {
	return []*cli.Command{policyVerb(), rulesVerb(), logVerb(), citadelVerb(), chronicleVerb(), evidenceVerb()}
}

func policyVerb() *cli.Command {
	rules := changeRulesVerb("")
	rules.name, rules.summary = "policy", "show or switch the rules that judge a commit; test, scaffold or learn a Charter's"
	rules.arguments = "[balanced | careful | test CHARTER | scaffold [TEMPLATE] | learn FILE]"
	for _, builtin := range []string{"balanced", "careful"} {
		choice := changeRulesVerb(builtin)
		choice.parent, choice.name, choice.summary = "policy", builtin, "have the "+builtin+" rules judge your commits"
		rules.subverbs = append(rules.subverbs, choice.command())
	}
	rules.subverbs = append(rules.subverbs, policyTestVerb(), scaffoldVerb(), learnVerb())
	return rules.command()
}

// changeRulesVerb switches to the built-in rules of that name, or with none shows those in force.
func changeRulesVerb(builtin string) verb {
	return verb{
		flags: withJSON(boolFlag("text", "print the rules as a Charter, and switch nothing")),
		run: func(v *invocation) error {
			cwd, err := workingDir()
			if err != nil {
				return err
			}
			request := api.PolicyRequest{Cwd: cwd, Builtin: builtin, Switch: builtin != ""}
			asText := v.stdout.Policy
			if v.flags.Bool("text") {
				request.Switch, asText = false, v.stdout.PolicyText
			}
			policy, err := v.daemon.Policy(v.ctx, request)
			return show(v, policy, err, asText)
		},
	}
}
