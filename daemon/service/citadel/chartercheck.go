package citadel

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/daemon/worker/source"
)

// checkCharter takes the steps of a create that make nothing, for a task that is never enrolled.
func (s *Service) checkCharter(caller Caller, a *account, file api.CharterFile, env []string) []api.Check {
	view := s.viewRequest(a, "", env, api.Holes{})
	var plan hostview.Plan
	var rules governance
	trusted := s.trusts(caller.Unix().UID, file)
	c := s.newCitadel(a, &store.Task{User: caller.User, Charter: &file, Trusted: trusted, Workdir: charter.DefaultWorkdir})
	err := s.ask(caller, a, hostview.CallPlan, view, &plan)
	if err == nil {
		rules, err = s.policyFor(caller, c, plan, env)
	}
	valid := checkOf("policy", file.Path+" is valid", err)
	if err != nil {
		return []api.Check{valid}
	}
	parsed := rules.Layers()[len(rules.Layers())-1].Charter
	if !trusted {
		valid = warning("policy", file.Path+" is valid but not trusted, so it can only narrow the defaults", trustFix(file))
	}
	wanted, err := c.planWalls(caller, rules.Policy, view, plan)
	given := "this host gives all that it asks for, at the tier " + string(deliveredTier)
	if wanted.needsTrial() {
		given = "this host gives the tier " + string(deliveredTier) + "; capabilities, [[file]], host.command and host.apparmor are tried only as a task is made"
	}
	runtime := checkOf("runtime", given, cmp.Or(s.checkIsolation(), err))
	return []api.Check{valid, runtime, c.checkSecrets(caller, parsed, view, plan.Home), c.checkImage(caller, parsed, env, plan.Home), checkIDE(parsed)}
}

// checkSecrets tries each reference apart, so that one failure hides no other.
func (c *citadel) checkSecrets(caller Caller, from *charter.Charter, view hostview.Request, home string) api.Check {
	const name = "secrets"
	references := slices.DeleteFunc(referencesOf(from), func(reference string) bool { return reference == "" })
	switch {
	case len(references) == 0:
		return checkOf(name, "it has no references", nil)
	case !c.record().Trusted:
		return warning(name, "its references are not tried until it is trusted", trustFix(*c.record().Charter))
	}
	failed := api.Check{Name: name, Status: api.CheckFail}
	var causes []string
	for _, reference := range references {
		request := c.service.sourceRequest(from, view, home)
		request.References = []string{reference}
		var unseen []string
		if err := c.service.ask(caller, c.account, source.CallResolve, request, &unseen); err != nil {
			causes, failed.Fix = append(causes, api.AsError(err).Cause), cmp.Or(failed.Fix, api.AsError(err).Fix)
		}
	}
	if failed.Message = strings.Join(causes, "; "); len(causes) > 0 {
		return failed
	}
	return checkOf(name, fmt.Sprintf("all of its references resolve (%d)", len(references)), nil)
}

func (c *citadel) checkImage(caller Caller, from *charter.Charter, env []string, home string) api.Check {
	const name = "image"
	reference := from.Host.OwnImage()
	switch local, onDisk := image.ParseLocal(reference); {
	case reference == "":
		return checkOf(name, "none is needed: commands see this host's system", nil)
	case !c.record().Trusted:
		return checkOf(name, "", needsTrust(from, "host.image", "fetch an image"))
	case onDisk:
		local.Path = charter.Locate(*c.record().Charter, local.Path, home)
		reference = local.String()
	}
	return c.service.imageCheck(caller, c.account, reference, env)
}

func checkIDE(from *charter.Charter) api.Check {
	if !from.IDE.Enabled {
		return checkOf("ide", "it asks for none", nil)
	}
	return checkOf("ide", "", from.Blame("ide.enabled", "asks for an editor, which this version does not serve").WithFix("remove that key; commands run without it"))
}
